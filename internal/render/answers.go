package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/findings"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file puts the answer to each question into a few words, for any format.

var kernelLine = Line{"Code runs on", catalog.EngineKernel, kernelCell}

// questionLines are the kernel, the questions on what a sandbox is given, and
// those on its engine.
func questionLines() []Line {
	return slices.Concat([]Line{kernelLine}, containmentLines(), matrixLines())
}

func containmentLines() []Line { return linesOfQuestions(false) }
func matrixLines() []Line      { return linesOfQuestions(true) }

func linesOfQuestions(ofMatrix bool) (lines []Line) {
	for _, q := range catalog.Questions() {
		if q.ID.In(catalog.MatrixFamily) == ofMatrix {
			lines = append(lines, Line{q.Question.Label, q.ID, func(t report.Target) Cell {
				c := t.Checks.Get(q.ID)
				cell := answer(c)
				if figure := figureBehind(t, q.ID); figure != "" {
					cell.Text += ", " + figure
				}
				return Marked(cell, c)
			}})
		}
	}
	return lines
}

var answers = map[report.Result]Cell{
	report.Qualifies: {"yes", Good}, report.WithCaveats: {"caveats", Caveat}, report.DoesNotQualify: {"NO", Bad},
}

func answer(c report.Check) Cell { return cmp.Or(answers[c.Result], unknownCell) }

// cellReason gives the sentence behind an answer.
func cellReason(c report.Check) string {
	if c.Best == "" {
		return c.Reason
	}
	return c.Reason + fmt.Sprintf(" The answer lies between %q and %q.", answers[c.Best].Text, answers[c.Worst].Text)
}

func kernelCell(t report.Target) Cell {
	kernel := report.Kernel(t.Checks.Get(catalog.EngineKernel).Text())
	switch {
	case catalog.NoSandbox(t.Checks):
		return Cell{"NOT A SANDBOX", Bad}
	case t.Error != "" && kernel == "":
		return Cell{"? (no result)", Unknown}
	case kernel == report.HostKernel && t.Checks.Get(catalog.EngineClass).Result == report.Unmeasured:
		return Cell{"the host kernel?", Unknown}
	case kernel == report.HostKernel:
		return Cell{"THE HOST KERNEL", Caveat}
	case kernel == "":
		return unknownCell
	}
	return Cell{Text: string(kernel) + " kernel"}
}

// escapeLines tell engines apart that give the same answer on escape.
var escapeLines = []Line{
	{"Resists escape", catalog.ResistsEscape, func(t report.Target) Cell { return answer(t.Checks.Get(catalog.ResistsEscape)) }},
	{"Because", catalog.ResistsEscape, func(t report.Target) Cell { return Cell{Text: gist(t, catalog.ResistsEscape)} }},
	{"Once upgraded", catalog.ResistsEscape, upgradedCell},
}

// upgradedCell answers as if the build had every fix that is released.
func upgradedCell(t report.Target) Cell {
	now, checks := t.Checks.Get(catalog.ResistsEscape), slices.Clone(t.Checks)
	fixable := false
	for i, c := range checks {
		if c.ID.In(catalog.CVEFamily) && c.Result == report.Affected && c.Advisory != nil && c.Advisory.FixedIn != "" {
			checks[i].Result, fixable = report.NotAffected, true
		}
	}
	then := now
	if fixable && t.Error == "" {
		then = catalog.Describe(now.ID).Answer(checks)
	}
	cell := answer(then)
	if then.Result == now.Result && cell != unknownCell {
		cell.Text = "still " + cell.Text
	}
	return cell
}

// gist says in half a line why a question has its answer.
func gist(t report.Target, question report.ID) string {
	c := t.Checks.Get(question)
	if catalog.NoSandbox(t.Checks) && c.Reason == catalog.NotASandbox {
		return "it is not a sandbox"
	}
	words := ""
	switch question {
	case catalog.ContainsNetwork:
		if to := findings.Routes(t.Checks); c.Result == report.WithCaveats && len(to) > 0 {
			words = "may reach " + to[0] + "; that was not tried"
		}
	case catalog.ContainsKernel:
		words = kernelGist(t, c)
	case catalog.ContainsResources:
		if what := findings.Unlimited(t.Checks); what != "" && catalog.FallsShort(c) && decidedBy(t, c) == "" {
			words = "no limit on " + what
		}
	case catalog.ResistsEscape:
		words = escapeGist(t, c)
	case catalog.HidesHost:
		words = leakGist(t, c)
	case catalog.CanBeHardened:
		words = layerGist(t, c)
	case catalog.IsPatched:
		words = patchGist(t, c)
	}
	if c.Result == report.Qualifies {
		words = cmp.Or(words, allIsWell[question])
	}
	return cmp.Or(words, decidedBy(t, c), fragment(c.Reason))
}

var allIsWell = map[report.ID]string{
	catalog.KeepsSecrets:      "no known secret is within reach",
	catalog.KeepsCodeIn:       "can change no file of the host",
	catalog.ContainsResources: "memory, tasks and disk are limited",
	catalog.ContainsNetwork:   "can connect to nothing",
	catalog.ResistsEscape:     "no escape was published in 2 years",
	catalog.HidesHost:         "none of the facts that were tried leaks",
	catalog.IsPatched:         "no known flaw affects this build",
}

// decidedBy names what the check that gave an answer its reason lets a workload do.
func decidedBy(t report.Target, answer report.Check) string {
	for _, c := range t.Checks {
		if c.Reason == answer.Reason && c.Result != report.Unmeasured && catalog.FallsShort(answer) && catalog.Ability(c) != "" {
			return findings.Brief(c)
		}
	}
	return ""
}

// fragment returns the first sentence of a reason, to stand in a table.
func fragment(reason string) string {
	first, _, _ := strings.Cut(reason, ". ")
	text := []rune(strings.TrimSuffix(first, "."))
	if len(text) > 1 && !unicode.IsUpper(text[1]) {
		text[0] = unicode.ToLower(text[0])
	}
	return string(text)
}

func escapeGist(t report.Target, c report.Check) string {
	if c.Result == report.DoesNotQualify {
		var reasons []string
		seen := map[catalog.Harm]bool{}
		for _, f := range findings.Of(t) {
			decides := f.Harm == catalog.HarmGrave || f.Harm == catalog.HarmUnfiltered && f.Check == catalog.Seccomp || f.Harm == catalog.HarmEscape && f.Check.In(catalog.CVEFamily)
			if decides && !seen[f.Harm] {
				reasons, seen[f.Harm] = append(reasons, f.Brief), true
			}
		}
		return strings.Join(reasons, "; ")
	}
	escapes, counted := t.Checks.Get(catalog.EscapeCount).Int()
	switch {
	case c.Result != report.WithCaveats || !counted || decidedBy(t, c) != "":
		return ""
	case escapes == 0:
		return "no escape in 2 years, but little fuzzing"
	case len(t.Checks.Family(catalog.CVEFamily).Where(catalog.FallsShort)) == 0:
		return prose.Count(escapes, "escape") + " in 2 years, fixed in this build"
	}
	return prose.Count(escapes, "escape") + " in 2 years"
}

func kernelGist(t report.Target, c report.Check) string {
	holes := t.Checks.Family(catalog.KernelCVEFamily)
	switch inReach, doubtful := len(holes.With(report.Affected)), len(holes.With(report.Unknown)); {
	case inReach > 0:
		return "can reach " + prose.Count(inReach, "known hole") + " in the host's kernel"
	case c.Result == report.Unmeasured && doubtful > 0:
		return "cannot tell of " + prose.Count(doubtful, "known hole")
	case c.Result == report.WithCaveats:
		return "shares the host's, with no known hole in reach"
	case c.Result == report.Qualifies:
		return "has its own, and no known hole is in reach"
	}
	return ""
}

// figureBehind returns the count that an answer in a table needs beside it, if any.
func figureBehind(t report.Target, question report.ID) string {
	switch question {
	case catalog.HidesHost:
		sure := 0
		for _, c := range t.Checks.Family(catalog.LeakageFamily).With(report.Measured) {
			low, _ := c.Bounds()
			sure += low
		}
		if sure > 0 {
			return prose.Count(sure, "leak")
		}
	case catalog.CanBeHardened:
		if on, offered := layersOn(t); offered > 0 {
			return fmt.Sprintf("%d of %d on", on, offered)
		}
	}
	return ""
}

// layersOn counts the layers that are on, and those that the host has. Both are
// zero if none was measured.
func layersOn(t report.Target) (on, offered int) {
	layers := t.Checks.Family(catalog.LayerFamily)
	if offered = len(layers) - len(layers.With(report.Skipped)); offered == len(layers.With(report.Unmeasured)) {
		return 0, 0
	}
	return len(layers.With(report.Applied)), offered
}

// leakGist names the leak that tells most: what identifies the machine, or else
// its kernel.
func leakGist(t report.Target, c report.Check) string {
	leaked := t.Checks.Family(catalog.LeakFamily).With(report.Leak)
	known := slices.DeleteFunc(slices.Clone(catalog.Leaks()), func(l catalog.Leak) bool { return !leaked.Has(l.ID()) })
	if len(known) == 0 || c.Result == report.Unmeasured {
		return ""
	}
	i := slices.IndexFunc(known, func(l catalog.Leak) bool { return l.Secret && !l.Extra })
	if i < 0 {
		i = max(slices.IndexFunc(known, func(l catalog.Leak) bool { return l.FromImage }), 0)
	}
	fact, _, _ := strings.Cut(known[i].Fact, ",")
	if len(leaked) == 1 {
		return "reveals its " + fact
	}
	return "reveals its " + fact + " and " + prose.Count(len(leaked)-1, "more fact")
}

func layerGist(t report.Target, c report.Check) string {
	layers := t.Checks.Family(catalog.LayerFamily)
	on, offered := layersOn(t)
	count := fmt.Sprintf("%d of %d layers are on", on, offered)
	switch blocked := layers.Where(catalog.IsWorst); {
	case offered == 0:
		return ""
	case len(blocked) > 0:
		return "cannot add " + prose.List(blocked.Names())
	case len(layers.With(report.Off)) > 0:
		return count + "; no more were tried"
	case on < offered && c.Result == report.Qualifies:
		return count + "; the rest can be added"
	}
	return count
}

func patchGist(t report.Target, c report.Check) string {
	affected := len(t.Checks.Family(catalog.CVEFamily).With(report.Affected))
	if affected == 0 || !catalog.FallsShort(c) {
		return ""
	}
	words := "has " + prose.Count(affected, "known flaw")
	if days, _ := t.Checks.Get(catalog.DaysUnpatched).Int(); days > 0 {
		words += "; a fix is " + prose.Count(days, "day") + " old"
	}
	return words
}
