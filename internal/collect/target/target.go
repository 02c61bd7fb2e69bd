// Package target turns what the user asks for (names, sandgauge.yaml, a launch
// line) into targets to audit.
package target

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/kube"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
)

// Request is what the user asked for.
type Request struct {
	Names []string
	// Line is the launch line after "--", and LineName what to call it.
	Line     []string
	LineName string
	Config   config.Config
	// Kernel and Timeout win over those of the file.
	Kernel      string
	Timeout     time.Duration
	Descriptors command.Descriptors
	Images      Images
	Products    Products
	Pod         kube.Choices
	// Notify, if set, is told what was changed in the user's own flags.
	Notify func(notice string)
}

// Resolve returns the targets that were named, or, if none was, those found on
// this machine. An error is one of usage.
func Resolve(req Request) ([]audit.Target, error) {
	if len(req.Names) == 0 && len(req.Line) == 0 {
		return Discover(req), nil
	}
	var specs []config.Target
	for _, name := range req.Names {
		spec, err := req.lookUp(name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(specs, func(s config.Target) bool { return s.Name == name }) {
			specs = append(specs, spec)
		}
	}
	if len(req.Line) > 0 {
		name := cmp.Or(req.LineName, filepath.Base(launcher(req.Line)))
		if req.Line[0] == command.Placeholder && req.LineName == "" {
			name = "probe"
		}
		if slices.Contains(req.Names, name) {
			return nil, fmt.Errorf("two targets are called %q; give the launch line another name with --name", name)
		}
		specs = append(specs, config.Target{Name: name, Launch: req.Line})
	}

	var targets []audit.Target
	for _, spec := range specs {
		t, err := req.build(spec)
		if err != nil {
			return nil, err
		}
		t.Named, t.FromLine = true, !slices.Contains(req.Names, spec.Name)
		targets = append(targets, t)
	}
	return targets, nil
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
		if b.name == kube.Name {
			continue // a cluster is dialled only when it is named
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
		names = append(names, t.Name)
	}
	return names
}

func (req Request) lookUp(name string) (config.Target, error) {
	if t, found, err := req.Config.Target(name); found {
		return t, err
	}
	driver := cmp.Or(engine.Named(name).Target, map[string]string{"kvm": "qemu"}[name], name)
	if _, ok := builtinNamed(name); ok {
		return config.Target{Name: name, Driver: name}, nil
	}
	return config.Target{}, fmt.Errorf("unknown target %q; did you mean %q? A launch line goes after --",
		name, suggest.Nearest(driver, Names(req.Config)))
}

func (req Request) build(spec config.Target) (audit.Target, error) {
	t := audit.Target{Name: spec.Name, Timeout: cmp.Or(req.Timeout, spec.Timeout), Settings: report.SettingsOperator}
	if err := userfile.Spare(mayName(spec, req.Kernel)...); err != nil {
		return t, err
	}
	if spec.Launch != nil {
		return t, req.buildLine(&t, spec.Launch)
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
	return t, nil
}

// mayName returns each word of a target that may be a file for its launcher to read.
func mayName(spec config.Target, kernel string) []string {
	paths := []string{spec.Path, spec.Kernel, kernel}
	for _, word := range slices.Concat(spec.Launch, spec.Flags, spec.Jailer) {
		paths = append(paths, word, word[strings.LastIndexByte(word, '=')+1:])
	}
	return paths
}
