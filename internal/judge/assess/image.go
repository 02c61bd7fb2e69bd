package assess

import (
	"maps"
	"path"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/access"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file judges the files that are the sandbox's own, and so no grant.

// imageSecrets returns the keys that came with the sandbox, and not from the host.
func (v *view) imageSecrets() report.Grants {
	c, secrets := v.collect(), catalog.ImageSecrets()
	for _, found := range v.sightings[evidence.Credential] {
		c.listed[found.at.Name] = true
	}
	patterns := slices.Sorted(maps.Keys(secrets))
	for _, file := range v.surveyed(wire.File) {
		i := slices.IndexFunc(patterns, func(pattern string) bool {
			matched, _ := path.Match(pattern, file.Name) // the catalog's patterns are well formed
			return matched
		})
		if i < 0 || file.Node.Mounted || !v.may(file.Node, access.Read) {
			continue
		}
		if _, shared := v.shareOf(file.Name); !shared {
			c.add(report.Read, evidence.Landmark{Path: file.Name, Name: patterns[i], What: secrets[patterns[i]] + " in its image"}, file)
		}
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
