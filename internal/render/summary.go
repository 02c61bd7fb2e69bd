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

// familyLines name what falls short in each family that has a row.
func familyLines() (lines []Line) {
	for _, f := range catalog.Families() {
		if f.Label != "" {
			lines = append(lines, Line{f.Label, f.Name.Every(), familyCell(f.Name)})
		}
	}
	return lines
}

// axisLines are the measures of the six axes.
func axisLines() []Line { return slices.Concat(surfaceLines, []Line{layersLine}, upstreamLines) }

var surfaceLines = []Line{
	{"Risky kernel calls", catalog.PrimitiveCount, primitivesCell},
	{"System calls", catalog.Ceiling, syscallsCell},
	{"Host facts leaked", catalog.LeakCount, leaksCell},
}

var layersLine = Line{"Layers on", catalog.Seccomp, layersCell}

var upstreamLines = []Line{
	{"Escapes in 2 years", catalog.EscapeCount, countCell(catalog.EscapeCount)},
	{"Escapes not fixed", catalog.EscapeCount, unfixedCell},
	{"Patches", catalog.CadenceVerdict, patchesCell},
	{"Fuzzed upstream", catalog.FuzzingTier, fuzzingCell},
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
		return Cell{"? " + prose.Some(unknown.Names(), 3), Unknown}
	case len(open) == 0:
		return nothingCell
	}
	var names []string
	for _, name := range grave.Names() {
		names = append(names, name+" (GRAVE)")
	}
	names = append(names, open.Where(func(c report.Check) bool { return !c.Grave }).Names()...)
	if len(grave) > 0 {
		return Cell{prose.List(names), Bad}
	}
	return Cell{prose.List(names), Caveat}
}

func countCell(id report.ID) func(report.Target) Cell {
	return func(t report.Target) Cell {
		if amount := Amount(t.Checks.Get(id)); amount != "?" {
			return Cell{Text: amount}
		}
		return unknownCell
	}
}

func primitivesCell(t report.Target) Cell {
	amount := Amount(t.Checks.Get(catalog.PrimitiveCount))
	text := fmt.Sprintf("%s of %d", amount, len(catalog.IDs(catalog.PrimitiveFamily)))
	switch kernel := report.Kernel(t.Checks.Get(catalog.EngineKernel).Text()); {
	case amount == "?":
		return unknownCell
	case amount == "0":
		return Cell{Text: text}
	case kernel == report.EngineKernel || kernel == report.GuestKernel:
		return Cell{Text: text + ", to its own"}
	}
	return Cell{Text: text + ", to the host"}
}

func syscallsCell(t report.Target) Cell {
	ceiling, used := t.Checks.Get(catalog.Ceiling), ""
	if amount := Amount(t.Checks.Get(catalog.HeavyCalls)); amount != "?" {
		used = ", " + amount + " used"
	}
	filtered, _ := t.Checks.Get(catalog.ThreadsFiltered).Int()
	switch {
	case ceiling.Result == report.Unbounded && ceiling.Cause == catalog.CauseUnfiltered && filtered == 0:
		return Cell{"NO FILTER" + used, Caveat}
	case ceiling.Result == report.Unbounded:
		return Cell{"NO UPPER BOUND" + used, Caveat}
	case ceiling.Result == report.Unmeasured && used == "":
		return unknownCell
	}
	return Cell{Text: Amount(ceiling) + " allowed" + used}
}

// leaksCell keeps the study's probes apart from ours, since only those order engines.
func leaksCell(t report.Target) Cell {
	paper, extra := Amount(t.Checks.Get(catalog.LeakCount)), Amount(t.Checks.Get(catalog.ExtraLeakCount))
	switch {
	case paper == "?" && extra == "?":
		return unknownCell
	case extra == "0":
		return Cell{Text: paper + " of 28"}
	}
	return Cell{Text: paper + " of 28, and " + prose.Count(extra, "other")}
}

var layerWords = map[report.Result]string{
	report.Applied: "on", report.Stackable: "can add", report.StackRedeploy: "needs a restart", report.Off: "off",
	report.Ignored: "ignored", report.Breaks: "breaks it", report.NotExposed: "cannot add", report.Skipped: "not on host",
}

// layerWord says the result of a layer/* check in plain words.
func layerWord(c report.Check) string { return cmp.Or(layerWords[c.Result], "?") }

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

// unfixedCell counts the escapes that affect the build, of any age. A limited or
// a potential one decides no answer, and is counted apart.
func unfixedCell(t report.Target) Cell {
	if Amount(t.Checks.Get(catalog.EscapeCount)) == "?" {
		return unknownCell
	}
	escapes := t.Checks.Family(catalog.CVEFamily).Where(func(c report.Check) bool { return c.Advisory != nil && c.Advisory.Class == report.ClassEscape })
	affected := escapes.With(report.Affected)
	switch full := len(affected.Where(report.Check.FullEscape)); {
	case full > 0 && full < len(affected):
		return Cell{fmt.Sprintf("%d, and %d lesser", full, len(affected)-full), Bad}
	case full > 0:
		return Cell{strconv.Itoa(full), Bad}
	case len(affected) > 0:
		return Cell{fmt.Sprintf("%d lesser", len(affected)), Caveat}
	case len(escapes.With(report.Unknown)) > 0:
		return unknownCell
	}
	return Cell{Text: "none"}
}

func patchesCell(t report.Target) Cell {
	cell := cadenceCell(t)
	days, _ := t.Checks.Get(catalog.DaysUnpatched).Int()
	switch verdict := report.Result(cell.Text); {
	case days > 0 && (verdict == report.Frozen || verdict == report.Moderate):
		cell.Text = prose.Count(days, "day") + " late"
	default:
		cell.Text = cmp.Or(map[report.Result]string{
			report.Current: "up to date", report.Moderate: "some missing", report.Opaque: "not public", report.WontFix: "declined",
		}[verdict], cell.Text)
	}
	return cell
}

func cadenceCell(t report.Target) Cell {
	if c := t.Checks.Get(catalog.CadenceVerdict); c.Result != report.Unmeasured {
		return Cell{string(c.Result), ToneOf(c)}
	}
	return unknownCell
}

func fuzzingCell(t report.Target) Cell {
	tier, _ := t.Checks.Get(catalog.FuzzingTier).Int()
	return cmp.Or(map[int]Cell{1: {Text: "continuous"}, 2: {Text: "not always"}, 3: {"none", Caveat}}[tier], unknownCell)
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
