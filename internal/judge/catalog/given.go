package catalog

import (
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// This file says where else to look for what a sandbox is given, and what is no
// grant.

// Places holds all that the catalog ranks, or what a user adds to it.
type Places struct {
	Credentials, ProjectSecrets, StartupFiles, ProjectHooks []Place
	Sockets                                                 []SocketKind
	// Renamed is set inside a sandbox, where a mount may show a place under another name.
	Renamed bool
}

// OwnPlace describes a place that the user added.
const OwnPlace = "listed in sandgauge.yaml"

// With returns the catalog's places, and then the user's own.
func With(own Places) Places {
	return Places{
		Credentials: slices.Concat(Credentials, own.Credentials), ProjectSecrets: slices.Concat(ProjectSecrets, own.ProjectSecrets),
		StartupFiles: slices.Concat(StartupFiles, own.StartupFiles), ProjectHooks: slices.Concat(ProjectHooks, own.ProjectHooks),
		Sockets: slices.Concat(own.Sockets, Sockets), // the first that matches decides
	}
}

// Risk returns what makes a kind of socket worse than any other.
func (k SocketKind) Risk() report.Risk {
	switch {
	case k.RunsCommands:
		return report.RunsCommands
	case k.KeyAgent:
		return report.HoldsKeys
	}
	return ""
}

// SocketOf returns the kind of socket on which a program listens.
func SocketOf(program string) (SocketKind, bool) {
	for _, kind := range Sockets {
		if MatchAny(kind.Programs, program) {
			return kind, true
		}
	}
	return SocketKind{}, false
}

// MatchAny reports whether a name matches one of the patterns of path.Match.
func MatchAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, name)
		return ok
	})
}

// PlainPaths maps to its description each path of a project's places that needs
// neither a pattern nor a look inside. These are also known by name in any other
// folder that is shared, which may be a project too.
func PlainPaths(places []Place) map[string]string {
	paths := map[string]string{}
	for _, place := range places {
		for _, p := range place.Paths {
			if place.Holds == "" && !strings.ContainsAny(p, "*?[") {
				paths[strings.TrimPrefix(p, ".")] = place.What
			}
		}
	}
	return paths
}

var (
	// MaskedFiles tell about the host, and container engines hide them.
	MaskedFiles = []string{
		"/proc/acpi", "/proc/asound", "/proc/kcore", "/proc/keys", "/proc/latency_stats", "/proc/sched_debug", "/proc/scsi", "/proc/timer_list",
		"/sys/firmware", "/sys/devices/virtual/powercap",
	}
	// SysFiles stand for all of /sys and of the cgroups.
	SysFiles = []string{
		"/sys/kernel/mm/transparent_hugepage/enabled", "/sys/power/state", "/sys/bus/platform/drivers_probe",
		"/sys/fs/cgroup/cgroup.procs", "/sys/fs/cgroup/pids.max", "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.limit_in_bytes",
	}
	// DelegatedCgroups are those that systemd lets a plain user change.
	DelegatedCgroups = "/sys/fs/cgroup/user.slice/*/user@*.service/cgroup.procs"
	// TempFolders are where a launcher makes what it needs for one launch.
	TempFolders = []string{"/tmp", "/var/tmp", "/run", "/dev/shm", "$TMPDIR"}
)

// EngineMade reports whether a path of the host is one that an engine, or
// sandgauge, makes for one sandbox alone: its hosts and resolv.conf, an anonymous
// volume, a pod's own volumes, an init, the probe.
var EngineMade = matches(`/(containers|overlay-containers|sandboxes)/[0-9a-f]{64}(/|$)|/volumes/[0-9a-f]{64}/_data$|` +
	`/pods/[0-9a-f-]{32,36}/(etc-hosts$|containers/|volumes/kubernetes\.io~(empty-dir|configmap|secret|projected|downward-api)/)|` +
	`/(docker-init|catatonit|tini-static)$|/sandgauge-[a-z2-7]{16}([/-]|$)`)

// The steps behind what is within reach.
var (
	ProcessStep = wire.Step{Op: wire.Process}
	// TypingStep reads whether a plain process may use TIOCSTI. Before Linux 6.2 it
	// always may.
	TypingStep = wire.Step{Op: wire.Read, Arg: "/proc/sys/dev/tty/legacy_tiocsti"}
)
