// Package tighten is the contract by which a driver says how its launcher takes
// settings, so that harden can ask for them as an operator would.
package tighten

import (
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host/scratch"
)

// The layers, as in layer/NAME.
const (
	Seccomp    = "seccomp"
	AppArmor   = "apparmor"
	SELinux    = "selinux"
	UserNS     = "user-ns"
	CapDrop    = "cap-drop"
	NoNewPrivs = "no-new-privs"
	Pids       = "pids-max"
)

// Layers lists them all.
var Layers = []string{Seccomp, AppArmor, SELinux, UserNS, CapDrop, NoNewPrivs, Pids}

// What a trial asks for.
const (
	MaxTasks     = 1024
	SELinuxType  = "container_t"
	SELinuxLabel = "system_u:system_r:" + SELinuxType + ":s0"
	// FirstSubID and SubIDs are the range that useradd gives the first user.
	FirstSubID, SubIDs = 100000, 65536
	// ProfileName is what the pasted AppArmor profile is called. A trial's has a
	// name of its own, so that it never replaces or removes the operator's.
	ProfileName = "sandgauge-hardened"
)

// Driver is a driver that says how its launcher takes settings.
type Driver interface {
	// Method is given the engine that was seen to run.
	Method(seen report.Engine) Method
}

// Method is how one launcher takes settings. A layer that it neither takes nor
// has an obstacle to is put around the launcher, as a systemd unit would.
type Method struct {
	Obstacles map[string]Obstacle
	// Takes lists the layers for which Apply returns a driver.
	Takes []string
	Apply func(r *Request, layers []string) (driver.Driver, error)
}

// Obstacle is why a layer cannot be tried, and what is reported of it instead.
type Obstacle struct {
	Result report.Result
	Reason string
}

// Never returns the method of a launcher with which no layer can be tried.
func Never(o Obstacle) Method {
	m := Method{Obstacles: map[string]Obstacle{}}
	for _, layer := range Layers {
		m.Obstacles[layer] = o
	}
	return m
}

// Request is one relaunch in preparation.
type Request struct {
	// Profile is the name of the loaded AppArmor profile.
	Profile string
	// Dir makes a folder that lasts as long as the relaunch.
	Dir      func() (*scratch.Dir, error)
	Snippets []report.Snippet
}

// Paste adds what the operator is to paste, and where.
func (r *Request) Paste(kind, where, text string) {
	r.Snippets = append(r.Snippets, report.Snippet{Kind: kind, Where: where, Text: strings.TrimSuffix(text, "\n") + "\n"})
}
