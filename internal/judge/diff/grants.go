package diff

import (
	"cmp"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// grantsOf returns what a check stands for: the grants that it counts, or its items.
// Those of an exposure are left out: they are among the grants too, and a baseline
// of the first release has none.
func grantsOf(t report.Target, c report.Check) report.Grants {
	switch {
	case c.ID.In(catalog.GrantFamily):
		return t.Grants.OfKind(report.GrantKind(c.Name())) // none for the writable ones, which show under their kinds
	case c.ID.In(catalog.ExposureFamily):
		return nil
	}
	return c.Items
}

// gained returns the grants that are new, or give more than they did. Private
// ones are told apart by name only if both lists have names, and else by their
// number for each kind and access.
func gained(was, now report.Grants) (more report.Grants) {
	named := !slices.ContainsFunc(slices.Concat(was, now), func(g report.Grant) bool { return g.Private && g.Name == "" })
	key := func(g report.Grant, partial bool) report.Grant {
		k := report.Grant{Kind: g.Kind, Private: g.Private, Risk: g.Risk}
		if named || !g.Private {
			k.Name = g.Name
		}
		if partial {
			k.Access = report.Read
		}
		return k
	}
	had := map[report.Grant]int{}
	for _, g := range was {
		had[key(g, g.Access.Partial())]++
	}
	// Full access takes its match first, since what is left of it covers partial too.
	for _, partial := range []bool{false, true} {
		for _, g := range now.Where(func(g report.Grant) bool { return g.Access.Partial() == partial }) {
			switch {
			case had[key(g, partial)] > 0:
				had[key(g, partial)]--
			case had[key(g, false)] > 0:
				had[key(g, false)]--
			default:
				more = append(more, g)
			}
		}
	}
	return more
}

// byGrants makes a change of what a check has found, if its result alone does not
// tell.
func byGrants(c *report.Change, was, now report.Grants) {
	more, fewer := gained(was, now), gained(now, was)
	switch {
	case len(more) > 0:
		c.Kind, c.Regression, c.Reason = report.Worse, true, "New: "+describe(more)+"."
	case len(fewer) > 0 && !c.Regression:
		c.Kind, c.Reason = report.Better, "Gone: "+describe(fewer)+"."
	default:
		return
	}
	if c.Old == c.New {
		c.Old, c.New = cmp.Or(describe(fewer), "without it"), cmp.Or(describe(more), "without it")
	}
}

func describe(grants report.Grants) string {
	var words []string
	for _, g := range grants {
		words = append(words, g.Describe())
	}
	return prose.Some(words, 6)
}
