// Package reporttest makes reports for tests. They are built from the catalog,
// so a new check is in them from its first day.
package reporttest

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// CVE is the one advisory that a Clean target has.
const CVE = "cve/CVE-2026-0001"

// Day reads a date that is known to be well formed.
func Day(text string) report.Date {
	d, err := report.ParseDate(text)
	if err != nil {
		panic(err)
	}
	return d
}

// Is returns a check with nothing but a result.
func Is(id report.ID, result report.Result) report.Check { return report.Check{ID: id, Result: result} }

// Clean returns a gVisor target with the best result for every check, but for
// the given ones.
func Clean(name string, changed ...report.Check) report.Target {
	t := report.Target{
		Name: name, Driver: "command", Settings: report.SettingsOperator, Revision: catalog.Revision,
		Host:   &report.Host{OS: "linux", Arch: "amd64", Kernel: "6.8.0", Root: true},
		Engine: report.Engine{Name: "gvisor", Version: "20260105.0", Class: report.UserspaceKernel},
	}
	values := map[report.ID]any{
		catalog.EngineName: t.Engine.Name, catalog.EngineVersion: t.Engine.Version, catalog.EngineClass: string(t.Engine.Class),
		catalog.EngineKernel: string(report.EngineKernel), catalog.KernelString: "4.4.0", catalog.DisclosureModel: "coordinated",
		catalog.FuzzingTier: 1, catalog.Ceiling: 68, catalog.HeavyCalls: 23,
	}
	for _, e := range catalog.All() {
		c := report.Check{ID: e.ID, Result: e.Scale[0][0], Reason: "As it should be."}
		switch value, ok := values[e.ID]; {
		case e.ID == catalog.CVEFamily.Every():
			c.ID, c.Advisory = CVE, &report.Advisory{Class: report.ClassEscape, Disclosed: Day("2026-02-01")}
		case e.FromData():
			continue
		case ok:
			c.Value = value
		case c.Result == report.Measured:
			c.Value = 0
		}
		t.Checks = append(t.Checks, c)
	}
	for _, c := range changed {
		if i := slices.IndexFunc(t.Checks, func(old report.Check) bool { return old.ID == c.ID }); i >= 0 {
			t.Checks[i] = c
		} else {
			t.Checks = append(t.Checks, c)
		}
	}
	return t
}

// Without returns the target less the checks whose ids start with a prefix.
func Without(t report.Target, prefixes ...string) report.Target {
	t.Checks = t.Checks.Where(func(c report.Check) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(string(c.ID), prefix) })
	})
	return t
}

// Broken returns a target whose launch failed.
func Broken(name string) report.Target {
	t := Clean(name)
	t.Error = "The probe never reported."
	for i, c := range t.Checks {
		t.Checks[i] = report.Missing(c.ID, "No result.")
	}
	return t
}

// Of returns a finished report of 2026-06-01.
func Of(targets ...report.Target) *report.Report {
	r := &report.Report{Tool: "1.0.0", AsOf: Day("2026-06-01"), Database: &report.Database{Date: Day("2026-05-25")}, Targets: targets}
	assess.Finish(r)
	return r
}

// Any draws a target in which every check has any result that it can have.
func Any(name string) *rapid.Generator[report.Target] {
	return rapid.Custom(func(rt *rapid.T) report.Target {
		t := Clean(name)
		for i, c := range t.Checks {
			entry, _ := catalog.Lookup(c.ID)
			c.Result = rapid.SampledFrom(append(slices.Concat(entry.Scale...), report.Unmeasured)).Draw(rt, string(c.ID))
			_, number := c.Value.(int)
			switch {
			case c.Result != report.Measured:
				c.Value, c.Grave = nil, c.Result == report.Open && entry.Grave && rapid.Bool().Draw(rt, "grave")
			case c.ID == catalog.EngineKernel:
				c.Value = rapid.SampledFrom([]string{"guest", "userspace", "host"}).Draw(rt, "kernel")
			case number:
				low := rapid.IntRange(0, 90).Draw(rt, "low")
				c = report.Between(c.ID, low, low+rapid.IntRange(0, 2).Draw(rt, "spread"), c.Reason)
			}
			if c.Result == report.Reachable {
				c.Kernel = rapid.SampledFrom([]report.Kernel{report.GuestKernel, report.EngineKernel, report.HostKernel}).Draw(rt, "whose")
			}
			t.Checks[i] = c
		}
		return t
	})
}

// Fleet returns a report of n targets of every kind, the same each time.
func Fleet(n int) *report.Report {
	const kinds = 20
	var drawn, targets []report.Target
	for i := range min(n, kinds) {
		drawn = append(drawn, Any("").Example(i))
	}
	for i := range n {
		t := drawn[i%kinds]
		if i%kinds == 3 {
			t = Broken("")
		}
		t.Name = fmt.Sprintf("pool-%d", i+1)
		targets = append(targets, t)
	}
	return Of(targets...)
}
