package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// Finding is something to act on, and the targets of which it is true.
type Finding struct {
	Targets      []string
	Text, Remedy string
	urgency      int
}

// The kinds of finding, most urgent first.
const (
	noSandbox = iota
	graveExposure
	openEscape
	unfilteredHost
	unpatched
	otherExposure
	configuredLeak
	missingLayer
)

// Findings returns what to act on, most urgent first. The control is nobody's
// sandbox, so it has findings only if it is alone.
func Findings(r *report.Report) []Finding {
	var all []Finding
	index := map[[2]string]int{}
	for _, t := range r.Targets {
		if t.Driver == "control" && len(r.Targets) > 1 {
			continue
		}
		for _, f := range findings(t) {
			key := [2]string{f.Text, f.Remedy}
			if _, seen := index[key]; !seen {
				index[key], all = len(all), append(all, f)
			}
			all[index[key]].Targets = append(all[index[key]].Targets, t.Name)
		}
	}
	slices.SortStableFunc(all, func(a, b Finding) int { return cmp.Compare(a.urgency, b.urgency) })
	return all
}

func findings(t report.Target) []Finding {
	var list []Finding
	add := func(urgency int, text, remedy string) {
		if t.Error != "" {
			urgency += missingLayer // of an engine that did not run, so after the rest
		}
		list = append(list, Finding{Text: text, Remedy: remedy, urgency: urgency})
	}
	if notASandbox(t) {
		add(noSandbox, t.Checks.Get("engine/class").Reason, t.Checks.Get("matrix/escape").Remedy)
		return list
	}
	for _, c := range t.Checks.Family("exposure").With(report.Open) {
		if c.Grave {
			add(graveExposure, c.Reason, c.Remedy)
		} else {
			add(otherExposure, c.Reason, c.Remedy)
		}
	}

	affected := t.Checks.Family("cve").With(report.Affected)
	escapes := affected.Where(report.Check.FullEscape)
	if remedy := t.Checks.Get("cadence/verdict").Remedy; len(escapes) > 0 {
		add(openEscape, fmt.Sprintf("%s, %s, %s this build.", someOf(escapes.Names()),
			pick(len(escapes), "an escape", "all escapes"), pick(len(escapes), "affects", "affect")), remedy)
	} else if len(affected) > 0 {
		add(unpatched, fmt.Sprintf("%s %s this build.", someOf(affected.Names()), pick(len(affected), "affects", "affect")), remedy)
	}

	if c := t.Checks.Get("cadence/restart-due"); c.Remedy != "" {
		add(unpatched, c.Reason, c.Remedy)
	}

	if filter := t.Checks.Get("layer/seccomp"); filter.Remedy != "" {
		if t.Checks.Get("engine/kernel").Text() == string(report.HostKernel) {
			add(unfilteredHost, "The workload reaches the host kernel with no seccomp filter.", filter.Remedy)
		} else {
			add(missingLayer, "Its host-side process is not under a seccomp filter.", filter.Remedy)
		}
	}

	configured := t.Checks.Family("leak").With(report.Leak).Where(func(c report.Check) bool {
		return c.Cause == catalog.CauseConfiguration || c.Cause == catalog.CauseVMM
	})
	for _, c := range configured {
		same := configured.Where(func(other report.Check) bool { return other.Remedy == c.Remedy })
		if same[0].ID == c.ID {
			add(configuredLeak, "Its settings leak "+strings.Join(same.Names(), ", ")+".", c.Remedy)
		}
	}
	return list
}

func pick(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// someOf names the last, and so the newest, and counts the rest.
func someOf(names []string) string { return prose.AndMore(names[len(names)-1], len(names)-1) }
