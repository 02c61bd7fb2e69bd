package render

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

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
	Check string
	Cell  func(report.Target) Cell
}

// MatrixLines are the kernel and the four questions.
var MatrixLines = []Line{
	{"Code runs on", "engine/kernel", kernelCell},
	{"Resists escape", "matrix/escape", func(t report.Target) Cell { return answer(t.Checks.Get("matrix/escape"), "") }},
	{"Hides the host", "matrix/recon", reconCell},
	{"Can be hardened", "matrix/hardening", hardeningCell},
	{"Engine patched", "matrix/patching", func(t report.Target) Cell { return answer(t.Checks.Get("matrix/patching"), "") }},
}

// AxisLines are the exposures, and the measure of each axis.
var AxisLines = slices.Concat(sandboxLines, []Line{layersLine}, upstreamLines)

var sandboxLines = []Line{
	{"Open to the host", "exposure/host-root", exposureCell},
	{"Primitives, of 14", "surface/primitives", primitivesCell},
	{"Syscalls used/max", "surface/ceiling", syscallsCell},
	{"Leaks + extra", "leakage/count", leaksCell},
}

var layersLine = Line{"Layers on", "layer/seccomp", layersCell}

var upstreamLines = []Line{
	{"Escape CVEs", "history/escape", escapesCell},
	{"Patch cadence", "cadence/verdict", cadenceCell},
	{"Upstream fuzzing", "fuzzing/tier", fuzzingCell},
}

// ToneOf returns the tone of a check's result.
func ToneOf(c report.Check) Tone {
	entry, _ := catalog.Lookup(c.ID)
	switch rank, ranked := entry.Scale.Rank(c.Result); {
	case c.Result == report.Unmeasured || c.Result == report.Unknown:
		return Unknown
	case !ranked || rank == 0:
		return Neutral
	case rank == len(entry.Scale)-1:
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

func notASandbox(t report.Target) bool {
	return t.Checks.Get("engine/class").Text() == string(report.NoIsolation)
}

func kernelCell(t report.Target) Cell {
	kernel := report.Kernel(t.Checks.Get("engine/kernel").Text())
	switch {
	case notASandbox(t):
		return Cell{"NOT A SANDBOX", Bad}
	case t.Error != "" && kernel == "":
		return Cell{"? (no result)", Unknown}
	case kernel == report.HostKernel && t.Checks.Get("engine/class").Result == report.Unmeasured:
		return Cell{"the host kernel?", Unknown}
	case kernel == report.HostKernel:
		return Cell{"THE HOST KERNEL", Caveat}
	case kernel == "":
		return unknownCell
	}
	return Cell{Text: string(kernel) + " kernel"}
}

func reconCell(t report.Target) Cell {
	leaks, extra := t.Checks.Get("leakage/count"), t.Checks.Get("leakage/extra")
	detail := ""
	if low, _ := leaks.Bounds(); low > 0 && leaks.Result == report.Measured {
		detail = prose.Count(Amount(leaks), "leak")
	} else if low, _ := extra.Bounds(); low > 0 && extra.Result == report.Measured {
		detail = Amount(extra) + " extra"
	}
	return answer(t.Checks.Get("matrix/recon"), detail)
}

func hardeningCell(t report.Target) Cell {
	layers := t.Checks.Family("layer")
	offered := len(layers) - len(layers.With(report.Skipped))
	detail := fmt.Sprintf("%d of %d on", len(layers.With(report.Applied)), offered)
	if len(layers.With(report.Unmeasured)) == offered {
		detail = ""
	}
	return answer(t.Checks.Get("matrix/hardening"), detail)
}

func exposureCell(t report.Target) Cell {
	all := t.Checks.Family("exposure")
	open, unknown := all.With(report.Open), all.With(report.Unmeasured)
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
	amount := Amount(t.Checks.Get("surface/primitives"))
	switch {
	case amount == "?":
		return unknownCell
	case amount != "0" && t.Checks.Get("engine/kernel").Text() == string(report.HostKernel):
		return Cell{Text: amount + ", on host"}
	}
	return Cell{Text: amount}
}

func syscallsCell(t report.Target) Cell {
	used, ceiling := Amount(t.Checks.Get("surface/syscalls-heavy")), t.Checks.Get("surface/ceiling")
	switch {
	case ceiling.Result == report.Unbounded && ceiling.Cause == "unfiltered":
		return Cell{used + " / NO FILTER", Caveat}
	case ceiling.Result == report.Unbounded:
		return Cell{used + " / NO LIMIT", Caveat}
	case ceiling.Result == report.Unmeasured && used == "?":
		return unknownCell
	}
	return Cell{Text: used + " / " + Amount(ceiling)}
}

func leaksCell(t report.Target) Cell {
	paper, extra := Amount(t.Checks.Get("leakage/count")), Amount(t.Checks.Get("leakage/extra"))
	if paper == "?" && extra == "?" {
		return unknownCell
	}
	return Cell{Text: paper + " + " + extra}
}

func layersCell(t report.Target) Cell {
	layers := t.Checks.Family("layer")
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
	window := Amount(t.Checks.Get("history/escape"))
	if window == "?" {
		return unknownCell
	}
	escapes := t.Checks.Family("cve").Where(func(c report.Check) bool { return c.Advisory != nil && c.Advisory.Class == report.ClassEscape })
	switch open, unsure := len(escapes.With(report.Affected)), len(escapes.With(report.Unknown)); {
	case open > 0:
		return Cell{fmt.Sprintf("%d OPEN, %s in 2 y", open, window), Bad}
	case unsure > 0:
		return Cell{fmt.Sprintf("? open, %s in 2 y", window), Unknown}
	}
	return Cell{Text: fmt.Sprintf("0 open, %s in 2 y", window)}
}

func cadenceCell(t report.Target) Cell {
	switch c := t.Checks.Get("cadence/verdict"); c.Result {
	case report.Unmeasured:
		return unknownCell
	case report.Current:
		return Cell{Text: string(c.Result)}
	case report.Moderate:
		return Cell{string(c.Result), Caveat}
	default:
		return Cell{string(c.Result), Bad}
	}
}

func fuzzingCell(t report.Target) Cell {
	tier, _ := t.Checks.Get("fuzzing/tier").Int()
	return cmp.Or(map[int]Cell{1: {Text: "continuous"}, 2: {Text: "harness only"}, 3: {"none", Caveat}}[tier], unknownCell)
}

// EngineLabel names a target's engine and version, leaving out what its own
// name already says.
func EngineLabel(t report.Target) string {
	name := t.Engine.Name
	if name == t.Name || t.Name == map[string]string{"gvisor": "runsc", "bubblewrap": "bwrap", "namespaces": "control"}[name] {
		name = ""
	}
	return strings.TrimSpace(name + " " + t.Engine.Version)
}
