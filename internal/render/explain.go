package render

//go:generate go run ./gen ../../docs/checks.md

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// gateEntries describes what a gate requires beside the checks.
var gateEntries = []catalog.Entry{
	{
		ID:     report.GateTarget,
		What:   "Whether a target that the gate needs is in the report, and gave a result.",
		Why:    "A sandbox that was not measured would otherwise pass for one with nothing wrong.",
		Limits: "Targets are matched by name.",
		Remedy: "Fix the launch, or audit the target under the name that the baseline or the policy has.",
	},
	{
		ID:     report.GateDatabaseAge,
		What:   "The days from the date of the report's advisory database to the day of the gate.",
		Why:    "An old database knows no new CVE.",
		Limits: "A fresh database still lacks what is not published.",
		Remedy: "Run sandgauge db update, and audit again.",
	},
	{
		ID:     report.GateWaiver,
		What:   "Whether a waiver in the policy has expired.",
		Why:    "A risk that was accepted for a while should be looked at again.",
		Limits: "A waiver holds to the end of its last day, in UTC.",
		Remedy: "Fix what it covered and remove it, or give it a new date.",
	},
}

// Entries returns all that explain knows: the catalog, and the gate's own ids.
func Entries() []catalog.Entry { return slices.Concat(catalog.All(), gateEntries) }

// EntryFor describes a check or one of the gate's own ids.
func EntryFor(id report.ID) (catalog.Entry, bool) {
	if i := slices.IndexFunc(gateEntries, func(e catalog.Entry) bool { return e.ID == id }); i >= 0 {
		return gateEntries[i], true
	}
	return catalog.Lookup(id)
}

// results says what a check can be, and which way is better.
func results(e catalog.Entry) string {
	var levels []string
	for _, level := range e.Scale {
		var words []string
		for _, r := range level {
			words = append(words, string(r))
		}
		levels = append(levels, strings.Join(words, " = "))
	}
	switch order := strings.Join(levels, ", then "); {
	case len(levels) == 0:
		return ""
	case e.Value.IsCount() && len(levels) > 1:
		return order + ". A lower number is better."
	case e.Value.IsCount():
		return "A number; lower is better."
	case catalog.Informational(e.ID):
		return "A value, for information: a change in it is never a regression."
	case len(levels) == 1:
		return "A value. A move to the host's kernel, or out of any sandbox, is a regression."
	case e.Grave:
		return "Better to worse: " + order + ". Open can be grave, and then the engine makes no difference."
	default:
		return "Better to worse: " + order + "."
	}
}

// explanation returns an entry as labelled paragraphs.
func explanation(e catalog.Entry) [][2]string {
	parts := [][2]string{{"Measures", e.What}, {"Matters", e.Why}, {"Limits", e.Limits}, {"Results", results(e)}, {"Remedy", e.Remedy}}
	for _, engine := range slices.Sorted(maps.Keys(e.Remedies)) {
		parts = append(parts, [2]string{"On " + engine, e.Remedies[engine]})
	}
	return slices.DeleteFunc(parts, func(part [2]string) bool { return part[1] == "" })
}

// Explain writes each entry for a terminal.
func Explain(w io.Writer, entries []catalog.Entry, opt Options) error {
	p := &Page{Colour: opt.Colour}
	for i, e := range entries {
		if i > 0 {
			p.Blank()
		}
		title := string(e.ID)
		if e.Axis != "" {
			title += " (axis " + e.Axis + ")"
		}
		p.Row([]int{Width}, Cell{title, Strong})
		parts, label := explanation(e), 0
		for _, part := range parts {
			label = max(label, len(part[0])+2)
		}
		for _, part := range parts {
			p.Paragraph(fmt.Sprintf("  %-*s", label, part[0]), part[1])
		}
	}
	_, err := p.WriteTo(w)
	return err
}

// Reference returns the Markdown of docs/checks.md.
func Reference() string {
	var b strings.Builder
	b.WriteString("<!-- Written by `go generate ./internal/render` from internal/judge/catalog. -->\n\n# Checks\n\n" +
		"`sandgauge explain ID` prints the same text. Any check can also be `unmeasured`, which never means safe.\n")
	var families grouped
	byID := map[string]catalog.Entry{}
	for _, e := range Entries() {
		families.add(string(e.ID), string(e.ID.Family()))
		byID[string(e.ID)] = e
	}
	var links []string
	for _, family := range families.sentences {
		links = append(links, fmt.Sprintf("[%s](#%[1]s)", family))
	}
	fmt.Fprintf(&b, "\n%s\n", strings.Join(links, " | "))
	for _, family := range families.sentences {
		fmt.Fprintf(&b, "\n## %s\n", family)
		for _, id := range families.targets[family] {
			fmt.Fprintf(&b, "\n### `%s`\n\n%s", id, explanationMarkdown(byID[id]))
		}
	}
	return b.String()
}

func explanationMarkdown(e catalog.Entry) string {
	var b strings.Builder
	for _, part := range explanation(e) {
		fmt.Fprintf(&b, "- **%s:** %s\n", part[0], md(part[1]))
	}
	return b.String()
}
