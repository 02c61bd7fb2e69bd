package render

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`

	byName map[string]*junitSuite
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`

	uses map[string]int
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// add appends a case to a target's suite. Waived stands for any that is skipped.
func (all *junitSuites) add(target, name string, status report.Status, text string) {
	target, name, text = Plain(cmp.Or(target, "sandgauge")), Plain(name), Plain(text)
	suite := all.byName[target]
	if suite == nil {
		suite = &junitSuite{Name: target, uses: map[string]int{}}
		all.byName[target], all.Suites = suite, append(all.Suites, suite)
	}
	// GitLab keeps only one case of each name.
	if suite.uses[name]++; suite.uses[name] > 1 {
		name = fmt.Sprintf("%s #%d", name, suite.uses[name])
	}
	c, outcome := junitCase{Name: name, Class: target}, &junitOutcome{text, text}
	for _, counts := range []*junitCounts{&all.junitCounts, &suite.junitCounts} {
		switch counts.Tests++; status {
		case report.Passed:
			c.Output = text
		case report.Failed:
			c.Failure = outcome
			counts.Failures++
		case report.Waived:
			c.Skipped = outcome
			counts.Skipped++
		default:
			c.Error = outcome
			counts.Errors++
		}
	}
	suite.Cases = append(suite.Cases, c)
}

// JUnit writes a suite for each target. With a gate, a case is a requirement,
// and missing evidence is an error. Without one, a case is a check, and an
// unmeasured one is skipped.
func JUnit(w io.Writer, r *report.Report, _ Options) error {
	all := &junitSuites{Name: "sandgauge", byName: map[string]*junitSuite{}}
	if r.Gate != nil {
		all.gate(r)
	} else {
		all.checks(r.Targets)
	}
	data, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, data)
	return err
}

func (all *junitSuites) checks(targets []report.Target) {
	for _, t := range targets {
		if t.Error != "" || len(t.Checks) == 0 {
			all.add(t.Name, string(report.GateTarget), report.Unproven, join("It gave no result.", t.Error))
		}
		for _, c := range t.Checks {
			status := report.Passed
			if catalog.SeverityOf(c) == catalog.NotKnown || c.Result == report.Skipped {
				status = report.Waived
			} else if catalog.FallsShort(c) {
				status = report.Failed
			}
			all.add(t.Name, string(c.ID), status, checkSentence(t, c))
		}
	}
}

func (all *junitSuites) gate(r *report.Report) {
	for _, q := range r.Gate.Requirements {
		all.add(q.Target, fmt.Sprintf("%s (%s)", q.Check, q.Origin), q.Status, Sentence(r.Gate, q))
	}
	if len(r.Gate.Requirements) == 0 {
		all.add("", string(report.GateTarget), report.Unproven, Against(r))
	}
	for _, warning := range r.Gate.Warnings {
		all.add("", "warning", report.Waived, warning)
	}
	if r.Diff == nil {
		return
	}
	for _, c := range r.Diff.Changes {
		if !c.Regression {
			all.add(c.Target, fmt.Sprintf("%s (%s)", c.Check, c.Kind), report.Passed, ChangeSentence(c))
		}
	}
	for _, cause := range Causes(r) {
		all.add("", CausesTitle(r.Diff), report.Passed, cause)
	}
}
