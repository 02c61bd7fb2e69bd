package upstream

import (
	"fmt"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// CI says the most that a project's own CI does with a fuzzer.
type CI string

// What CI can do, least first. CISmoke is a short run of an outside fuzzer
// that only proves that it still starts.
const (
	CINone      CI = "none"
	CIBuilds    CI = "builds"
	CISmoke     CI = "smoke"
	CIRuns      CI = "runs"
	CIScheduled CI = "scheduled"
)

// Fuzzing is the public evidence of an engine's fuzzing.
type Fuzzing struct {
	AsOf report.Date `json:"as_of"`
	// Harnesses counts files, and Where names them.
	Harnesses int    `json:"harnesses"`
	Where     string `json:"where,omitempty"`
	CI        CI     `json:"ci"`
	OSSFuzz   bool   `json:"oss_fuzz"`
	// Dashboard is the address of a continuous public fuzzer's results.
	Dashboard string `json:"dashboard,omitempty"`
}

var fuzzingIDs = []report.ID{catalog.FuzzingTier, catalog.CreditedCVEs, catalog.NobodyLooked}

// Tier returns the paper's tier, 1 to 3, and the evidence for it.
func (f Fuzzing) Tier() (int, string) {
	if f.Dashboard != "" {
		return 1, fmt.Sprintf("Fuzzed continuously, with results at %s.", f.Dashboard)
	}
	if f.Harnesses == 0 && !f.OSSFuzz {
		return 3, "No harness, and no public fuzzer."
	}
	use := map[CI]string{
		CINone: "runs none", CIBuilds: "only builds them", CISmoke: "only smoke-tests a fuzzer",
		CIRuns: "runs them briefly", CIScheduled: "runs them on a schedule",
	}[f.CI]
	reason := fmt.Sprintf("%s in the tree; CI %s", prose.Count(f.Harnesses, "harness file"), use)
	if f.OSSFuzz {
		reason += "; enrolled in OSS-Fuzz"
	}
	return 2, reason + "; no public dashboard."
}

func (j *judgement) fuzzing() report.Checks {
	tier, evidence := j.Fuzzing.Tier()
	checks := report.Checks{report.Measure(catalog.FuzzingTier, tier, fmt.Sprintf("%s As of %s.", evidence, j.Fuzzing.AsOf)), j.credited()}
	if len(j.known) == 0 && tier == 3 {
		return append(checks, report.Measure(catalog.NobodyLooked, 1, "No advisory and no fuzzer: neither safe nor unsafe."))
	}
	return append(checks, report.Measure(catalog.NobodyLooked, 0, "It has advisories or a fuzzer."))
}

func (j *judgement) credited() report.Check {
	if len(j.known) == 0 {
		return report.Missing(catalog.CreditedCVEs, j.neverDisclosed())
	}
	window := j.Window(j.asOf)
	var credited, unread int
	for _, a := range window {
		if a.Fix.CreditsFuzzer == nil {
			unread++
		} else if *a.Fix.CreditsFuzzer {
			credited++
		}
	}
	reason := fmt.Sprintf("Of %s in the window, those whose fix commit credits a fuzzer.", prose.Count(len(window), "CVE"))
	if unread > 0 {
		reason += fmt.Sprintf(" For %d the commit is not known.", unread)
	}
	return report.Between(catalog.CreditedCVEs, credited, credited+unread, reason)
}
