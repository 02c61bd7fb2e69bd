package render

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/findings"
)

// fromOutside keeps the lines that can be told without a probe in the sandbox.
func fromOutside(lines []Line) []Line {
	return slices.DeleteFunc(slices.Clone(lines), func(l Line) bool {
		return catalog.Describe(l.Check).NeedsProbe || l.Check == catalog.HidesHost || l.Check == catalog.CanBeHardened
	})
}

// Running writes the report of running sandboxes for a terminal. Those with the
// same findings are told of once.
func Running(w io.Writer, r *report.Report, opt Options) error {
	named := *r
	named.Targets = slices.Clone(r.Targets)
	for i, t := range r.Targets {
		named.Targets[i].Name = cmp.Or(opt.Containers[t.Container], t.Name)
	}
	if r = &named; len(r.Targets) == 1 {
		return gatedText(w, r, opt)
	}
	groups := findings.Alike(r.Targets)
	brief := *r
	brief.Targets = nil
	for _, group := range groups {
		t := group[0]
		if len(group) > 1 {
			t.Name += fmt.Sprintf(" (+%d)", len(group)-1)
		}
		brief.Targets = append(brief.Targets, t)
	}

	p := &Page{Colour: opt.Colour}
	p.Header(r)
	p.findings(&brief, opt.detailed())
	p.failures(brief.Targets)
	for _, group := range groups {
		p.group(group, opt)
	}
	p.Footer(&brief, brief.Targets)
	if r.Gate != nil {
		p.gate(r, opt.Verbose)
	}
	_, err := p.WriteTo(w)
	return err
}

func (p *Page) group(group []report.Target, opt Options) {
	t := group[0]
	engine := cmp.Or(strings.TrimSpace(t.Engine.Name+" "+t.Engine.Version), "engine not known")
	if len(group) == 1 {
		p.Heading(t.Name + ": " + engine)
	} else {
		p.Heading(fmt.Sprintf("%d sandboxes with the same findings: %s", len(group), engine))
		names := make([]string, len(group))
		for i, t := range group {
			names[i] = t.Name
		}
		p.Row(factWidths, Cell{Text: "Sandboxes"}, Cell{Text: map[bool]string{true: strings.Join(names, ", "), false: nameList(names)}[opt.detailed()]})
	}
	p.facts(t, []Line{kernelLine})
	if !ran(t) {
		return
	}
	p.questions(t, fromOutside(questionLines()[1:]), !opt.detailed())
	p.surroundings(t)
	if opt.detailed() {
		p.facts(t, fromOutside(axisLines()))
	}
	p.processes(group)
	if opt.detailed() {
		p.kernelHoles(t)
		p.inventory(t)
	}
	if opt.Verbose {
		for _, t := range group {
			p.threads(t)
		}
		t.Processes = nil
		p.Checks(t)
	}
}

// processes has a row for each kind of process in the group.
func (p *Page) processes(group []report.Target) {
	type kind struct{ name, role, layers string }
	type sum struct{ processes, threads, filtered, pid int }
	var kinds []kind
	sums := map[kind]sum{}
	for _, t := range group {
		for _, process := range t.Processes {
			if process.PID == 0 {
				continue // of an audit, which is over
			}
			k := kind{process.Name, process.Role, layersOf(process)}
			s, seen := sums[k]
			if !seen {
				kinds = append(kinds, k)
			}
			sums[k] = sum{s.processes + 1, s.threads + process.Threads, s.filtered + process.Filtered, process.PID}
		}
	}
	if len(kinds) == 0 {
		return
	}
	widths := []int{labelWidth, 10, 10, 12, Width - labelWidth - 32}
	p.Blank()
	p.Row(widths, Cell{"Process", Strong}, Cell{"Pid", Strong}, Cell{"Role", Strong}, Cell{"Filtered", Strong}, Cell{"Layers on", Strong})
	for _, k := range kinds {
		s := sums[k]
		pid := fmt.Sprint(s.pid)
		if s.processes > 1 {
			pid = fmt.Sprintf("(%d)", s.processes)
		}
		p.Row(widths, Cell{Text: k.name}, Cell{Text: pid}, Cell{Text: k.role}, Cell{Text: fmt.Sprintf("%d of %d", s.filtered, s.threads)}, Cell{Text: k.layers})
	}
}

func layersOf(process report.Process) string {
	var t report.Target
	for _, name := range slices.Sorted(maps.Keys(process.Layers)) {
		t.Checks = append(t.Checks, report.Check{ID: catalog.LayerFamily.ID(name), Result: process.Layers[name]})
	}
	return layersCell(t).Text
}

func (p *Page) threads(t report.Target) {
	if !slices.ContainsFunc(t.Processes, func(process report.Process) bool { return len(process.Tasks) > 0 }) {
		return
	}
	p.Heading("Threads of " + t.Name)
	widths := []int{9, 9, 18, 9, 14, Width - 59}
	p.Row(widths, Cell{Text: "Pid"}, Cell{Text: "Tid"}, Cell{Text: "Name"}, Cell{Text: "Seccomp"}, Cell{Text: "no_new_privs"}, Cell{Text: "Capabilities, label"})
	for _, process := range t.Processes {
		for _, th := range process.Tasks {
			p.Row(widths, Cell{Text: fmt.Sprint(process.PID)}, Cell{Text: fmt.Sprint(th.TID)}, Cell{Text: th.Name},
				Cell{Text: map[int]string{0: "none", 1: "strict", 2: "filter"}[th.Seccomp]},
				Cell{Text: map[bool]string{true: "set", false: "not set"}[th.NoNewPrivs]},
				Cell{Text: cmp.Or(strings.TrimLeft(th.Capabilities, "0"), "0") + " " + th.Label})
		}
	}
}
