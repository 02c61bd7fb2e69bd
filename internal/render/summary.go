package render

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file puts a target's checks into a few words each, for any format.

var unknownCell = Cell{"?", Unknown}

// Line is one thing that is said of every target.
type Line struct {
	Label string
	// Check is the id of the check that decides it.
	Check report.ID
	Cell  func(report.Target) Cell
}

// answerDetails adds to some answers the figure behind them.
var answerDetails = map[report.ID]func(report.Target) string{catalog.HidesHost: leakDetail, catalog.CanBeHardened: layerDetail}

// questionLines are the kernel, and then the catalog's questions.
func questionLines() []Line {
	lines := []Line{{"Code runs on", catalog.EngineKernel, kernelCell}}
	for _, q := range catalog.Questions() {
		lines = append(lines, Line{q.Question.Label, q.ID, func(t report.Target) Cell {
			detail := ""
			if of := answerDetails[q.ID]; of != nil {
				detail = of(t)
			}
			return answer(t.Checks.Get(q.ID), detail)
		}})
	}
	return lines
}

// axisLines are the families that have a row, and the measure of each axis.
func axisLines() []Line { return slices.Concat(sandboxLines(), []Line{layersLine}, upstreamLines) }

func sandboxLines() (lines []Line) {
	for _, f := range catalog.Families() {
		if f.Label != "" {
			lines = append(lines, Line{f.Label, f.Name.Every(), familyCell(f.Name)})
		}
	}
	return append(lines, surfaceLines...)
}

var surfaceLines = []Line{
	{"Primitives, of 14", catalog.PrimitiveCount, primitivesCell},
	{"Syscalls used/max", catalog.Ceiling, syscallsCell},
	{"Leaks + extra", catalog.LeakCount, leaksCell},
}

var layersLine = Line{"Layers on", catalog.Seccomp, layersCell}

var upstreamLines = []Line{
	{"Escape CVEs", catalog.EscapeCount, escapesCell},
	{"Patch cadence", catalog.CadenceVerdict, cadenceCell},
	{"Upstream fuzzing", catalog.FuzzingTier, fuzzingCell},
}

// ToneOf returns the tone of a check's result.
func ToneOf(c report.Check) Tone {
	switch severity := catalog.SeverityOf(c); {
	case severity == catalog.NotKnown || c.Result == report.Unknown:
		return Unknown
	case severity == catalog.Good || c.Result == report.Measured:
		return Neutral
	case catalog.IsWorst(c):
		return Bad
	}
	return Caveat
}

// Amount writes a count: "3", "3-5", "3+" or "?".
func Amount(c report.Check) string {
	low, high := c.Bounds()
	switch {
	case c.Result != report.Measured:
		return "?"
	case low == high:
		return strconv.Itoa(low)
	case high == math.MaxInt:
		return fmt.Sprintf("%d+", low)
	}
	return fmt.Sprintf("%d-%d", low, high)
}

var answers = map[report.Result]Cell{
	report.Qualifies: {"yes", Good}, report.WithCaveats: {"caveats", Caveat}, report.DoesNotQualify: {"NO", Bad},
}

func answer(c report.Check, detail string) Cell {
	cell := cmp.Or(answers[c.Result], unknownCell)
	if detail != "" {
		cell.Text += ", " + detail
	}
	return Marked(cell, c)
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

func leakDetail(t report.Target) string {
	leaks, extra := t.Checks.Get(catalog.LeakCount), t.Checks.Get(catalog.ExtraLeakCount)
	detail := ""
	if low, _ := leaks.Bounds(); low > 0 && leaks.Result == report.Measured {
		detail = prose.Count(Amount(leaks), "leak")
	} else if low, _ := extra.Bounds(); low > 0 && extra.Result == report.Measured {
		detail = Amount(extra) + " extra"
	}
	return detail
}

func layerDetail(t report.Target) string {
	layers := t.Checks.Family(catalog.LayerFamily)
	offered := len(layers) - len(layers.With(report.Skipped))
	detail := fmt.Sprintf("%d of %d on", len(layers.With(report.Applied)), offered)
	if len(layers.With(report.Unmeasured)) == offered {
		detail = ""
	}
	return detail
}

// familyCell names the checks of a family that fall short.
func familyCell(family report.Family) func(report.Target) Cell {
	return func(t report.Target) Cell { return openCell(t.Checks.Family(family)) }
}

func openCell(all report.Checks) Cell {
	open, unknown := all.Where(catalog.FallsShort), all.With(report.Unmeasured)
	grave := open.Where(func(c report.Check) bool { return c.Grave })
	switch {
	case len(open) == 0 && len(unknown) == len(all):
		return unknownCell
	case len(open) == 0 && len(unknown) > 0:
		return Cell{fmt.Sprintf("? (%d of %d)", len(unknown), len(all)), Unknown}
	case len(open) == 0:
		return Cell{Text: "nothing"}
	case len(open) > 2:
		return Cell{fmt.Sprintf("%d open, %d GRAVE", len(open), len(grave)), Bad}
	case len(grave) > 0:
		return Cell{strings.ToUpper(strings.Join(open.Names(), ", ")), Bad}
	}
	return Cell{strings.Join(open.Names(), ", "), Caveat}
}

func primitivesCell(t report.Target) Cell {
	amount := Amount(t.Checks.Get(catalog.PrimitiveCount))
	switch {
	case amount == "?":
		return unknownCell
	case amount != "0" && t.Checks.Get(catalog.EngineKernel).Text() == string(report.HostKernel):
		return Cell{Text: amount + ", on host"}
	}
	return Cell{Text: amount}
}

func syscallsCell(t report.Target) Cell {
	used, ceiling := Amount(t.Checks.Get(catalog.HeavyCalls)), t.Checks.Get(catalog.Ceiling)
	filtered, _ := t.Checks.Get(catalog.ThreadsFiltered).Int()
	switch {
	case ceiling.Result == report.Unbounded && ceiling.Cause == catalog.CauseUnfiltered && filtered == 0:
		return Cell{used + " / NO FILTER", Caveat}
	case ceiling.Result == report.Unbounded:
		return Cell{used + " / NO LIMIT", Caveat}
	case ceiling.Result == report.Unmeasured && used == "?":
		return unknownCell
	}
	return Cell{Text: used + " / " + Amount(ceiling)}
}

func leaksCell(t report.Target) Cell {
	paper, extra := Amount(t.Checks.Get(catalog.LeakCount)), Amount(t.Checks.Get(catalog.ExtraLeakCount))
	if paper == "?" && extra == "?" {
		return unknownCell
	}
	return Cell{Text: paper + " + " + extra}
}

func layersCell(t report.Target) Cell {
	layers := t.Checks.Family(catalog.LayerFamily)
	on, unknown := layers.With(report.Applied).Names(), layers.With(report.Unmeasured)
	switch {
	case len(on) == 0 && (len(unknown) > 0 || len(layers) == 0):
		return unknownCell
	case len(on) == 0:
		return Cell{"none", Caveat}
	}
	for _, name := range unknown.Names() {
		on = append(on, name+"?")
	}
	return Cell{Text: strings.Join(on, ", ")}
}

func escapesCell(t report.Target) Cell {
	window := Amount(t.Checks.Get(catalog.EscapeCount))
	if window == "?" {
		return unknownCell
	}
	escapes := t.Checks.Family(catalog.CVEFamily).Where(func(c report.Check) bool { return c.Advisory != nil && c.Advisory.Class == report.ClassEscape })
	switch open, unsure := len(escapes.With(report.Affected)), len(escapes.With(report.Unknown)); {
	case open > 0:
		return Cell{fmt.Sprintf("%d OPEN, %s in 2 y", open, window), Bad}
	case unsure > 0:
		return Cell{fmt.Sprintf("? open, %s in 2 y", window), Unknown}
	}
	return Cell{Text: fmt.Sprintf("0 open, %s in 2 y", window)}
}

func cadenceCell(t report.Target) Cell {
	if c := t.Checks.Get(catalog.CadenceVerdict); c.Result != report.Unmeasured {
		return Cell{string(c.Result), ToneOf(c)}
	}
	return unknownCell
}

func fuzzingCell(t report.Target) Cell {
	tier, _ := t.Checks.Get(catalog.FuzzingTier).Int()
	return cmp.Or(map[int]Cell{1: {Text: "continuous"}, 2: {Text: "harness only"}, 3: {"none", Caveat}}[tier], unknownCell)
}

// EngineLabel names a target's engine and version, leaving out what its own
// name already says.
func EngineLabel(t report.Target) string {
	name := t.Engine.Name
	if name == t.Name || t.Name == engine.Named(name).Target {
		name = ""
	}
	return strings.TrimSpace(name + " " + t.Engine.Version)
}
