package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/findings"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file writes one target's report, for a reader who has one screen.

const (
	// FirstScreen holds the answers and the worst findings.
	FirstScreen = 24
	// WholeScreen holds all.
	WholeScreen = 40
	// worstFindings is how many no lesser one may push off the first screen.
	worstFindings = 3
	// mostHoles is how many of the kernel's the details list.
	mostHoles   = 10
	answerWidth = len("caveats  ")
)

// screen is one target's report, and how much of it is shown.
type screen struct {
	r        *report.Report
	t        report.Target
	opt      Options
	findings []findings.Finding
	// These are laid out once, since a screen is written many times to see what fits.
	answers, surroundings string
	// asides are the warnings, the notes, and then what was not measured.
	asides []fact

	findingsShown, asidesShown int
}

// oneTarget writes as much as fits WholeScreen, or with Details everything.
func oneTarget(r *report.Report, t report.Target, opt Options) *Page {
	s := screen{r: r, t: t, opt: opt, findings: findings.Of(t)}
	if ran(t) {
		p := &Page{Colour: opt.Colour}
		p.questions(t, questionLines()[1:], !opt.detailed())
		around := &Page{Colour: opt.Colour}
		if !opt.detailed() {
			around.most = 1
		}
		around.surroundings(t)
		s.answers, s.surroundings = p.text.String(), around.text.String()
	}
	for _, warning := range r.Warnings {
		if ran(t) || len(s.findings) > 0 || opt.detailed() { // else there is no result to be wary of
			s.asides = append(s.asides, fact{"Warning: ", Cell{Text: warning}})
		}
	}
	warnings := len(s.asides)
	for _, note := range t.Notes {
		s.asides = append(s.asides, fact{"Note: ", Cell{Text: note}})
	}
	notes := len(s.asides)
	for _, gap := range gapSentences(t) {
		s.asides = append(s.asides, fact{"Not measured: ", Cell{Text: gap}})
	}

	if opt.detailed() {
		s.findingsShown, s.asidesShown = len(s.findings), len(s.asides)
	} else {
		s.findingsShown = min(1, len(s.findings))
		s.grow(&s.asidesShown, warnings, WholeScreen)
		s.grow(&s.findingsShown, min(worstFindings-1, len(s.findings)), WholeScreen)
		s.grow(&s.asidesShown, notes, WholeScreen)
		s.grow(&s.findingsShown, min(worstFindings, len(s.findings)), WholeScreen)
		s.grow(&s.asidesShown, min(notes+1, len(s.asides)), WholeScreen)
		_, worstEnd := s.write()
		s.grow(&s.findingsShown, len(s.findings), max(worstEnd, FirstScreen))
		s.grow(&s.asidesShown, len(s.asides), WholeScreen)
	}
	p, _ := s.write()
	return p
}

// grow raises one of the screen's counts for as long as the whole fits, and the
// worst findings end by the given line.
func (s *screen) grow(count *int, most, worstEnd int) {
	for *count < most {
		*count++
		if p, end := s.write(); p.lines() > WholeScreen || end > worstEnd {
			*count--
			return
		}
	}
}

// write returns the page, and the line on which its worst findings end.
func (s *screen) write() (p *Page, worstEnd int) {
	t, whole := s.t, s.opt.detailed()
	p = &Page{Colour: s.opt.Colour}
	limit := func(lines int) {
		if !whole {
			p.most = lines
		}
	}
	limit(2)
	p.Row([]int{Width}, Cell{title(t), Strong})
	if t.Error != "" {
		limit(map[bool]int{true: 4, false: 20}[ran(t)])
		p.Paragraph("", t.Error)
	}
	p.text.WriteString(s.answers)

	limit(3)
	worstEnd = p.findingsByKind(s.findings[:s.findingsShown], 1)
	if rest := s.findings[s.findingsShown:]; len(rest) > 0 {
		var briefs []string
		for _, f := range rest {
			if slices.ContainsFunc(s.findings[:s.findingsShown], func(shown findings.Finding) bool { return shown.Brief == f.Brief }) {
				f.Brief += " in other ways"
			}
			briefs = append(briefs, f.Brief)
		}
		const label, slack = "Also: ", 16 // for the words that wrap
		p.Paragraph(label, fitted(prose.Distinct(briefs), "; ", 2*(Width-len(label))-slack)+".")
	}

	if ran(t) {
		p.Blank()
		p.text.WriteString(s.surroundings)
	}
	if whole && ran(t) {
		p.Heading("The six axes")
		p.facts(t, axisLines())
		p.processes([]report.Target{t})
		p.kernelHoles(t)
		p.inventory(t)
	}
	if s.opt.Verbose {
		p.threads(t)
		p.Checks(t)
	}

	limit(3)
	p.Blank()
	for _, aside := range s.asides[:s.asidesShown] {
		p.Paragraph(aside.label, aside.Text)
	}
	limit(2)
	s.footer(p)
	return p, worstEnd
}

func (s *screen) footer(p *Page) {
	p.Paragraph("", provenance(s.r))
	if s.t.Settings == report.SettingsOurs && ran(s.t) {
		p.Paragraph("", forYours)
	}
	if !ran(s.t) && s.asidesShown == len(s.asides) {
		return
	}
	more := "the reasons and the six axes"
	if hidden := len(s.asides) - s.asidesShown; hidden > 0 {
		more = prose.Count(hidden, "more note") + " and the six axes"
	}
	if s.opt.detailed() {
		p.Paragraph("", unknownLegend)
	} else {
		p.Paragraph("", unknownLegend+" --details: "+more+".")
	}
	p.Paragraph("", notChecked(s.r))
}

// ran reports whether anything was seen of a target's sandbox.
func ran(t report.Target) bool {
	return t.Error == "" || t.Checks.Get(catalog.EngineKernel).Result != report.Unmeasured
}

// title says what was measured, and whose kernel runs its code.
func title(t report.Target) string {
	name := t.Name
	if label := EngineLabel(t); label != "" {
		name += " (" + label + ")"
	}
	whose := map[report.Settings]string{
		report.SettingsOurs: ", with our settings", report.SettingsOperator: ", with your settings", report.SettingsDefaults: ", with its defaults",
	}[t.Settings]
	switch kernel := kernelCell(t); {
	case !ran(t):
		return name + " gave no result"
	case t.Error != "":
		return name + " gave only part of a result"
	case catalog.NoSandbox(t.Checks):
		return name + " is " + kernel.Text
	case kernel.Tone == Unknown:
		return name + " runs code on a kernel that was not identified" + whose
	case kernel.Tone == Neutral:
		return name + " runs code on a " + kernel.Text + whose
	default:
		return name + " runs code on " + kernel.Text + whose
	}
}

// questions gives each answer and why: in brief on one line, or else in full.
func (p *Page) questions(t report.Target, lines []Line, brief bool) {
	defer func(most int) { p.most = most }(p.most)
	for _, line := range lines {
		c := t.Checks.Get(line.Check)
		why := cellReason(c)
		if brief {
			why, p.most = gist(t, line.Check), 1
		}
		p.Row([]int{labelWidth, answerWidth, Width - labelWidth - answerWidth}, Cell{Text: line.Label}, answer(c), Cell{Text: why})
	}
}

// surroundings says what a sandbox is given, and what holds it in.
func (p *Page) surroundings(t report.Target) {
	for _, f := range given(t, Width-labelWidth) {
		p.Row(factWidths, Cell{Text: f.label}, f.Cell)
	}
	p.facts(t, guardLines)
}

var factWidths = []int{labelWidth, Width - labelWidth}

func (p *Page) facts(t report.Target, lines []Line) {
	for _, line := range lines {
		p.Row(factWidths, Cell{Text: line.Label}, line.Cell(t))
	}
}

// findingGroup holds the findings that one kind of change fixes.
type findingGroup struct {
	Title    string
	Findings []findings.Finding
}

// byKind keeps what settings can fix apart from what takes an upgrade. The group
// with the worst finding comes first.
func byKind(list []findings.Finding) (groups []findingGroup) {
	for _, f := range list {
		title := "What settings can fix"
		if f.Upgrade {
			title = "What takes an upgrade"
		}
		i := slices.IndexFunc(groups, func(g findingGroup) bool { return g.Title == title })
		if i < 0 {
			i, groups = len(groups), append(groups, findingGroup{Title: title})
		}
		groups[i].Findings = append(groups[i].Findings, f)
	}
	return groups
}

// findingsByKind writes findings of some of total targets, and returns the line
// on which the worst of them end.
func (p *Page) findingsByKind(list []findings.Finding, total int) (worstEnd int) {
	n := 0
	for i, group := range byKind(list) {
		if i == 0 || p.most == 0 {
			p.Blank()
		}
		p.Row([]int{Width}, Cell{group.Title, Strong})
		for _, f := range group.Findings {
			n++
			label := fmt.Sprintf("%d. ", n)
			p.Paragraph(label, about(f.Targets, total)+f.Text)
			if f.Remedy != "" {
				p.Paragraph(strings.Repeat(" ", len(label))+"Fix: ", f.Remedy)
			}
			if slices.ContainsFunc(list[:min(worstFindings, len(list))], func(worst findings.Finding) bool { return worst.Check == f.Check }) {
				worstEnd = p.lines()
			}
		}
	}
	return worstEnd
}
