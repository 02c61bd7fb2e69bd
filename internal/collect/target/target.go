// Package target turns what the user asks for (names, files, sandgauge.yaml, a
// launch line) into targets to audit.
package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/kube"
	"github.com/sandgauge/sandgauge/internal/collect/target/compose"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
)

// Request is what the user asked for.
type Request struct {
	// Context, if set, ends the questions that a daemon is asked.
	Context context.Context
	// Names are those of targets, or of files that describe one.
	Names []string
	// Line is the launch line after "--".
	Line []string
	// Like is a container of which to audit a twin.
	Like string
	// Here asks for the sandbox in which sandgauge runs.
	Here bool
	// Name is what to call the line's target, or else the one target.
	Name   string
	Config config.Config
	// Kernel and Timeout win over those of the file.
	Kernel      string
	Timeout     time.Duration
	Descriptors command.Descriptors
	Images      Images
	Products    Products
	Pod         kube.Choices
	// DryRun is set if nothing will be launched, and so no report written.
	DryRun bool
	// Notify, if set, is told what was changed in the user's own settings.
	Notify func(notice string)

	// projects holds the compose projects that are loaded, by their files.
	projects map[string]*compose.Project
}

func (req Request) context() context.Context {
	if req.Context == nil {
		return context.Background()
	}
	return req.Context
}

// notify tells the user's terminal, and not the report.
func (req Request) notify(t *audit.Target, notices ...string) {
	for _, notice := range notices {
		if notice != "" && req.Notify != nil {
			req.Notify(t.Name + ": " + notice)
		}
	}
}

// note adds to a target's report, for which a dry run has only the terminal.
func (req Request) note(t *audit.Target, notes ...string) {
	if t.Notes = append(t.Notes, notes...); req.DryRun {
		req.notify(t, notes...)
	}
}

// choice is a target, and the arguments that select it if its name does not.
type choice struct {
	config.Target
	arguments string
}

// Resolve returns the targets that were named, or, if none was, those found on
// this machine. An error is one of usage.
func Resolve(req Request) ([]audit.Target, error) {
	if req.Here {
		return req.here()
	}
	if len(req.Names) == 0 && len(req.Line) == 0 && req.Like == "" {
		return Discover(req), nil
	}
	req.projects = map[string]*compose.Project{}
	chosen, err := req.choose()
	if err != nil {
		return nil, err
	}
	var targets []audit.Target
	for _, c := range chosen {
		t, err := req.build(c.Target)
		if err != nil {
			return nil, err
		}
		t.Named, t.Arguments, t.FromLine = true, c.arguments, c.arguments == lineArguments
		targets = append(targets, t)
	}
	return targets, nil
}

const lineArguments = "-- LAUNCH LINE"

// choose gives each target that was asked for a name of its own.
func (req Request) choose() (chosen []choice, err error) {
	taken, asked := map[string]bool{}, map[string]bool{}
	for _, word := range req.Names {
		if asked[word] {
			continue
		}
		found, err := req.lookUp(word)
		if err != nil {
			return nil, err
		}
		for _, c := range found {
			taken[c.Name] = taken[c.Name] || c.arguments == ""
		}
		asked[word], chosen = true, append(chosen, found...)
	}
	if req.Like != "" {
		twin := choice{req.twinOf(req.Like), "--like CONTAINER"}
		if i := slices.IndexFunc(chosen, func(c choice) bool { return c.Name == "docker" || c.Name == "podman" }); i >= 0 {
			twin.Driver = chosen[i].Driver // the name only chooses the client
			chosen = slices.Delete(chosen, i, i+1)
		}
		chosen = append(chosen, twin)
	}
	for i, c := range chosen {
		for n := 2; c.arguments != "" && taken[chosen[i].Name]; n++ {
			chosen[i].Name = fmt.Sprint(c.Name, "-", n)
		}
		taken[chosen[i].Name] = true
	}
	switch {
	case len(req.Line) > 0:
		name := cmp.Or(req.Name, filepath.Base(launcher(req.Line)))
		if req.Line[0] == command.Placeholder && req.Name == "" {
			name = "probe"
		}
		if taken[name] {
			return nil, fmt.Errorf("two targets are called %q; give the launch line another name with --name", name)
		}
		chosen = append(chosen, choice{config.Target{Name: name, Launch: req.Line}, lineArguments})
	case req.Name != "" && (len(chosen) != 1 || chosen[0].arguments == ""):
		return nil, errors.New("--name names a launch line after --, or the one target of a file or of --like, and there is none")
	case req.Name != "":
		chosen[0].Name = req.Name
	}
	return chosen, nil
}

// Discover returns the built-in targets whose engine is installed. The launch
// lines of sandgauge.yaml run only when named.
func Discover(req Request) []audit.Target {
	return slices.DeleteFunc(BuiltIn(req), NotInstalled)
}

// BuiltIn returns every built-in target, whether or not it can run here.
func BuiltIn(req Request) []audit.Target {
	var targets []audit.Target
	for _, b := range builtins {
		if b.onRequest {
			continue
		}
		t, err := req.build(config.Target{Name: b.name, Driver: b.name})
		t.Unavailable = cmp.Or(t.Unavailable, err)
		targets = append(targets, t)
	}
	return targets
}

// Names returns every name that a target can be asked for by.
func Names(c config.Config) []string {
	var names []string
	for _, b := range builtins {
		names = append(names, b.name)
	}
	for _, t := range c.Targets {
		if _, builtIn := builtinNamed(t.Name); !builtIn {
			names = append(names, t.Name)
		}
	}
	return names
}

// lookUp returns the targets of one argument: a name, or else a file.
func (req Request) lookUp(word string) ([]choice, error) {
	if t, found, err := req.Config.Target(word); found {
		return []choice{{Target: t}}, err
	}
	c := choice{Target: config.Target{Name: word, Driver: word}}
	if _, ok := builtinNamed(word); !ok {
		spec, found, err := forFile(word)
		if !found {
			meant := cmp.Or(engine.Named(word).Target, otherNames[word], word)
			return nil, fmt.Errorf("unknown target %q%s A file is named by its path, and a launch line goes after --", word,
				cmp.Or(suggest.Hint(meant, Names(req.Config)), "; sandgauge audit --help lists the kinds."))
		} else if err != nil {
			return nil, err
		}
		c = choice{spec, "FILE"}
	}
	if c.Driver != "compose" {
		return []choice{c}, nil
	}
	services := []string{c.Service}
	if c.Service == "" {
		p, err := req.project(c.Target)
		if err == nil {
			services, err = p.Active()
		}
		if err != nil {
			return nil, err
		}
	}
	var all []choice
	for _, c.Service = range services {
		c.Name, c.arguments = targetName(c.Service), "FILE:"+targetName(c.Service)
		all = append(all, c)
	}
	return all, nil
}

// otherNames maps what people call a sandbox to its target.
var otherNames = map[string]string{
	"kvm": "qemu", "k8s": kube.Name, "pod": kube.Name, "docker-compose": "compose", "claude-code": "claude", "gemini-cli": "gemini", "sandbox-runtime": "srt",
}

func (req Request) build(spec config.Target) (audit.Target, error) {
	t := audit.Target{Name: spec.Name, Timeout: cmp.Or(req.Timeout, spec.Timeout), Settings: report.SettingsOperator}
	t.Dial.Endpoints, t.Places = slices.Concat(req.Config.Dial, spec.Dial), req.Config.Places
	words := slices.Concat([]string{spec.Path, spec.Kernel, req.Kernel}, spec.Launch, spec.Flags, spec.Jailer)
	if err := userfile.Spare(mayName(words...)...); err != nil {
		return t, err
	}
	if spec.Launch != nil {
		err := req.buildLine(&t, spec.Launch)
		return t, cmp.Or(err, userfile.Spare(t.Source.Files...))
	}
	spec.Kernel = cmp.Or(req.Kernel, spec.Kernel)
	b, _ := builtinNamed(spec.Driver) // the file's drivers were checked when it was read
	if len(spec.Flags) == 0 {
		t.Settings = report.SettingsOurs
	}
	b.prepare(&t, spec, req)
	if bad, ok := errors.AsType[badInput](t.Unavailable); ok {
		return t, bad
	}
	return t, userfile.Spare(t.Source.Files...)
}

// mayName returns all that may be a file for a launcher to read: each word, and its
// parts, as in --mount=source=FILE,target=/f or --volume=FILE:/f.
func mayName(words ...string) (paths []string) {
	for _, word := range words {
		paths = append(paths, word, word[strings.LastIndexByte(word, '=')+1:])
		paths = append(paths, strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune("=,:", r) })...)
	}
	return slices.Compact(paths)
}
