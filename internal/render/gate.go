package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file puts a gate's verdict and a diff into words, for any format.

// Verdict says in a word or two how the gate ended.
func Verdict(g *report.Gate) Cell {
	switch g.Status {
	case report.Passed:
		return Cell{"Gate passed", Good}
	case report.Failed:
		return Cell{"Gate FAILED", Bad}
	}
	return Cell{"Gate NOT PASSED, evidence is missing", Unknown}
}

// Headline gives the verdict on one line, with the checks that decided it.
func Headline(r *report.Report) string {
	var ids []string
	seen := map[string]bool{}
	for _, q := range r.Gate.With(r.Gate.Status) {
		if !seen[string(q.Check)] && q.Status != report.Passed {
			seen[string(q.Check)], ids = true, append(ids, string(q.Check))
		}
	}
	if len(ids) == 0 {
		return Verdict(r.Gate).Text + "."
	}
	return Verdict(r.Gate).Text + ": " + nameList(ids) + "."
}

// Against says what the report was held to.
func Against(r *report.Report) string {
	var parts []string
	if r.Gate.Policy != "" {
		parts = append(parts, "the policy "+r.Gate.Policy)
	}
	if d := r.Diff; d != nil {
		parts = append(parts, fmt.Sprintf("the baseline %s of %s", r.Gate.Baseline, d.Since))
	}
	text := "Held to " + strings.Join(parts, " and ") + "."
	if d := r.Diff; d != nil && d.Scope != report.ScopeAll {
		text += fmt.Sprintf(" Scope: %s.", d.Scope)
		if d.OutOfScope > 0 {
			text += fmt.Sprintf(" %s outside it.", prose.Count(strconv.Itoa(d.OutOfScope), "regression"))
		}
	}
	if len(r.Gate.Requirements) == 0 {
		text += " No rule applies to any target, so nothing was checked."
	}
	return text
}

// StatusCell names the outcome of a requirement.
func StatusCell(s report.Status) Cell {
	return cmp.Or(map[report.Status]Cell{
		report.Passed: {"passed", Good}, report.Failed: {"FAILED", Bad}, report.Waived: {"waived", Caveat},
	}[s], Cell{"NOT MEASURED", Unknown})
}

// KindCell names the way in which a check moved.
func KindCell(c report.Change) Cell {
	switch {
	case c.Kind == report.Worse:
		return Cell{"WORSE", Bad}
	case c.Kind == report.Lost:
		return Cell{"NO LONGER MEASURED", Unknown}
	case c.Regression:
		return Cell{"NEW AND BAD", Bad}
	case c.Kind == report.Better:
		return Cell{"better", Good}
	}
	return Cell{Text: string(c.Kind)}
}

// Unmet returns the requirements that were not simply passed, worst first.
func Unmet(g *report.Gate) []report.Requirement {
	return g.With(report.Failed, report.Unproven, report.Waived)
}

// Rule names what made a requirement: a line of the policy, or the baseline.
func Rule(g *report.Gate, q report.Requirement) string {
	switch {
	case q.Origin == report.FromBaseline:
		return "baseline"
	case q.Line == 0:
		return g.Policy
	}
	return fmt.Sprintf("%s:%d", g.Policy, q.Line)
}

// Next says what to do about a requirement, or why nothing need be done yet.
func Next(q report.Requirement) string {
	if q.Waiver != nil {
		return fmt.Sprintf("Waived until %s: %s", q.Waiver.Expires, q.Waiver.Reason)
	}
	return q.Remedy
}

// Sentence says all of a requirement: what was found, what was required, and
// what to do.
func Sentence(g *report.Gate, q report.Requirement) string {
	return Plain(join(fmt.Sprintf("%s: found %s; required %s (%s).", join(q.Target, string(q.Check)), q.Found, q.Required, Rule(g, q)), q.Reason, Next(q)))
}

// ChangeSentence says which way a check moved.
func ChangeSentence(c report.Change) string {
	return Plain(fmt.Sprintf("%s %s: %s, %s -> %s.", c.Target, c.Check, KindCell(c).Text, c.Old, c.New))
}

// Causes says what else differs from the baseline, each thing once.
func Causes(r *report.Report) []string {
	var g grouped
	for _, c := range r.Diff.Causes {
		g.add(c.Target, fmt.Sprintf("%s %s -> %s", c.What, c.Old, c.New))
	}
	lines := slices.Clone(g.sentences)
	for i, s := range lines {
		if names := g.targets[s]; names[0] != "" && len(names) < len(r.Targets) {
			lines[i] = nameList(names) + ": " + s
		}
	}
	return lines
}

// CausesTitle heads the list of causes, which cause nothing if nothing changed.
func CausesTitle(d *report.Diff) string {
	if len(d.Changes) == 0 {
		return "Different from the baseline"
	}
	return "Likely causes"
}

func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " ")
}

// GateText writes a gate's verdict and its diff for a terminal.
func GateText(w io.Writer, r *report.Report, opt Options) error {
	p := &Page{Colour: opt.Colour}
	p.Header(r)
	p.gate(r, opt.Verbose)
	_, err := p.WriteTo(w)
	return err
}

// gatedText ends the whole report with the verdict, where a log shows it.
func gatedText(w io.Writer, r *report.Report, opt Options) error {
	if err := Text(w, r, opt); err != nil || r.Gate == nil {
		return err
	}
	p := &Page{Colour: opt.Colour, failuresTold: true}
	p.gate(r, opt.Verbose)
	_, err := p.WriteTo(w)
	return err
}

func (p *Page) gate(r *report.Report, verbose bool) {
	const label = 20
	widths := []int{label, Width - label}
	detail := func(text string) {
		if text != "" {
			p.Row(widths, Cell{}, Cell{Text: text})
		}
	}
	reason := func(id report.ID, text string) string {
		if id == report.GateTarget && p.failuresTold {
			return ""
		}
		return text
	}
	if d := r.Diff; d != nil {
		p.Heading("Changes since the baseline")
		if len(d.Changes) == 0 {
			p.Paragraph("", "No change.")
		}
		advised := ""
		for _, c := range d.Changes {
			p.Row(widths, KindCell(c), Cell{Text: fmt.Sprintf("%s %s: %s -> %s", c.Target, c.Check, c.Old, c.New)})
			if c.Regression {
				detail(reason(c.Check, c.Reason))
				if c.Remedy != "" && c.Remedy == advised {
					c.Remedy = "as above."
				} else {
					advised = c.Remedy
				}
				detail(nextStep(c.Remedy))
			}
		}
		if causes := Causes(r); len(causes) > 0 {
			p.Heading(CausesTitle(d))
			for _, cause := range causes {
				p.Paragraph("- ", cause)
			}
		}
	}

	list := Unmet(r.Gate)
	if verbose {
		list = append(list, r.Gate.With(report.Passed)...)
	}
	// The changes have said all there is of the baseline's failures.
	list = slices.DeleteFunc(list, func(q report.Requirement) bool { return q.Origin == report.FromBaseline && q.Status == report.Failed })
	if len(list) > 0 {
		p.Heading("Requirements")
	}
	for _, q := range list {
		p.Row(widths, StatusCell(q.Status), Cell{join(q.Target, string(q.Check)), Strong})
		detail("Found: " + join(q.Found+".", reason(q.Check, q.Reason)))
		detail(fmt.Sprintf("Required: %s (%s).", q.Required, Rule(r.Gate, q)))
		if q.Waiver != nil {
			detail(Next(q))
		} else {
			detail(nextStep(q.Remedy))
		}
	}

	p.Blank()
	for _, warning := range r.Gate.Warnings {
		p.Paragraph("Warning: ", warning)
	}
	p.Paragraph("", Against(r))
	p.Row([]int{Width}, Cell{Verdict(r.Gate).Text + ".", Verdict(r.Gate).Tone})
}

func nextStep(remedy string) string {
	if remedy == "" {
		return ""
	}
	return "Next: " + remedy
}
