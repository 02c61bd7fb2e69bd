package assess

import (
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

const (
	threatModel = "One tenant runs hostile code on machines that they own and trust (AISI T0.H2.N2). " +
		"Attacks between tenants, microarchitectural side channels, attacks on a control plane and unpublished bugs are out of scope."
	// DatabaseFresh is the age, in days, beyond which a database gets a warning.
	DatabaseFresh = 14
)

// notChecked lists what no audit looks at, after what this report's did not, as
// one of an engine's version or of the first release.
func notChecked(targets []report.Target) (list []string) {
	for _, topic := range []struct {
		question report.ID
		name     string
	}{{catalog.ContainsNetwork, "egress"}, {catalog.KeepsSecrets, "secrets"}, {catalog.KernelHoles, "the host kernel's CVEs"}} {
		if slices.ContainsFunc(targets, func(t report.Target) bool { return !t.Checks.Has(topic.question) }) {
			list = append(list, topic.name)
		}
	}
	return append(list, "what an image holds", "daemons' settings", "side channels")
}

// Finish completes a report whose targets are judged: the orderings, the threat
// model, what was not checked, and a warning if the database is old.
func Finish(r *report.Report) {
	r.Schema, r.ThreatModel, r.NotChecked = report.Schema, threatModel, notChecked(r.Targets)
	r.Orderings = Orderings(r.Targets)
	if r.Database == nil {
		return
	}
	// Reports that were merged each had their own, and one says it all.
	const advice = " Newer CVEs are not in this report: run sandgauge db update."
	if old := dateAdvisories(r); old != "" {
		r.Warnings = prose.Distinct(append(slices.DeleteFunc(r.Warnings, func(w string) bool { return strings.HasSuffix(w, advice) }), old+advice))
	}
}

// axis orders targets by a key, of which less is better.
type axis struct {
	number, title, measure string
	key                    func(report.Checks) ([]int, bool)
}

func byValue(ids ...report.ID) func(report.Checks) ([]int, bool) {
	return func(checks report.Checks) ([]int, bool) {
		var key []int
		for _, id := range ids {
			n, ok := checks.Get(id).Int()
			if !ok {
				return nil, false
			}
			key = append(key, n)
		}
		return key, true
	}
}

var axes = []axis{
	{"1.1", "Host attack surface", "reachable primitives", byValue(catalog.PrimitiveCount)},
	{"1.2", "Information leakage", "leaks", byValue(catalog.LeakCount)},
	{"1.3", "Hardening", "layers that cannot be added", func(checks report.Checks) ([]int, bool) {
		n, ok := catalog.BlockedLayers(checks).Int()
		return []int{n}, ok
	}},
	{"1.4", "CVE history", "Escape CVEs in 24 months, then all CVEs", byValue(catalog.EscapeCount, catalog.CVECount)},
	{"1.5", "Patch cadence", "verdict", func(checks report.Checks) ([]int, bool) {
		rank, ok := catalog.Rank(checks.Get(catalog.CadenceVerdict))
		return []int{rank}, ok
	}},
	{"1.6", "Upstream fuzzing", "tier", byValue(catalog.FuzzingTier)},
}

// Orderings places the targets on each axis. On axis 1.1 there is one ordering
// for each kind of kernel: a call that reaches a guest's kernel is not the same
// exposure as one that reaches the host's.
func Orderings(targets []report.Target) []report.Ordering {
	var all []report.Ordering
	for _, kernel := range []report.Kernel{report.GuestKernel, report.EngineKernel, report.HostKernel, ""} {
		same := slices.DeleteFunc(slices.Clone(targets), func(t report.Target) bool { return t.Checks.Get(catalog.EngineKernel).Text() != string(kernel) })
		if len(same) > 0 {
			o := axes[0].order(same)
			o.Kernel = kernel
			all = append(all, o)
		}
	}
	for _, a := range axes[1:] {
		all = append(all, a.order(targets))
	}
	return all
}

// PaperOrderings are those of the paper, which also orders axis 1.1 whatever the
// kernel, and axis 1.4 by all CVEs first.
func PaperOrderings(targets []report.Target) []report.Ordering {
	all := append([]report.Ordering{axes[0].order(targets)}, Orderings(targets)...)
	history := axis{"1.4", "CVE history", "CVEs in 24 months, then Escape CVEs", byValue(catalog.CVECount, catalog.EscapeCount)}
	all[slices.IndexFunc(all, func(o report.Ordering) bool { return o.Axis == history.number })] = history.order(targets)
	return all
}

func (a axis) order(targets []report.Target) report.Ordering {
	o := report.Ordering{Axis: a.number, Title: a.title, Measure: a.measure, Places: [][]string{}}
	type entry struct {
		name string
		key  []int
	}
	var placed []entry
	for _, t := range targets {
		if key, ok := a.key(t.Checks); ok && t.Error == "" {
			placed = append(placed, entry{t.Name, key})
		} else {
			o.Unmeasured = append(o.Unmeasured, t.Name)
		}
	}
	slices.SortStableFunc(placed, func(x, y entry) int { return slices.Compare(x.key, y.key) })
	for i, e := range placed {
		if i == 0 || !slices.Equal(e.key, placed[i-1].key) {
			o.Places = append(o.Places, nil)
		}
		o.Places[len(o.Places)-1] = append(o.Places[len(o.Places)-1], e.name)
	}
	return o
}
