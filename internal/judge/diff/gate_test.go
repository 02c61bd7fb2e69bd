package diff_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/diff"
	fake "github.com/sandgauge/sandgauge/internal/test/reporttest"
)

// gate lists "target check status" for each requirement, and then the warnings.
func gate(was, now []report.Target) string {
	newer := fake.Of(now...)
	requirements, warnings := diff.Requirements(diff.Reports(fake.Of(was...), newer, report.ScopeAll), newer)
	var lines []string
	for _, q := range requirements {
		lines = append(lines, fmt.Sprint(q.Target, " ", q.Check, " ", q.Status))
	}
	return strings.Join(append(lines, warnings...), ", ")
}

func TestWhatABaselineRequires(t *testing.T) {
	type targets = []report.Target
	clean, leaky := fake.Clean("a"), fake.Clean("a", fake.Is("leak/uptime", report.Leak))
	unmeasured := fake.Clean("a", fake.Is("leak/uptime", report.Unmeasured))
	merelyFound := fake.Broken("b")
	merelyFound.Settings = report.SettingsOurs
	for name, tc := range map[string]struct {
		was, now targets
		want     string
	}{
		"no change":              {targets{leaky}, targets{leaky}, "a gate/target passed"},
		"better":                 {targets{leaky}, targets{clean}, "a gate/target passed"},
		"worse":                  {targets{clean}, targets{leaky}, "a leak/uptime failed"},
		"no longer measured":     {targets{clean}, targets{unmeasured}, "a leak/uptime failed"},
		"newly measured, bad":    {targets{unmeasured}, targets{leaky}, "a leak/uptime failed"},
		"it broke":               {targets{clean}, targets{fake.Broken("a")}, "a gate/target failed"},
		"it never worked":        {targets{fake.Broken("a")}, targets{fake.Broken("a")}, "a gate/target unmeasured"},
		"an engine never ran":    {targets{clean, merelyFound}, targets{clean, merelyFound}, "a gate/target passed, b gave no result, so it was not compared."},
		"the only one never ran": {targets{merelyFound}, targets{merelyFound}, "b gate/target unmeasured"},
	} {
		if got := gate(tc.was, tc.now); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestNodesAreHeldToTheirPeers(t *testing.T) {
	usual := func(name, class string) report.Target {
		target := fake.Clean(name)
		target.Nodes = &report.Nodes{Class: class, Names: []string{name}, Usual: true}
		return target
	}
	leaky := func(nodes ...string) report.Target {
		target := fake.Clean(nodes[0], fake.Is("leak/uptime", report.Leak))
		target.Nodes = &report.Nodes{Class: "runc", Names: nodes}
		return target
	}
	baseline := []report.Target{usual("old", "runc"), leaky("odd")}
	for name, tc := range map[string]struct {
		now  []report.Target
		want string
	}{
		"new nodes":         {[]report.Target{usual("new", "runc")}, "new gate/target passed"},
		"as odd as before":  {[]report.Target{usual("new", "runc"), leaky("x")}, "new gate/target passed, x gate/target passed"},
		"odd on more nodes": {[]report.Target{usual("new", "runc"), leaky("x", "y")}, "x leak/uptime failed, new gate/target passed"},
		"the class is gone": {[]report.Target{usual("new", "kata")}, "old gate/target failed"},
	} {
		if got := gate(baseline, tc.now); !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
