package assess

import (
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/access"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file judges the files that are the sandbox's own, and so no grant.

// addImageSecrets adds the keys that the host does not know: those that came with the
// sandbox, and those that are mounted into it from no known place.
func (c *collector) addImageSecrets() {
	for _, found := range c.sightings[evidence.Credential] {
		c.reached[found.at.Name] = true
	}
	scans := catalog.ImageScans()
	for _, file := range c.surveyed(wire.File) {
		i := slices.IndexFunc(scans, func(s wire.Scan) bool { return s.Match(file.Name) != "" })
		if i < 0 || c.reached[file.Name] || file.Node.Blank || !c.may(file.Node, access.Read) {
			continue
		}
		ending, home := scans[i].Match(file.Name), "*"
		for _, usual := range catalog.HomeDirs {
			if matched, _ := path.Match(usual+ending, file.Name); matched {
				home = usual
			}
		}
		// Evidence without the mark is of a probe that scanned only these.
		if scanned := file.Node.Scanned || home != "*" && !file.Node.Mounted; !scanned && (scans[i].Holds != "" || home == "*") {
			continue
		}
		place := catalog.ImageSecrets[i]
		sources, shared := c.shareOf(file.Name)
		// The host has judged its own homes, and an example is mounted to hide the real one.
		if slices.ContainsFunc(sources, func(p string) bool {
			return strings.HasSuffix(p, ending) && c.names[strings.TrimSuffix(p, ending)] == "~" || catalog.MatchAny(place.Except, path.Base(p))
		}) {
			continue
		}
		l := evidence.Landmark{Path: file.Name, Name: home + ending, What: place.What + " in its image"}
		if shared || file.Node.Mounted {
			l.What = place.What + ", mounted for it"
		}
		c.add(report.Read, l, file)
	}
}

func (v *view) readOnlySystem() report.Check {
	var writable []string
	for _, dir := range catalog.ProgramFolders {
		if n := v.nodes[dir]; n != nil && n.Type == wire.Dir && v.may(n, access.Write) {
			writable = append(writable, dir)
		}
	}
	c := v.unlessSurveyed(applied(false, "It can write to none of its system folders."))
	if len(writable) > 0 {
		c = off(sprintf("It can write to %s.", prose.Some(writable, len(writable))))
	}
	c.ID = catalog.ReadOnlySystem
	return c
}
