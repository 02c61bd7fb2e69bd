package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// Harden writes the report of the harden command: a target, followed by its
// hardened relaunch if any change worked.
func Harden(w io.Writer, r *report.Report, opt Options) error {
	p := &Page{Colour: opt.Colour}
	p.Header(r)
	t := r.Targets[0]
	p.failures(r.Targets)
	recipe := cmp.Or(t.Recipe, &report.Recipe{})
	if t.Error == "" && recipe.Proof == nil {
		p.Heading("The layers of " + t.Name)
		for _, c := range t.Checks.Family(catalog.LayerFamily) {
			p.Row([]int{14, 16, Width - 30}, Cell{Text: c.Name()}, Cell{layerWord(c), ToneOf(c)}, Cell{Text: c.Reason})
		}
	}
	p.changes(t.Name, recipe.Changes)
	if recipe.Proof != nil {
		p.proof(*recipe.Proof)
	}
	if len(recipe.Snippets) > 0 {
		p.recipe(t)
	} else if t.Error == "" {
		p.Blank()
		p.Paragraph("", "Nothing was changed, so there is nothing to paste.")
	}
	if len(r.Targets) > 1 {
		p.beforeAndAfter(t, r.Targets[1])
	}
	if opt.Verbose {
		for _, t := range r.Targets {
			p.Checks(t)
		}
	}
	p.Footer(&report.Report{Targets: r.Targets[:1], NotChecked: r.NotChecked}, nil)
	_, err := p.WriteTo(w)
	return err
}

// changes lists what was changed, what the workload needs, and what was not tried.
func (p *Page) changes(name string, changes []report.Tightening) {
	for _, part := range []struct {
		result        report.Result
		heading, lead string
	}{{report.Applied, "Changes to " + name, ""}, {report.Breaks, "What the workload needs", "cannot "}, {report.Off, "Not tried", ""}} {
		for i, c := range slices.DeleteFunc(slices.Clone(changes), func(c report.Tightening) bool { return c.Result != part.result }) {
			if i == 0 {
				p.Heading(part.heading)
			}
			p.Paragraph("- ", strings.TrimSuffix(part.lead+c.Setting+": "+c.Reason, ": "))
		}
	}
}

func (p *Page) proof(proof report.Proof) {
	p.Heading("The proof")
	who := "The workload"
	if proof.Workloads > 1 {
		who = fmt.Sprintf("Each of the %d workloads", proof.Workloads)
	}
	p.Paragraph("", fmt.Sprintf("%s ran %d times in a row with all the changes, and met no refusal that it had not met before. "+
		"The allow list holds the %d calls that were recorded, and is within the filter that was in force. It took %d launches.",
		who, proof.Runs, len(proof.Calls), proof.Launches))
	if len(proof.Added) > 0 {
		p.Paragraph("", "These were allowed only after a run had needed them, so runs differ, and more may be missing: "+strings.Join(proof.Added, ", ")+".")
	}
	if proof.PeakMemory == 0 {
		p.Paragraph("", fmt.Sprintf("It ended too soon for its memory and tasks to be measured. A proposed limit is the headroom alone: %d MiB, or about %d tasks.",
			report.MemoryExtraMiB, report.TasksExtra))
	} else {
		p.Paragraph("", fmt.Sprintf("At its peak it had %d MiB and %s. A proposed limit is %d times that memory plus %d MiB, or %d times those tasks plus %d.",
			(proof.PeakMemory+1<<20-1)>>20, prose.Count(int(proof.PeakTasks), "task"), report.MemoryFactor, report.MemoryExtraMiB, report.TasksFactor, report.TasksExtra))
	}
	p.Paragraph("", "The settings cover only what was run. Learn again when the job or its image changes.")
}

func (p *Page) beforeAndAfter(before, after report.Target) {
	p.Heading("Before and after")
	before.Name, before.Engine, after.Name, after.Engine = "before", report.Engine{}, "after", report.Engine{}
	p.grid([]report.Target{before, after}, slices.Concat(questionLines(), surfaceLines, []Line{layersLine}))
	for _, row := range []struct {
		label  string
		family report.Family
	}{{"Kernel features closed: ", catalog.FeatureFamily}, {"Kernel holes put out of reach: ", catalog.KernelCVEFamily}} {
		closed := before.Checks.Family(row.family).Where(func(c report.Check) bool {
			now := after.Checks.Get(c.ID).Result
			return now != c.Result && (now == report.Closed || now == report.Unreachable)
		})
		if len(closed) > 0 {
			p.Blank()
			p.Paragraph("", row.label+prose.List(closed.Names())+".")
		}
	}
}

func (p *Page) recipe(t report.Target) {
	if len(t.Recipe.Changes) > 0 {
		p.Heading("The settings")
	} else {
		p.Heading("To add " + strings.Join(t.Recipe.Layers, ", "))
	}
	if left := slices.DeleteFunc(t.Checks.With(report.Stackable).Names(), func(l string) bool { return slices.Contains(t.Recipe.Layers, l) }); len(left) > 0 {
		p.Paragraph("", "These work alone, but not together with the rest: "+strings.Join(left, ", ")+".")
	}
	for _, s := range t.Recipe.Snippets {
		p.Blank()
		p.Paragraph("", s.Where)
		p.Blank()
		// It is neither indented nor wrapped, so that it can be pasted.
		for line := range strings.Lines(s.Text) {
			p.text.WriteString(Plain(strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
}
