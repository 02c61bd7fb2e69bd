// Package study holds the paper's observations of five products, and judges
// them with the code that judges a live sandbox.
package study

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// Driver marks a target that comes from the paper.
const Driver = "study"

// The causes that mark a verdict. A Copied one is the paper's, which gives no
// observation behind it. A Disputed one rests on an observation that the
// product's own repository contradicts.
const (
	Copied   = "copied"
	Disputed = "disputed"
)

// Day is the one on which the paper's counts of days end. Its CVE window closes
// the day before, and holds the same CVEs.
func Day() report.Date { return report.DateOf(time.Date(2026, time.May, 21, 0, 0, 0, 0, time.UTC)) }

//go:embed observations.json
var observations []byte

type paper struct {
	Host     report.Host
	Probes   []string
	Products []product
}

type product struct {
	Name   string
	Engine report.Engine
	// Surface holds the surface/* values that the paper gives.
	Surface map[string]int
	// Leaks lists the probes with each result. The rest were virtualized.
	Leaks     map[report.Result][]string
	LeakCause string `json:"leak_cause"`
	Layers    map[string]report.Result
	// CVEs holds those of the window, with their class.
	CVEs     []upstream.Advisory
	Pinned   report.Date
	Fuzzing  upstream.Fuzzing
	Copied   *report.Check
	Disputed string
	Notes    []string
}

// Report returns the five products, judged by the paper's rules alone. The
// paper gives no affected ranges, so those come from the built-in database.
func Report() (*report.Report, error) {
	var p paper
	if err := json.Unmarshal(observations, &p); err != nil {
		return nil, err
	}
	db, err := upstream.Embedded()
	if err != nil {
		return nil, err
	}
	r := &report.Report{AsOf: Day(), Database: &report.Database{Date: db.Date()}}
	for _, product := range p.Products {
		r.Targets = append(r.Targets, p.judge(product, db))
	}
	assess.Finish(r)
	r.Orderings = assess.PaperOrderings(r.Targets)
	return r, nil
}

func (p *paper) judge(o product, db *upstream.DB) report.Target {
	checks := slices.Concat(o.engine(), o.surface(), o.leaks(p.Probes), o.layers(), o.desk(db))
	matrix := catalog.PaperMatrix(checks)
	for i := range matrix {
		matrix[i].Remedy = "" // nobody is asked to fix the paper's sandboxes
		if matrix[i].ID == catalog.IsPatched {
			matrix[i].Cause = checks.Get(catalog.CadenceVerdict).Cause
		}
	}
	return report.Target{
		Name: o.Name, Driver: Driver, Settings: report.SettingsDefaults, Host: &p.Host, Engine: o.Engine,
		Notes:  append([]string{"Measured on another host, by the paper's authors in May 2026, and judged by the paper's rules alone."}, o.Notes...),
		Checks: slices.Concat(matrix, checks),
	}
}

const (
	observed = "As the paper observed."
	notGiven = "The paper does not give it."
)

func (o *product) engine() report.Checks {
	kernel := map[report.Class]report.Kernel{
		report.MicroVM: report.GuestKernel, report.UserspaceKernel: report.EngineKernel, report.Container: report.HostKernel,
	}[o.Engine.Class]
	return append(upstream.Describe(o.Engine, notGiven), report.Measure(catalog.EngineKernel, string(kernel), observed))
}

func (o *product) surface() report.Checks {
	var checks report.Checks
	for _, name := range slices.Sorted(maps.Keys(o.Surface)) {
		checks = append(checks, report.Measure(catalog.SurfaceFamily.ID(name), o.Surface[name], observed))
	}
	const id = catalog.Ceiling
	switch {
	case o.Surface["ceiling"] > 0:
		return checks
	case o.Surface["threads-filtered"] == 0:
		return append(checks, report.Check{ID: id, Result: report.Unbounded, Cause: catalog.CauseUnfiltered, Reason: "No thread is filtered."})
	}
	return append(checks, report.Missing(id, "The paper could not read the filter."))
}

func (o *product) leaks(probes []string) report.Checks {
	var checks report.Checks
	for _, name := range probes {
		c := report.Check{ID: catalog.LeakFamily.ID(name), Result: report.Virtualized, Reason: observed}
		for result, names := range o.Leaks {
			if slices.Contains(names, name) {
				c.Result = result
			}
		}
		if c.Result == report.Leak {
			c.Cause = o.LeakCause
		}
		checks = append(checks, c)
	}
	leaked := checks.With(report.Leak).Names()
	reason := fmt.Sprintf("%d of %d leak: %s.", len(leaked), len(probes), cmp.Or(strings.Join(leaked, ", "), "none"))
	return append(checks, report.Measure(catalog.LeakCount, len(leaked), reason), report.Missing(catalog.ExtraLeakCount, "The paper did not take these readings."))
}

func (o *product) layers() report.Checks {
	var checks report.Checks
	for _, id := range catalog.IDs(catalog.LayerFamily) {
		checks = append(checks, report.Check{ID: id, Result: o.Layers[id.Name()], Reason: "As the paper observed, or inferred from the product's source."})
	}
	return checks
}

// desk judges axes 1.4 to 1.6 with the window's CVEs, their classes and the
// fuzzing facts as the paper has them, whatever has been learnt since.
func (o *product) desk(db *upstream.DB) report.Checks {
	db = db.Clone()
	project := db.Project(o.Engine.Name)
	project.Fuzzing = o.Fuzzing
	for _, a := range project.Window(Day()) {
		i := slices.IndexFunc(o.CVEs, func(listed upstream.Advisory) bool { return a.Is(listed.ID) })
		if a.Withdrawn = i < 0; i >= 0 {
			a.Class, a.Extent = o.CVEs[i].Class, o.CVEs[i].Extent
		}
	}
	checks := db.JudgePinned(o.Engine, o.Pinned, Day())
	verdict := &checks[slices.IndexFunc(checks, func(c report.Check) bool { return c.ID == catalog.CadenceVerdict })]
	if o.Copied != nil {
		*verdict = report.Check{ID: verdict.ID, Result: o.Copied.Result, Cause: Copied, Reason: "Copied as published, not judged: " + o.Copied.Reason}
	}
	if o.Disputed != "" {
		verdict.Cause, verdict.Reason = Disputed, verdict.Reason+" Disputed (erratum): "+o.Disputed
	}
	return checks
}
