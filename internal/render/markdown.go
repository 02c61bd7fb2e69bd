package render

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/findings"
)

// mostRows keeps a table of changes or failures fit for a comment on a pull
// request, which GitHub cuts at 65,536 characters.
const mostRows = 40

// joiner is an invisible word joiner. It keeps GitHub from making a link, a
// mention or a reference of text, which a backslash does not.
const joiner = "&#8288;"

// md makes untrusted text stay text in GitHub's Markdown, in a table too.
func md(s string) string {
	text := []rune(strings.TrimSpace(Plain(s)))
	word := func(i int) bool {
		return i >= 0 && i < len(text) && (unicode.IsLetter(text[i]) || unicode.IsDigit(text[i]))
	}
	digits := true // only digits so far, as before the dot of a numbered list
	var b strings.Builder
	for i, r := range text {
		open := i+1 < len(text) && text[i+1] != ' '
		switch {
		case strings.ContainsRune("\\`*[]<>|&~#$", r), r == '_' && (!word(i-1) || !word(i+1)),
			i == 0 && strings.ContainsRune("-+=", r), i > 0 && digits && !open && (r == '.' || r == ')'):
			b.WriteByte('\\')
		case r == '.' && i >= 3 && strings.EqualFold(string(text[i-3:i]), "www"):
			b.WriteString(joiner)
		}
		b.WriteRune(r)
		if open && (r == '@' || r == '#' || r == ':' && text[i+1] == '/') {
			b.WriteString(joiner)
		}
		digits = digits && unicode.IsDigit(r)
	}
	return b.String()
}

func mdCell(c Cell) string {
	if text := md(c.Text); text != "" && (c.Tone == Bad || c.Tone == Strong) {
		return "**" + text + "**"
	}
	return md(c.Text)
}

type markdown struct {
	strings.Builder
	verbose bool
}

func (m *markdown) heading(title string)  { fmt.Fprintf(m, "\n### %s\n", md(title)) }
func (m *markdown) paragraph(text string) { fmt.Fprintf(m, "\n%s\n", md(text)) }

func (m *markdown) list(items []string) {
	m.WriteByte('\n')
	for _, item := range items {
		fmt.Fprintf(m, "- %s\n", md(item))
	}
}

func (m *markdown) table(head []string, rows [][]Cell) {
	fmt.Fprintf(m, "\n| %s |\n|%s\n", strings.Join(head, " | "), strings.Repeat(" --- |", len(head)))
	for _, row := range rows {
		for _, c := range row {
			m.WriteString("| " + mdCell(c) + " ")
		}
		m.WriteString("|\n")
	}
}

// shortTable is a table whose worst rows come first, cut at mostRows.
func (m *markdown) shortTable(head []string, rows [][]Cell) {
	if len(rows) <= mostRows || m.verbose {
		m.table(head, rows)
		return
	}
	m.table(head, rows[:mostRows])
	m.paragraph(fmt.Sprintf("And %d more, which --details shows.", len(rows)-mostRows))
}

func (m *markdown) folded(title string, body func()) {
	fmt.Fprintf(m, "\n<details><summary>%s</summary>\n", title)
	body()
	m.WriteString("\n</details>\n")
}

// preamble says what made the report, where and when, and whose settings it
// measured.
func preamble(r *report.Report) string {
	parts := []string{join("sandgauge", r.Tool), "as of " + r.AsOf.String()}
	if r.Database != nil {
		parts = append(parts, "advisories of "+r.Database.Date.String())
	}
	var hosts, settings grouped
	for _, t := range r.Targets {
		if h := t.Host; h != nil {
			hosts.add(t.Name, join(h.OS+"/"+h.Arch, h.Kernel, map[bool]string{true: "as root", false: "not root"}[h.Root]))
		}
		if whose := whoseSettings[t.Settings]; whose != "" {
			settings.add(t.Name, whose)
		}
	}
	if len(hosts.sentences) > 1 {
		hosts.sentences = []string{"measured on different hosts or as different users"}
	}
	text := strings.Join(append(parts, hosts.sentences...), " | ") + "."
	for _, whose := range settings.sentences {
		if len(settings.targets[whose]) < len(r.Targets) {
			whose += " for " + nameList(settings.targets[whose])
		}
		text += " " + whose + "."
	}
	return text
}

var whoseSettings = map[report.Settings]string{
	report.SettingsOurs: "Measured with sandgauge's own settings", report.SettingsOperator: "Measured with your settings",
	report.SettingsDefaults: "Measured with the engine's defaults",
}

// Markdown writes the report for a pull request or a job summary: the verdict
// if there is one, the matrix, and the rest folded away.
func Markdown(w io.Writer, r *report.Report, opt Options) error {
	m := &markdown{verbose: opt.detailed()}
	if r.Gate == nil {
		m.WriteString("## sandgauge\n")
	} else {
		fmt.Fprintf(m, "## sandgauge: %s\n", Verdict(r.Gate).Text)
		m.gate(r)
		m.heading("The answers")
	}
	m.answers(r.Targets)
	for _, warning := range r.Warnings {
		m.paragraph("Warning: " + warning)
	}

	list, rest := foremost(findings.OfReport(r), opt.detailed())
	for _, group := range byKind(list) {
		var items []string
		for _, f := range group.Findings {
			items = append(items, join(about(f.Targets, len(r.Targets))+f.Text, fixStep(f.Remedy)))
		}
		m.heading(group.Title)
		m.list(items)
	}
	if len(rest) > 0 {
		m.paragraph(fmt.Sprintf("And %d more, which --details shows.", len(rest)))
	}
	m.heading("What crosses the boundary")
	m.lines(r.Targets, slices.Concat(crossingLines(), guardLines))
	m.sentences("No result", r.Targets, func(t report.Target) []string { return []string{t.Error} })
	m.sentences("Notes", r.Targets, func(t report.Target) []string { return t.Notes })

	if slices.ContainsFunc(r.Targets, func(t report.Target) bool { return ran(t) && len(gapSentences(t)) > 0 }) {
		m.folded("What was not measured, and why", func() {
			m.sentences("Not measured", slices.DeleteFunc(slices.Clone(r.Targets), func(t report.Target) bool { return !ran(t) }), gapSentences)
		})
	}
	m.inventory(r.Targets)
	m.kernelHoles(r.Targets)
	m.folded("The six axes", func() { m.lines(r.Targets, axisLines()) })
	m.folded("What falls short, by check", func() { m.lines(r.Targets, familyLines()) })
	m.folded("The reason for each answer", func() {
		for _, line := range questionLines()[1:] {
			m.sentences(line.Label+"?", r.Targets, func(t report.Target) []string { return []string{cellReason(t.Checks.Get(line.Check))} })
		}
	})
	if opt.Verbose {
		m.folded("Every check", func() { m.checks(r.Targets) })
	}
	m.paragraph(join(unknownLegend, "There is no total.", notChecked(r)))
	m.paragraph(preamble(r))
	_, err := io.WriteString(w, m.String())
	return err
}

func fixStep(remedy string) string {
	if remedy == "" {
		return ""
	}
	return "Fix: " + remedy
}

// answers gives one target's questions a row each, and several targets a row each.
func (m *markdown) answers(targets []report.Target) {
	if len(targets) != 1 {
		m.lines(targets, slices.Concat([]Line{kernelLine}, matrixLines()))
		m.lines(targets, containmentLines())
		m.heading("How they differ on escape")
		m.lines(targets, escapeLines)
		return
	}
	t := targets[0]
	var rows [][]Cell
	for _, line := range questionLines()[1:] {
		rows = append(rows, []Cell{{Text: line.Label}, answer(t.Checks.Get(line.Check)), {Text: gist(t, line.Check)}})
	}
	m.paragraph(title(t) + ".")
	m.table([]string{"Question", "Answer", "Because"}, rows)
}

func (m *markdown) lines(targets []report.Target, lines []Line) {
	head := []string{"Target"}
	for _, line := range lines {
		head = append(head, line.Label)
	}
	var rows [][]Cell
	for _, t := range targets {
		row := []Cell{{Text: join(t.Name, EngineLabel(t))}}
		for _, line := range lines {
			row = append(row, line.Cell(t))
		}
		rows = append(rows, row)
	}
	m.table(head, rows)
}

func (m *markdown) sentences(title string, targets []report.Target, of func(report.Target) []string) {
	var g grouped
	for _, t := range targets {
		for _, s := range of(t) {
			if s != "" {
				g.add(t.Name, s)
			}
		}
	}
	items := slices.Clone(g.sentences)
	for i, s := range items {
		items[i] = about(g.targets[s], len(targets)) + s
	}
	if len(items) > 0 {
		m.heading(title)
		m.list(items)
	}
}

func (m *markdown) inventory(targets []report.Target) {
	var rows [][]Cell
	for _, t := range targets {
		for _, row := range inventoryRows(t) {
			rows = append(rows, append([]Cell{{Text: t.Name}}, row...))
		}
	}
	if len(rows) > 0 {
		m.folded("All that is given, and what was found in it", func() { m.shortTable([]string{"Target", "Kind", "Access", "Name", "Found by"}, rows) })
	}
}

func (m *markdown) kernelHoles(targets []report.Target) {
	lists := holeLists(targets, mostHoles)
	if len(lists) == 0 {
		return
	}
	m.folded("Known holes of the host's kernel", func() {
		for _, list := range lists {
			m.heading(list.Title)
			if len(list.Rows) > 0 {
				m.table([]string{"In reach", "In the wild", "What it is"}, list.Rows)
			}
			m.list(list.Remarks)
			m.paragraph(list.Source)
		}
	})
}

func (m *markdown) checks(targets []report.Target) {
	for _, t := range targets {
		var rows [][]Cell
		for _, c := range t.Checks {
			rows = append(rows, []Cell{{Text: string(c.ID)}, {c.Describe(), ToneOf(c)}, {Text: c.Reason}})
		}
		m.heading(t.Name)
		m.table([]string{"Check", "Result", "Reason"}, rows)
	}
}

func (m *markdown) gate(r *report.Report) {
	m.paragraph(Against(r))
	var rows [][]Cell
	for _, q := range Unmet(r.Gate) {
		rows = append(rows, []Cell{
			StatusCell(q.Status), {Text: join(q.Target, string(q.Check))}, {Text: join(q.Found+".", q.Reason)},
			{Text: fmt.Sprintf("%s (%s)", q.Required, Rule(r.Gate, q))}, {Text: Next(q)},
		})
	}
	if len(rows) > 0 {
		m.shortTable([]string{"Status", "Check", "Found", "Required", "What to do"}, rows)
	}
	for _, warning := range r.Gate.Warnings {
		m.paragraph("Warning: " + warning)
	}
	if r.Diff == nil {
		return
	}

	m.heading("Changes since the baseline")
	rows = nil
	for _, c := range r.Diff.Changes {
		rows = append(rows, []Cell{KindCell(c), {Text: c.Target}, {Text: string(c.Check)}, {Text: c.Old}, {Text: c.New}})
	}
	if len(rows) == 0 {
		m.paragraph("No change.")
	} else {
		m.shortTable([]string{"Change", "Target", "Check", "Before", "Now"}, rows)
	}
	if causes := Causes(r); len(causes) > 0 {
		m.paragraph(CausesTitle(r.Diff) + ":")
		m.list(causes)
	}
}
