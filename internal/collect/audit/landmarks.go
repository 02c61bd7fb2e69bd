package audit

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/probe/guest"
)

// maxOfKind keeps a host with thousands of users within the probe's plan.
const maxOfKind = 64

// landmarks returns the host's files that a sandbox should not reach.
func landmarks() []evidence.Landmark {
	var all []evidence.Landmark
	add := func(kind evidence.LandmarkKind, nodeType wire.NodeType, patterns ...string) (paths []string) {
		var steps []wire.Step
		for _, p := range patterns {
			if path.IsAbs(p) {
				steps = append(steps, wire.Step{Op: wire.Stat, Arg: path.Clean(p)})
			}
		}
		for _, r := range guest.ReadHost(steps) {
			for _, i := range r.Items {
				// A service's home may be "/", which is no home to guard.
				if i.Node != nil && i.Node.Type == nodeType && len(paths) < maxOfKind && !slices.Contains(paths, i.Name) &&
					(i.Name != "/" || kind == evidence.RootDir) {
					paths, all = append(paths, i.Name), append(all, evidence.Landmark{Kind: kind, Path: i.Name, Node: *i.Node})
				}
			}
		}
		return paths
	}
	add(evidence.RootDir, wire.Dir, "/")
	add(evidence.SystemDir, wire.Dir, catalog.SystemDirs...)
	add(evidence.SystemDir, wire.File, catalog.SystemFiles...)
	add(evidence.ProcDir, wire.Dir, "/proc")

	own := []string{os.Getenv("HOME")}
	if user := os.Getenv("SUDO_USER"); user != "" {
		own = append(own, "/home/"+user)
	}
	var secrets []string
	for _, home := range add(evidence.HomeDir, wire.Dir, slices.Concat(own, catalog.HomeDirs)...) {
		for _, name := range catalog.HomeSecrets {
			secrets = append(secrets, path.Join(home, name))
		}
	}
	add(evidence.HomeDir, wire.Dir, secrets...)

	var sockets []string
	for _, name := range []string{"DOCKER_HOST", "CONTAINER_HOST", "CONTAINERD_ADDRESS"} {
		sockets = append(sockets, strings.TrimPrefix(os.Getenv(name), "unix://"))
	}
	add(evidence.RuntimeSocket, wire.Socket, slices.Concat(sockets, catalog.RuntimeSockets)...)
	add(evidence.ManagerSocket, wire.Socket, catalog.ManagerSockets...)
	return all
}

// withChanged adds the landmarks whose times have moved.
func withChanged(before, after []evidence.Landmark) []evidence.Landmark {
	for _, l := range after {
		if !slices.Contains(before, l) {
			before = append(before, l)
		}
	}
	return before
}

// LandmarkPaths returns what the probe looks for. That includes the sockets
// that the host lacks, or that this user cannot see there.
func LandmarkPaths(found []evidence.Landmark) []string {
	paths := slices.Concat(catalog.KernelSettings, catalog.OtherLandmarks, catalog.RuntimeSockets)
	for _, l := range found {
		paths = append(paths, l.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
