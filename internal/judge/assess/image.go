package assess

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/access"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file judges the files that are the sandbox's own, and so no grant.

// imageSecrets returns the keys in the sandbox's own homes: those that came with it, and
// those that are mounted there from a place that the host does not know.
func (v *view) imageSecrets() report.Grants {
	c, scans := v.collect(), catalog.ImageScans()
	for _, found := range v.sightings[evidence.Credential] {
		c.listed[found.at.Name] = true
	}
	for _, file := range v.surveyed(wire.File) {
		i := slices.IndexFunc(scans, func(s wire.Scan) bool { return s.Match(file.Name) != "" })
		if i < 0 || file.Node.Blank || !v.may(file.Node, access.Read) {
			continue
		}
		l := evidence.Landmark{Path: file.Name, Name: scans[i].Match(file.Name), What: catalog.ImageSecrets[i].What}
		switch _, shared := v.shareOf(file.Name); {
		case !shared && !file.Node.Mounted:
			l.What += " in its image"
		case shared && file.Node.Mounted && scans[i].Holds == "": // a mounted settings file is not scanned
			l.What += ", mounted for it"
		default:
			continue
		}
		c.add(report.Read, l, file)
	}
	return c.grants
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
