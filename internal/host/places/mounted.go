package places

import (
	"math"
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// renamed is for a run inside a sandbox. It returns the host's secrets and start-up
// files that were mounted under other names, since the mount table keeps the path
// that each mount has on the host's disk.
func renamed(own catalog.Places) (found []evidence.Landmark) {
	if !own.Renamed {
		return nil
	}
	table, _ := rawfile.Read("/proc/self/mountinfo", math.MaxInt)
	all := catalog.With(own)
	for _, m := range mountinfo.Parse(table) {
		if m.Point == "/" || strings.HasSuffix(m.Point, m.Root) || m.Root == "/" && !mayBeHostRoot(m) {
			continue
		}
		f := newFinder()
		for _, p := range all.Credentials {
			f.within(m, p, func(p catalog.Place) { f.secrets(evidence.Credential, p) })
		}
		for _, p := range all.StartupFiles {
			f.within(m, p, func(p catalog.Place) { f.runnable(evidence.StartupFile, evidence.StartupFolder, p) })
		}
		for _, l := range f.found {
			if l.OfHost = true; mountinfo.Within(l.Path, m.Point) {
				found = append(found, l)
			}
		}
	}
	return found
}

// mayBeHostRoot tells the top of a system's disk from that of any other file system.
func mayBeHostRoot(m mountinfo.Mount) bool {
	_, err := rawfile.Stat(m.Point + "/etc/passwd")
	return err == nil
}

// within searches for each path of a place where a mount would show it.
func (f *finder) within(m mountinfo.Mount, p catalog.Place, search func(catalog.Place)) {
	root := strings.FieldsFunc(m.Root, func(r rune) bool { return r == '/' })
	if catalog.MatchAny(p.Except, path.Base(m.Root)) {
		return
	}
	for _, pattern := range p.Paths {
		if start, rest, _ := strings.Cut(pattern, "/"); xdgDefaults[start] != "" {
			pattern = xdgDefaults[start] + "/" + rest
		}
		homes := []string{"~"}
		if strings.HasPrefix(pattern, "~") {
			homes = catalog.HomeDirs
			// On a disk of its own, a home shows only by the hidden name that is below it.
			if above, _, hidden := strings.Cut(m.Root, "/."); hidden && above != "" && strings.HasPrefix(pattern, "~/.") {
				homes = []string{above}
			}
		}
		for _, home := range homes {
			onHost := strings.Replace(pattern, "~", home, 1)
			names := strings.Split(onHost, "/")[1:]
			n := min(len(names), len(root))
			if !path.IsAbs(onHost) || !slices.EqualFunc(names[:n], root[:n], func(name, is string) bool { return catalog.MatchAny([]string{name}, is) }) {
				continue
			}
			name := strings.Replace("/"+path.Join(names[:n]...), home, "~", 1)
			if n < len(root) {
				name += "/*"
			}
			f.names[m.Point], p.Paths = name, []string{path.Join(m.Point, path.Join(names[n:]...))}
			search(p)
		}
	}
}
