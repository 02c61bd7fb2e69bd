package fuzzing

import (
	"fmt"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// Driver marks a target that comes from a scan of a source tree.
const Driver = "fuzzing"

// Judge returns the project as a report's target. The tier comes from the rule
// that judges the database's facts, applied to what the scan found.
func (p *Posture) Judge(db *upstream.DB, asOf report.Date) report.Target {
	facts := upstream.Fuzzing{AsOf: p.Commit.Date, Harnesses: len(p.Harnesses), CI: p.CI, OSSFuzz: p.OSSFuzz.Enrolled}
	if p.Syzbot.Enrolled {
		facts.Dashboard = "https://syzkaller.appspot.com/" + p.Name
	}
	t := report.Target{Name: p.Name, Driver: Driver, Engine: report.Engine{Name: p.Name}, Notes: p.Notes}
	if p.Project == nil {
		t.Checks = p.uncovered(facts)
	} else {
		t.Engine.Class = p.Project.Class
		db = db.Clone()
		project := db.Project(p.Name)
		project.Fuzzing = facts
		for i, a := range project.Advisories {
			if credited, read := p.credited[a.ID]; read {
				project.Advisories[i].Fix.CreditsFuzzer = &credited
			}
		}
		t.Checks = db.Judge(t.Engine, asOf).Family(catalog.FuzzingFamily)
	}

	t.Checks = append(t.Checks,
		report.Measure(catalog.HarnessCount, len(p.Harnesses), "Files with a harness in commit "+p.Commit.Short()+", vendored code aside."),
		report.Measure(catalog.FuzzingInCI, string(p.CI), p.ciReason()),
		p.OSSFuzz.check(catalog.OSSFuzz), p.Syzbot.check(catalog.Syzbot), p.creditsCheck())
	for _, h := range p.Harnesses {
		t.Checks = append(t.Checks, report.Measure(catalog.HarnessFamily.ID(h.File), h.What, h.Place()))
	}
	return t
}

func (p *Posture) uncovered(facts upstream.Fuzzing) report.Checks {
	tier, reason := facts.Tier()
	if !p.OSSFuzz.Checked || !p.Syzbot.Checked {
		reason += " Outside fuzzers were not all checked, and could only improve it."
	}
	return report.Checks{
		report.Measure(catalog.FuzzingTier, tier, reason),
		report.Measure(catalog.CreditedCVEs, len(p.credited), "Advisories named by a commit that credits a fuzzer."),
		report.Missing(catalog.NobodyLooked, p.Name+" is not in the advisory database."),
	}
}

func (p *Posture) ciReason() string {
	if p.CI == upstream.CINone {
		return "No CI file, nor a script that one calls, builds or runs a fuzzer."
	}
	var parts []string
	for _, e := range p.CIEvidence {
		part := fmt.Sprintf("%s: %.80s", e.Place(), e.What)
		if e.From != "" {
			part += " (from " + e.From + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}

func (e Enrolment) check(id report.ID) report.Check {
	switch {
	case !e.Checked:
		return report.Missing(id, e.Reason)
	case e.Enrolled:
		return report.Measure(id, 1, e.Reason)
	}
	return report.Measure(id, 0, e.Reason)
}

func (p *Posture) creditsCheck() report.Check {
	n, reason := len(p.Credits), "Commits of the last 24 months that credit a fuzzer."
	if n > 0 {
		reason += fmt.Sprintf(" The latest is %s: %.100s", p.Credits[0].Short(), p.Credits[0].Message)
	}
	c := report.Measure(catalog.CreditedCommits, n, reason)
	if p.shallow {
		c.Value, c.Min = nil, &n
	}
	return c
}
