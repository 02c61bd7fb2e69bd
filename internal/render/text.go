package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/findings"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// topFindings is how many findings are "the few that matter most".
const topFindings = 5

// Text writes the report for a terminal: the matrix, what to do, the six axes,
// the reason for each answer, and what was not checked.
func Text(w io.Writer, r *report.Report, opt Options) error {
	p := &Page{Colour: opt.Colour}
	p.Header(r)
	p.Blank()
	p.grid(r.Targets, questionLines())
	p.findings(r, opt.Verbose)
	p.failures(r.Targets)

	measured := slices.DeleteFunc(slices.Clone(r.Targets), func(t report.Target) bool {
		return t.Error != "" && t.Checks.Get(catalog.EngineKernel).Result == report.Unmeasured
	})
	if len(measured) > 0 {
		p.Heading("The six axes")
		p.axes(measured)
		p.reasons(measured)
	}
	if len(measured) > 1 {
		p.Orderings(r.Orderings)
	}
	if opt.Verbose {
		for _, t := range r.Targets {
			p.Checks(t)
		}
	}
	p.Footer(r, measured)
	_, err := p.WriteTo(w)
	return err
}

// Header says what made the report, where, and from which data.
func (p *Page) Header(r *report.Report) {
	parts := []string{strings.TrimSpace("sandgauge " + r.Tool)}
	var hosts []report.Host
	var ours, theirs []string
	for _, t := range r.Targets {
		if t.Host != nil && !slices.Contains(hosts, *t.Host) {
			hosts = append(hosts, *t.Host)
		}
		if t.Settings == report.SettingsOurs {
			ours = append(ours, t.Name)
		} else if t.Settings != "" {
			theirs = append(theirs, t.Name)
		}
	}
	if len(hosts) == 1 {
		system := map[string]string{"linux": "Linux", "darwin": "macOS"}[hosts[0].OS]
		parts = append(parts, strings.TrimSpace(cmp.Or(system, hosts[0].OS)+" "+hosts[0].Kernel),
			map[bool]string{true: "as root", false: "not root"}[hosts[0].Root])
	} else if len(hosts) > 1 {
		parts = append(parts, "measured on different hosts or as different users")
	}
	if r.Database != nil {
		parts = append(parts, "advisories of "+r.Database.Date.String())
	}
	p.Paragraph("", strings.Join(parts, " | "))
	switch {
	case len(ours) > 0 && len(theirs) == 0:
		p.Paragraph("", "Our settings for each engine. For yours: sandgauge audit -- LAUNCH LINE")
	case len(ours) > 0 && !slices.ContainsFunc(r.Targets, func(t report.Target) bool { return t.Settings == report.SettingsOperator }):
		p.Paragraph("", "The defaults of "+nameList(theirs)+", and our settings for the rest.")
		p.Paragraph("", "For yours: sandgauge audit -- LAUNCH LINE")
	case len(ours) > 0:
		p.Paragraph("", "Our settings for "+nameList(ours)+"; not ours for the rest.")
	case len(theirs) > 0 && !slices.ContainsFunc(r.Targets, func(t report.Target) bool { return t.Settings == report.SettingsDefaults }):
		p.Paragraph("", "Your settings.")
	case len(theirs) > 0:
		p.Paragraph("", "The engine's defaults, where you gave no settings.")
	}
	for _, warning := range r.Warnings {
		p.Paragraph("Warning: ", warning)
	}
}

func nameList(names []string) string { return prose.Some(names, 8) }

func (p *Page) findings(r *report.Report, all bool) {
	list := findings.OfReport(r)
	if len(list) == 0 {
		return
	}
	p.Heading("What matters most")
	for i, f := range list {
		if i == topFindings && !all && len(list) > topFindings+1 {
			p.Paragraph("   ", fmt.Sprintf("--verbose shows %d more.", len(list)-i))
			break
		}
		label := fmt.Sprintf("%d. ", i+1)
		p.Paragraph(label, about(f.Targets, len(r.Targets))+f.Text)
		if f.Remedy != "" {
			p.Paragraph(strings.Repeat(" ", len(label))+"Next: ", f.Remedy)
		}
	}
}

// about names the targets that a sentence is about, unless there is only one.
func about(names []string, total int) string {
	if total == 1 {
		return ""
	}
	return nameList(names) + ": "
}

// grouped gathers, in order, the targets that each sentence is said of.
type grouped struct {
	sentences []string
	targets   map[string][]string
}

func (g *grouped) add(target, sentence string) {
	if g.targets == nil {
		g.targets = map[string][]string{}
	}
	if g.targets[sentence] == nil {
		g.sentences = append(g.sentences, sentence)
	}
	g.targets[sentence] = append(g.targets[sentence], target)
}

func (p *Page) list(g grouped, total int) {
	for _, s := range g.sentences {
		p.Paragraph("- ", about(g.targets[s], total)+s)
	}
}

func (p *Page) failures(targets []report.Target) {
	var g grouped
	for _, t := range targets {
		if t.Error != "" {
			g.add(t.Name, t.Error)
		}
	}
	if len(g.sentences) > 0 {
		p.Heading("No result")
		p.list(g, len(targets))
	}
}

// reasons gives the sentence that decided each cell of the matrix.
func (p *Page) reasons(targets []report.Target) {
	for _, line := range questionLines()[1:] {
		var g grouped
		for _, t := range targets {
			c := t.Checks.Get(line.Check)
			reason := c.Reason
			if c.Best != "" {
				reason += fmt.Sprintf(" (Range: %s to %s.)", answers[c.Best].Text, answers[c.Worst].Text)
			}
			g.add(t.Name, reason)
		}
		p.Heading(line.Label + "?")
		p.list(g, len(targets))
	}
}

// Orderings writes each axis's order on a line of its own.
func (p *Page) Orderings(orderings []report.Ordering) {
	p.Heading("Order on each axis, best first. There is no total.")
	for _, o := range orderings {
		var places []string
		for _, names := range o.Places {
			places = append(places, strings.Join(names, " = "))
		}
		order := strings.Join(places, " > ")
		if len(o.Unmeasured) > 0 {
			order = strings.TrimSpace(order + " (unmeasured: " + nameList(o.Unmeasured) + ")")
		}
		label := o.Axis + " " + o.Title
		if o.Kernel != "" {
			label = fmt.Sprintf("%s Surface, %s kernel", o.Axis, o.Kernel)
		} else if o.Axis == "1.1" && len(places) == 0 {
			continue // targets that never ran
		}
		p.Row([]int{31, Width - 31}, Cell{Text: label}, Cell{Text: order})
	}
}

// Checks lists every check of a target, and its processes.
func (p *Page) Checks(t report.Target) {
	p.Heading("All checks of " + t.Name)
	if len(t.Launch) > 0 {
		p.Paragraph("Launched by: ", strings.Join(t.Launch, " "))
	}
	for _, process := range t.Processes {
		p.Paragraph("Process: ", fmt.Sprintf("%s (%s), %d of %d threads filtered", process.Name, process.Role, process.Filtered, process.Threads))
	}
	for _, c := range t.Checks {
		result := string(c.Result)
		if c.Result == report.Measured {
			result = cmp.Or(c.Text(), Amount(c))
		} else if c.Value != nil {
			result += fmt.Sprintf(": %v", c.Value)
		}
		reason := c.Reason
		if c.Result == report.Leak {
			reason += " Cause: " + strings.ReplaceAll(c.Cause, "-", " ") + "."
		}
		if a := c.Advisory; a != nil {
			reason = fmt.Sprintf("%s (%s). %s", strings.TrimSpace(a.Extent+" "+a.Class), cmp.Or(a.ClassSource, "no class"), reason)
		}
		p.Row([]int{38, Width - 38}, Cell{Text: string(c.ID)}, Cell{result, ToneOf(c)})
		if reason != "" {
			p.Paragraph("    ", reason)
		}
	}
}

// Footer ends a report with its notes, and with what it does not cover.
func (p *Page) Footer(r *report.Report, measured []report.Target) {
	var notes, gaps grouped
	for _, t := range r.Targets {
		for _, note := range t.Notes {
			notes.add(t.Name, note)
		}
	}
	for _, t := range measured {
		for _, gap := range findings.Gaps(t) {
			gaps.add(t.Name, nameList(gap.Checks)+". "+gap.Reason)
		}
	}
	if len(notes.sentences) > 0 {
		p.Heading("Notes")
		p.list(notes, len(r.Targets))
	}
	if len(gaps.sentences) > 0 {
		p.Heading("Not measured")
		p.list(gaps, len(r.Targets))
	}
	p.Blank()
	p.Paragraph("", "? means not measured, never safe.")
	if len(r.NotChecked) > 0 {
		p.Paragraph("Not checked: ", strings.Join(r.NotChecked, ", ")+".")
	}
}
