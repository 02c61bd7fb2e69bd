package host

import (
	"os"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// Enclosure says what can be told, from inside, of whatever sandgauge runs in.
func Enclosure() *evidence.Inside {
	mounts, first := mountinfo.Parse([]byte(setting("/proc/self/mountinfo"))), setting("/proc/1/comm")
	mounted := func(is func(mountinfo.Mount) bool) bool { return slices.ContainsFunc(mounts, is) }
	version := strings.ToLower(setting("/proc/version"))

	in := &evidence.Inside{Machine: hypervisor(), Quiet: nothingListens()}
	// The innermost come first: a sandbox may show the files of the one around it.
	for _, s := range []struct {
		seen                           bool
		likely, engine, launcher, sign string
	}{
		{strings.Contains(version, "gvisor") || strings.Contains(version, "sun jan 10 15:06:54 pst 2016"), "gVisor", engine.GVisor, "", "its kernel gives gVisor's made-up version"},
		{os.Getenv("SANDBOX_RUNTIME") == "1", "bubblewrap, under srt or Claude Code", engine.Bubblewrap, "srt", "SANDBOX_RUNTIME is set"},
		{strings.HasPrefix(first, "codex"), "bubblewrap, under Codex", engine.Bubblewrap, "codex", "its first process is Codex's"},
		{first == "bwrap", "bubblewrap", engine.Bubblewrap, "bwrap", "its first process is bwrap"},
		{mounted(func(m mountinfo.Mount) bool { return m.Point == "/" && m.Root == "/newroot" }), "bubblewrap", engine.Bubblewrap, "bwrap", "its root is one that bwrap makes"},
		{os.Getenv("container") == "firejail", "firejail", "", "firejail", "the variable container says so"},
		{mounted(func(m mountinfo.Mount) bool { return m.Source == "kataShared" }), "Kata", engine.Kata, "", "it has Kata's share"},
		{os.Getenv("KUBERNETES_SERVICE_HOST") != "", "runc or crun, under Kubernetes", "", "kubernetes", "KUBERNETES_SERVICE_HOST is set"},
		{exists("/run/.containerenv"), "crun or runc, under Podman", "", "podman", "it has /run/.containerenv"},
		{exists("/.dockerenv"), "runc, under Docker", "", "docker", "it has /.dockerenv"},
		{mounted(func(m mountinfo.Mount) bool { return m.Point == "/proc/sys" }), "runc or crun", "", "", "its /proc is masked as theirs is"},
	} {
		if s.seen {
			in.Likely, in.Engine, in.Launcher, in.Sign = s.likely, s.engine, s.launcher, s.sign
			break
		}
	}
	return in
}

// hypervisor goes by the firmware's tables and the kernel's command line.
func hypervisor() string {
	said := setting("/sys/class/dmi/id/sys_vendor") + " " + setting("/proc/cmdline")
	for _, h := range [][2]string{{"Cloud Hypervisor", "Cloud Hypervisor"}, {"init.krun", "libkrun"}, {"QEMU", "QEMU"}, {"pci=off", "Firecracker"}} {
		if strings.Contains(said, h[0]) {
			return h[1]
		}
	}
	return ""
}

// nothingListens reads the tables of proc_net(5), of which each has a heading. A
// kernel without IPv6 lacks two.
func nothingListens() bool {
	const listening, unconnected = "0A", "07"
	for _, name := range []string{"tcp", "udp", "tcp6", "udp6"} {
		for line := range strings.Lines(setting("/proc/net/" + name)) {
			if f := strings.Fields(line); len(f) > 3 && (f[3] == listening || f[3] == unconnected) {
				return false
			}
		}
	}
	return setting("/proc/net/tcp") != ""
}
