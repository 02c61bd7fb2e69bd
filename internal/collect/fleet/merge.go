package fleet

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// group is the nodes of one class and pool that gave the same results.
type group struct {
	report.Target
	handler string
	// from is the node whose words the target has: the first by name, so that a
	// report does not depend on which was quickest.
	from string
}

// groups holds each group by a digest of its results.
type groups map[[sha256.Size]byte]*group

// finding reports whether a difference in a check sets a node apart. Thread
// counts, for one, follow the number of processors.
func finding(c report.Check) bool { return !catalog.Informational(c.ID) }

// build names a target's engine as exactly as it is known.
func build(t report.Target) string {
	if t.Engine.Package != nil {
		return t.Engine.Name + " " + t.Engine.Package.Version
	}
	return cmp.Or(strings.TrimSpace(t.Engine.Name+" "+t.Engine.Version), "an unknown engine")
}

// add takes the result of one node.
func (gs groups) add(t report.Target, handler string) {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q", t.Nodes.Peers(), t.Error, build(t), t.Notes)
	if t.Error == "" {
		fmt.Fprintf(sum, "%q %q", t.Host.Kernel, t.Host.Arch)
	}
	for _, c := range t.Checks {
		if finding(c) {
			fmt.Fprintln(sum, c.ID, c.Describe())
		}
	}
	key, node := [sha256.Size]byte(sum.Sum(nil)), t.Nodes.Names[0]
	if g := gs[key]; g != nil {
		if g.Nodes.Names = append(g.Nodes.Names, node); g.from < node {
			return
		}
		t.Nodes = g.Nodes
	}
	gs[key] = &group{t, handler, node}
}

// targets names the groups and returns them: the odd ones, then those with no
// result, then the rest.
func (gs groups) targets() []report.Target {
	bad := map[*group]int{}
	for _, g := range gs {
		bad[g] = len(g.Checks.Where(catalog.FallsShort))
	}
	// The usual group comes first: the largest with a result, or else the best.
	all := slices.SortedFunc(maps.Values(gs), func(a, b *group) int {
		return cmp.Or(falseFirst(a.Error != "", b.Error != ""), len(b.Nodes.Names)-len(a.Nodes.Names), bad[a]-bad[b],
			cmp.Compare(a.from, b.from), cmp.Compare(a.Nodes.Peers(), b.Nodes.Peers()))
	})
	inPool, inClass, count := map[string]*group{}, map[string]*group{}, map[string]int{}
	var targets []report.Target
	for _, g := range all {
		n := g.Nodes
		slices.Sort(n.Names)
		inPool[n.Peers()], inClass[n.Class] = cmp.Or(inPool[n.Peers()], g), cmp.Or(inClass[n.Class], g)
		count[n.Peers()]++
		if g.Name, n.Usual = n.Peers(), count[n.Peers()] == 1; !n.Usual {
			g.Name += fmt.Sprint("+", count[n.Peers()])
		}
		if g.Error == "" {
			n.Odd = g.oddities(inPool[n.Peers()], inClass[n.Class])
		}
		g.Notes = slices.Concat(n.Odd, g.Notes) // where every format shows them
		targets = append(targets, g.Target)
	}
	slices.SortStableFunc(targets, func(a, b report.Target) int {
		return cmp.Or(falseFirst(len(a.Nodes.Odd) == 0, len(b.Nodes.Odd) == 0), falseFirst(a.Error == "", b.Error == ""), cmp.Compare(a.Name, b.Name))
	})
	return targets
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
