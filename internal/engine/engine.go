// Package engine is the one table of what is known of each engine: how to
// recognise it, what it is packaged as, and what others call it.
package engine

import (
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Engine is one row of the table.
type Engine struct {
	Name  string
	Class report.Class
	// Target is the built-in target that launches it, if that has another name.
	Target string
	// Aliases are what people and advisories also call it, and Vendor is its
	// vendor in a CPE name, if the product there does not tell.
	Aliases []string
	Vendor  string
	// ClassWords promise it, in the name of a RuntimeClass or of its handler.
	ClassWords []string

	// Programs holds patterns for the name of the file that its process runs. An
	// engine that drives another's VMM has a Shim instead.
	Programs []string
	Shim     string
	// Marks are strings that every build of it holds. Each is split by a bar, so
	// that sandgauge's own file does not hold them.
	Marks []string
	// Filters reports whether, started with args, it installs a seccomp filter
	// of its own that refuses calls.
	Filters func(args []string) bool
	// Unfiltered says why a thread of it may have no filter, or an empty one.
	Unfiltered string

	// Binaries lists what its executable is installed as. A library has none.
	Binaries []string
	// Packages lists the Debian packages that may hold it, and Sources those that
	// they are built from, if their names differ.
	Packages, Sources []string
	// Modules are the Go module paths under which OSV files its flaws. Stamped is
	// set if the toolchain records its version in the binary, under the first.
	Modules []string
	Stamped bool
	// TreeFile is a file by which its source tree is known, if it holds TreeText.
	TreeFile, TreeText string
	// Uncovered is set if the advisory database does not follow it.
	Uncovered bool
}

// The engines that code has to treat in a way of their own.
const (
	Bubblewrap = "bubblewrap"
	GVisor     = "gvisor"
	Kata       = "kata"
	Libkrun    = "libkrun"
	// Namespaces is the control: bare namespaces, with no engine.
	Namespaces = "namespaces"
)

// All is the table.
var All = []Engine{
	{
		Name: "runc", Class: report.Container, Aliases: []string{"runc-app", "docker-runc"}, ClassWords: []string{"runc"},
		Programs: []string{"runc"}, Marks: []string{"opencontainers/runc|/libcontainer", "_LIBCONTAINER|_INITPIPE"},
		Binaries: []string{"runc"}, Packages: []string{"runc"}, Sources: []string{"runc", "runc-app"},
		Modules: []string{"github.com/opencontainers/runc"}, Stamped: true, TreeFile: "go.mod", TreeText: "module github.com/opencontainers/runc\n",
	},
	{
		Name: "crun", Class: report.Container, ClassWords: []string{"crun"}, Programs: []string{"crun"}, Marks: []string{"run.|oci.", "lib|crun"},
		Binaries: []string{"crun"}, Packages: []string{"crun"}, TreeFile: "src/libcrun/container.c",
	},
	{
		Name: Bubblewrap, Class: report.Container, Target: "bwrap", Aliases: []string{"bwrap"},
		Programs: []string{"bwrap"}, Marks: []string{"--unshare|-pid", "/new|root"},
		Binaries: []string{"bwrap"}, Packages: []string{"bubblewrap"}, TreeFile: "bubblewrap.c",
	},
	{
		Name: "firejail", Class: report.Container, Programs: []string{"firejail"}, Marks: []string{"/run/|firejail/mnt"},
		Binaries: []string{"firejail"}, Packages: []string{"firejail"}, TreeFile: "src/firejail/main.c",
	},
	{
		Name: GVisor, Class: report.UserspaceKernel, Target: "runsc", Aliases: []string{"runsc", "golang-gvisor-gvisor"}, ClassWords: []string{"gvisor", "runsc"},
		Programs: []string{"runsc", "gvisor_sentry*"}, Marks: []string{"gvisor.dev/gvisor|/runsc/boot"}, Filters: func([]string) bool { return true },
		Binaries: []string{"runsc", "gvisor_sentry"}, Packages: []string{"runsc"}, Sources: []string{"golang-gvisor-gvisor"},
		Modules: []string{"gvisor.dev/gvisor"}, Stamped: true, TreeFile: "go.mod", TreeText: "module gvisor.dev/gvisor\n",
	},
	{
		Name: QEMU, Class: report.MicroVM, Aliases: []string{"qemu-kvm"}, Programs: []string{"qemu-system-*", "qemu-kvm"}, Marks: []string{"QEMU emulator| version"}, Filters: qemuSandboxed,
		Binaries: []string{"qemu-system-x86_64", "qemu-system-aarch64", "qemu-kvm"}, Packages: []string{"qemu-system-x86", "qemu-system-arm"}, Sources: []string{"qemu"},
	},
	{
		Name: "firecracker", Class: report.MicroVM, ClassWords: []string{"firecracker", "fc"},
		Programs: []string{"firecracker", "firecracker-v*"}, Marks: []string{"/firecracker|.socket"},
		Unfiltered: "Firecracker's filters are empty unless it was built for musl, as its makers' releases are, and --no-seccomp leaves them out.",
		Binaries:   []string{"firecracker"}, Packages: []string{"firecracker"}, TreeFile: "src/firecracker/Cargo.toml",
	},
	{
		Name: "cloud-hypervisor", Class: report.MicroVM, Aliases: []string{"cloudhypervisor", "cloud_hypervisor"}, ClassWords: []string{"clh"},
		Programs: []string{"cloud-hypervisor", "cloud-hypervisor-static*"}, Marks: []string{"Launch a cloud-|hypervisor VMM"},
		Unfiltered: "Cloud Hypervisor never filters its first thread, which shares memory with the others, and filters none with --seccomp false.",
		Binaries:   []string{"cloud-hypervisor"}, Packages: []string{"cloud-hypervisor"}, TreeFile: "vmm/src/api/openapi/cloud-hypervisor.yaml",
	},
	// The mark is that of microsandbox, which has the library linked in.
	{Name: Libkrun, Class: report.MicroVM, ClassWords: []string{"krun"}, Marks: []string{"msb|_krun"}, TreeFile: "include/libkrun.h"},
	{
		Name: Kata, Class: report.MicroVM, Aliases: []string{"kata-containers", "kata-runtime"}, Vendor: "katacontainers",
		ClassWords: []string{"kata", "firecracker", "fc", "clh"}, Shim: "containerd-shim-kata-v2", Marks: []string{"kata-|containers"},
		Binaries: []string{"kata-runtime", "containerd-shim-kata-v2"}, Packages: []string{"kata-containers"},
		Modules:  []string{"github.com/kata-containers/kata-containers/src/runtime", "github.com/kata-containers/runtime", "github.com/kata-containers/agent"},
		TreeFile: "src/runtime/go.mod", TreeText: "module github.com/kata-containers/",
	},
	{Name: Namespaces, Class: report.Container, Target: "control", Uncovered: true},
}

// Find returns the first engine that passes the test, or the zero Engine.
func Find(test func(Engine) bool) Engine {
	if i := slices.IndexFunc(All, test); i >= 0 {
		return All[i]
	}
	return Engine{}
}

// Named returns the engine of a report's name, or the zero Engine.
func Named(name string) Engine { return Find(func(e Engine) bool { return e.Name == name }) }

// Canonical returns an engine's name for that of its binary or package: gvisor
// for runsc. Other names come back in lower case.
func Canonical(name string) string {
	name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), " ", "-")
	if e := Find(func(e Engine) bool { return slices.Contains(e.Aliases, name) }); e.Name != "" {
		return e.Name
	}
	return name
}

func qemuSandboxed(args []string) bool {
	for i, arg := range args {
		if strings.TrimLeft(arg, "-") == "sandbox" && i+1 < len(args) {
			mode, _, _ := strings.Cut(args[i+1], ",")
			return mode == "on" || mode == "enable=on"
		}
	}
	return false
}
