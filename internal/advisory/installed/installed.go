// Package installed finds out which build of an engine a binary is: its
// upstream version, the distribution package that holds it, and the fixes which
// that package's changelog records.
package installed

import (
	"context"
	"debug/buildinfo"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/text/bounded"
)

const (
	runDeadline = 3 * time.Second
	// maxBanner bounds the output of --version, and maxText any package file.
	maxBanner = 16 << 10
	maxText   = 64 << 20
)

// Identify describes the build of the named engine at exePath, which may be a
// /proc/PID/exe link. It runs "exePath --version" only if mayRun is set and
// nothing else tells. What cannot be learnt stays empty.
func Identify(ctx context.Context, name, exePath string, mayRun bool) report.Engine {
	return system{root: "/"}.identify(ctx, name, exePath, mayRun)
}

// system is a tree with a package database and an os-release file.
type system struct{ root string }

func (s system) identify(ctx context.Context, name, exePath string, mayRun bool) report.Engine {
	program := engine.ProgramNamed(name)
	known := program.Engine
	e := report.Engine{Name: name, Class: known.Class}
	// A library such as libkrun has no binary: the program that links it has a
	// version of its own.
	if exePath == "" || len(known.Binaries) == 0 {
		return e
	}
	if text := NPMVersion(name, exePath); text != "" {
		return Named(name, text)
	}
	pkg := s.debPackage(known, exePath)
	if pkg == nil {
		pkg = s.rpmPackage(ctx, name, known, exePath)
	}
	if pkg != nil {
		if b, err := version.ParseBuild(pkg.Version); err == nil {
			e.Version = upstreamText(b)
			// With no revision it is upstream's own package, as gVisor's is.
			if b.Package != nil && !slices.Contains(program.Own, pkg.Name) {
				pkg.Distribution = s.distribution()
				e.Package = pkg
			}
			return e
		}
	}

	text := stamped(known, exePath)
	if text == "" && mayRun {
		text = bannerVersion(name, run(ctx, maxBanner, exePath, "--version"))
	}
	if _, err := version.ParseBuild(text); err != nil {
		return e
	}
	return Named(name, text)
}

// Named describes the build that a version string names. That of a distribution
// has a Package, whose changelog is not at hand.
func Named(name, text string) report.Engine {
	e := report.Engine{Name: name, Version: text, Class: engine.Named(name).Class}
	if v, err := version.Parse(text); err == nil {
		e.Version = v.String()
	} else if b, err := version.ParseBuild(text); err == nil && b.Package != nil {
		e.Version = upstreamText(b)
		e.Package = &report.Package{Format: b.Package.Format, Version: b.Package.Version, Distribution: b.Package.Distribution}
	}
	return e
}

func upstreamText(b version.Build) string {
	if b.Position == version.After {
		return b.Version.String() + "+dev"
	}
	return b.Version.String()
}

// stamped returns the version that the Go toolchain recorded in a binary.
func stamped(e engine.Engine, exePath string) string {
	if !e.Stamped {
		return ""
	}
	info, err := buildinfo.ReadFile(exePath)
	if err != nil || info.Main.Path != e.Modules[0] {
		return ""
	}
	for _, setting := range info.Settings {
		if setting.Key != "-ldflags" {
			continue
		}
		if m := regexp.MustCompile(`[./]version=([^\s"']+)`).FindStringSubmatch(setting.Value); m != nil {
			return m[1]
		}
	}
	// A build from a checkout gets a pseudo-version, which says less than
	// --version does.
	if v, err := version.Parse(info.Main.Version); err == nil {
		return v.String()
	}
	return ""
}

// bannerVersion finds the version in the first line of --version. The line must
// name the engine: /usr/bin/runc may well be a link to crun.
func bannerVersion(name string, banner []byte) string {
	line, _, _ := strings.Cut(strings.TrimSpace(string(banner)), "\n")
	words := strings.Fields(strings.ToLower(line))
	if len(words) == 0 || !strings.HasPrefix(words[0], name) && words[0] != engine.Named(name).Binaries[0] {
		return ""
	}
	for _, word := range words[1:] {
		word = strings.TrimRight(word, ",")
		if _, err := version.ParseBuild(word); err == nil {
			return word
		}
	}
	return ""
}

// run returns a command's output, or nothing if it fails, hangs or prints more
// than limit bytes.
func run(ctx context.Context, limit int, program string, args ...string) []byte {
	ctx, cancel := context.WithTimeout(ctx, runDeadline)
	defer cancel()
	out := &bounded.Whole{Limit: limit}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.WaitDelay = out, 100*time.Millisecond
	if cmd.Run() != nil {
		return nil
	}
	return out.Data
}

// distribution returns ID:VERSION_ID of os-release(5).
func (s system) distribution() string {
	data := s.read("etc/os-release")
	if data == nil {
		data = s.read("usr/lib/os-release")
	}
	fields := map[string]string{}
	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		fields[key] = strings.Trim(value, `"'`)
	}
	return strings.TrimSuffix(fields["ID"]+":"+fields["VERSION_ID"], ":")
}
