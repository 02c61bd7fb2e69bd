// Package tighten is the contract by which a driver says how its launcher takes
// settings, so that harden can ask for them as an operator would.
package tighten

import (
	"encoding/base64"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host/scratch"
)

// Driver is a driver that says how its launcher takes settings.
type Driver interface {
	// Method is given the engine that was seen to run.
	Method(seen report.Engine) Method
}

// Method is how one launcher takes settings. A kind of change that it neither
// takes nor has an obstacle to is put around the launcher, if a systemd unit can.
type Method struct {
	Obstacles map[string]Obstacle
	// Takes lists the kinds of change for which Apply returns a driver.
	Takes []string
	Apply func(r *Request, changes Changes) (driver.Driver, error)
	// Suggest, if set, spells changes that cannot be tried.
	Suggest func(r *Request, changes Changes)
	// Shares are those that Apply can take away.
	Shares []Share
}

// Obstacle is why a change cannot be tried, and what is reported of it instead.
type Obstacle struct {
	Result report.Result
	Reason string
}

// Never returns the method of a launcher with which nothing can be tried.
func Never(o Obstacle) Method {
	m := Method{Obstacles: map[string]Obstacle{}}
	for _, kind := range Kinds {
		m.Obstacles[kind] = o
	}
	return m
}

// The names under which a filter, and a launcher's whole list of flags, are saved.
const (
	FilterJSON = "seccomp.json"
	FilterBPF  = "seccomp.bpf"
	FlagsFile  = "flags"
)

// Request is one relaunch in preparation, and the settings that repeat it.
type Request struct {
	// Profile is the name of the loaded AppArmor profile.
	Profile string
	// Dir makes a folder that lasts as long as the relaunch.
	Dir func() (*scratch.Dir, error)
	// Launcher, Sources and Part say where the user keeps the settings, as in audit.Target.
	Launcher, Part string
	Sources        []string
	// Folder is where Files will be saved, if anywhere.
	Folder string

	// Snippets go into the report. Files do not, and so may repeat the user's words.
	Snippets []report.Snippet
	Files    map[string]string
}

// Paste adds what the operator is to paste, and where.
func (r *Request) Paste(kind, where, text string) {
	r.Snippets = append(r.Snippets, report.Snippet{Kind: kind, Where: where, Text: strings.TrimSuffix(text, "\n") + "\n"})
}

// Save adds a file of text.
func (r *Request) Save(name, text string) { r.Files[name] = strings.TrimSuffix(text, "\n") + "\n" }

// Write puts one of Files where the relaunch can read it, and returns its path.
func (r *Request) Write(name string) (string, error) {
	dir, err := r.Dir()
	if err != nil {
		return "", err
	}
	return dir.Write(name, strings.NewReader(r.Files[name]), 0o644)
}

// Remove adds the flags that the operator is to take out, if there are any.
func (r *Request) Remove(from string, flags []string) {
	if len(flags) > 0 {
		r.Paste("remove", "Remove from "+from+":", strings.Join(flags, "\n"))
	}
}

// FilterFile returns the path by which the settings name FilterJSON or FilterBPF.
// If that is not saved, it adds the command that writes it.
func (r *Request) FilterFile(name string) string {
	switch {
	case r.Folder != "":
		return filepath.Join(r.Folder, name)
	case name == FilterJSON:
		r.Paste("shell", "Save the filter:", HereDocument("cat > hardened-seccomp.json", r.Files[name]))
		return "hardened-seccomp.json"
	}
	var lines []string
	for line := range slices.Chunk([]byte(base64.StdEncoding.EncodeToString([]byte(r.Files[name]))), 76) {
		lines = append(lines, string(line))
	}
	r.Paste("shell", "Save the filter (sandgauge seccomp hardened.bpf shows what it does):", HereDocument("base64 -d > hardened.bpf", strings.Join(lines, "\n")))
	return "hardened.bpf"
}

// Quote returns each word as a shell takes it.
func Quote(words []string) []string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellquote.Join(word)
	}
	return quoted
}
