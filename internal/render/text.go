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

const (
	unknownLegend = "? is not measured, never safe."
	forYours      = "To audit your own settings: sandgauge audit -- LAUNCH LINE"
)

// Text writes the report for a terminal. One target gets one screen. Several get
// the answers, what to do, the six axes, and what was not checked.
func Text(w io.Writer, r *report.Report, opt Options) error {
	if len(r.Targets) == 1 {
		_, err := oneTarget(r, r.Targets[0], opt).WriteTo(w)
		return err
	}
	p := &Page{Colour: opt.Colour}
	p.Header(r)
	p.Blank()
	p.answers(r.Targets)
	measured := slices.DeleteFunc(slices.Clone(r.Targets), func(t report.Target) bool { return !ran(t) })
	p.differences(measured)
	p.findings(r, opt.detailed())
	p.failures(r.Targets)
	p.comparison(measured, opt)
	if len(measured) > 1 {
		p.Orderings(r.Orderings, measured)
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

// differences says why each of several targets has its answer on escape, which
// is often the same for all.
func (p *Page) differences(targets []report.Target) {
	if len(targets) > 1 {
		p.Heading("How they differ on escape")
		p.rows(targets, nameWidth(targets), escapeLines)
	}
}

// comparison writes what each target is given, and the six axes.
func (p *Page) comparison(targets []report.Target, opt Options) {
	if len(targets) == 0 {
		return
	}
	var g grouped
	for _, t := range targets {
		g.add(t.Name, givenSentence(t))
	}
	p.Heading("What crosses the boundary")
	p.list(g, len(targets))
	p.axes(targets)
	if !opt.detailed() {
		return
	}
	p.Heading("What falls short, by check")
	p.tables(targets, familyLines(), guardLines)
	p.reasons(targets, questionLines()[1:])
	for _, t := range targets {
		p.inventory(t)
	}
	p.kernelHoles(targets...)
}

// provenance says what made the report, where, and from which data.
func provenance(r *report.Report) string {
	parts := []string{strings.TrimSpace("sandgauge " + r.Tool)}
	var hosts []report.Host
	for _, t := range r.Targets {
		if t.Host != nil && !slices.Contains(hosts, *t.Host) {
			hosts = append(hosts, *t.Host)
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
	return strings.Join(parts, " | ")
}

// Header says where the report comes from, and whose settings it measured.
func (p *Page) Header(r *report.Report) {
	p.Paragraph("", provenance(r))
	var ours, theirs []string
	for _, t := range r.Targets {
		if t.Settings == report.SettingsOurs {
			ours = append(ours, t.Name)
		} else if t.Settings != "" {
			theirs = append(theirs, t.Name)
		}
	}
	switch {
	case len(ours) > 0 && len(theirs) == 0:
		p.Paragraph("", "Our settings for each engine. For yours: sandgauge audit -- LAUNCH LINE")
	case len(ours) > 0 && !slices.ContainsFunc(r.Targets, func(t report.Target) bool { return t.Settings == report.SettingsOperator }):
		p.Paragraph("", "The defaults of "+nameList(theirs)+", and our settings for the rest.")
		p.Paragraph("", forYours)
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
	list, rest := foremost(findings.OfReport(r), all)
	p.findingsByKind(list, len(r.Targets))
	if len(rest) > 0 {
		p.Paragraph("", fmt.Sprintf("--details shows %d more.", len(rest)))
	}
}

// foremost parts the findings that matter most from the rest.
func foremost(list []findings.Finding, all bool) (first, rest []findings.Finding) {
	if all || len(list) <= topFindings+1 {
		return list, nil
	}
	return list[:topFindings], list[topFindings:]
}

// about names the targets that a sentence is about, unless there is only one.
func about(names []string, total int) string {
	switch {
	case total == 1:
		return ""
	case total > 2 && len(names) == total:
		return "All: "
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
		p.failuresTold = true
		p.Heading("No result")
		p.list(g, len(targets))
	}
}

// reasons gives the sentence that decided each answer.
func (p *Page) reasons(targets []report.Target, questions []Line) {
	for _, line := range questions {
		var g grouped
		for _, t := range targets {
			g.add(t.Name, cellReason(t.Checks.Get(line.Check)))
		}
		p.Heading(line.Label + "?")
		p.list(g, len(targets))
	}
}

// Orderings writes each axis's order on a line of its own.
func (p *Page) Orderings(orderings []report.Ordering, targets []report.Target) {
	p.Heading("Order on each axis, best first. There is no total.")
	for _, o := range orderings {
		order := strings.Join(places(o, targets), " > ")
		if isHistory(o) && len(o.Places) > 1 {
			order += ", by " + o.Measure
		}
		unmeasured := slices.DeleteFunc(slices.Clone(o.Unmeasured), func(name string) bool { // a failure was told of
			return p.failuresTold && !slices.ContainsFunc(targets, func(t report.Target) bool { return t.Name == name })
		})
		if len(unmeasured) > 0 {
			order = strings.TrimSpace(order + " (not measured: " + nameList(unmeasured) + ")")
		}
		label := o.Axis + " " + o.Title
		if o.Kernel != "" {
			label = fmt.Sprintf("%s Surface, %s kernel", o.Axis, o.Kernel)
		} else if o.Axis == "1.1" && len(o.Places) == 0 {
			continue // targets that never ran
		}
		p.Row([]int{31, Width - 31}, Cell{Text: label}, Cell{Text: order})
	}
}

func isHistory(o report.Ordering) bool { return o.Axis == catalog.Describe(catalog.CVECount).Axis }

// places names the targets at each place. The history of CVEs has two measures,
// so its places say both.
func places(o report.Ordering, targets []report.Target) (list []string) {
	for _, names := range o.Places {
		place := strings.Join(names, " = ")
		i := slices.IndexFunc(targets, func(t report.Target) bool { return slices.Contains(names, t.Name) })
		if i >= 0 && isHistory(o) {
			checks := targets[i].Checks
			place += fmt.Sprintf(" (%s in %s)", prose.Count(Amount(checks.Get(catalog.EscapeCount)), "escape"), prose.Count(Amount(checks.Get(catalog.CVECount)), "CVE"))
		}
		list = append(list, place)
	}
	return list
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
		for _, gap := range gapSentences(t) {
			gaps.add(t.Name, gap)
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
	p.Paragraph("", unknownLegend)
	if len(r.NotChecked) > 0 {
		p.Paragraph("", notChecked(r))
	}
}

// gapSentences says what was not observed of a target, and how to get it.
func gapSentences(t report.Target) (sentences []string) {
	for _, gap := range findings.Gaps(t) {
		sentences = append(sentences, prose.Some(gap.Checks, 2)+". "+gap.Reason)
	}
	return sentences
}

func notChecked(r *report.Report) string {
	if len(r.NotChecked) == 0 {
		return ""
	}
	return "Not checked: " + strings.Join(r.NotChecked, ", ") + "."
}
