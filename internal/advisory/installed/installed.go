// Package installed finds out which build of an engine a binary is: its
// upstream version, the distribution package that holds it, and the fixes which
// that package's changelog records.
package installed

import (
	"context"
	"debug/buildinfo"
	"os/exec"
	"regexp"
	"strings"
	"time"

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

// engine says where to look for one engine.
type engine struct {
	class report.Class
	// packages lists the Debian packages that may hold it.
	packages []string
	// binaries lists what its executable is called.
	binaries []string
	module   string
	// uncovered spares the changelog of an engine that has no advisories in the
	// database to hold it against.
	uncovered bool
}

var engines = map[string]engine{
	"runc":             {class: report.Container, packages: []string{"runc"}, binaries: []string{"runc"}, module: "github.com/opencontainers/runc"},
	"crun":             {class: report.Container, packages: []string{"crun"}, binaries: []string{"crun"}},
	"bubblewrap":       {class: report.Container, packages: []string{"bubblewrap"}, binaries: []string{"bwrap"}},
	"gvisor":           {class: report.UserspaceKernel, packages: []string{"runsc"}, binaries: []string{"runsc"}, module: "gvisor.dev/gvisor"},
	"firecracker":      {class: report.MicroVM, packages: []string{"firecracker"}, binaries: []string{"firecracker"}},
	"cloud-hypervisor": {class: report.MicroVM, packages: []string{"cloud-hypervisor"}, binaries: []string{"cloud-hypervisor"}},
	"kata":             {class: report.MicroVM, packages: []string{"kata-containers"}, binaries: []string{"kata-runtime", "containerd-shim-kata-v2"}},
	"libkrun":          {class: report.MicroVM},
	"qemu": {
		class: report.MicroVM, packages: []string{"qemu-system-x86", "qemu-system-arm"},
		binaries: []string{"qemu-system-x86_64", "qemu-system-aarch64", "qemu-kvm"}, uncovered: true,
	},
}

// Binaries returns the names that an engine's executable goes by.
func Binaries(name string) []string { return engines[name].binaries }

// Identify describes the build of the named engine at exePath, which may be a
// /proc/PID/exe link. It runs "exePath --version" only if mayRun is set and
// nothing else tells. What cannot be learnt stays empty.
func Identify(ctx context.Context, name, exePath string, mayRun bool) report.Engine {
	return system{root: "/"}.identify(ctx, name, exePath, mayRun)
}

// system is a tree with a package database and an os-release file.
type system struct{ root string }

func (s system) identify(ctx context.Context, name, exePath string, mayRun bool) report.Engine {
	known := engines[name]
	e := report.Engine{Name: name, Class: known.class}
	// A library such as libkrun has no binary: the program that links it has a
	// version of its own.
	if exePath == "" || len(known.binaries) == 0 {
		return e
	}
	pkg := s.debPackage(known, exePath)
	if pkg == nil {
		pkg = s.rpmPackage(ctx, name, known, exePath)
	}
	if pkg != nil {
		if b, err := version.ParseBuild(pkg.Version); err == nil {
			e.Version = upstreamText(b)
			// With no revision it is upstream's own package, as gVisor's is.
			if b.Package != nil {
				pkg.Distribution = s.distribution()
				e.Package = pkg
			}
			return e
		}
	}

	text := stamped(known.module, exePath)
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
	e := report.Engine{Name: name, Version: text, Class: engines[name].class}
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
func stamped(module, exePath string) string {
	if module == "" {
		return ""
	}
	info, err := buildinfo.ReadFile(exePath)
	if err != nil || info.Main.Path != module {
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
	if len(words) == 0 || !strings.HasPrefix(words[0], name) && words[0] != engines[name].binaries[0] {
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
