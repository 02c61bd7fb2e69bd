package harden

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host/trace"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
)

// Options are those of Fix and Learn.
type Options struct {
	// Workloads are the user's commands. Without one, Fix runs the built-in one.
	Workloads [][]string
	// Folder is where the result's files will be saved, if anywhere.
	Folder string
	// Judge returns a target's checks, with the names of what it can reach.
	Judge func(evidence.Target) report.Target
	// Progress is told of each launch.
	Progress func(string)
}

// Result is a target's new settings, with their audit in Sandbox. That is nil if
// nothing could be tried.
type Result struct {
	evidence.Trial
	// Files holds the settings as they are saved, by name.
	Files map[string]string
}

// Fix adds, to the layers that Stack found to work, the fixes for what the sandbox
// can reach and for the limits that it lacks, as far as the workloads bear them.
func Fix(ctx context.Context, t audit.Target, before evidence.Target, opt Options) (*Result, error) {
	best, _ := assess.BestTrial(before)
	judged := opt.Judge(before)
	if t.Here {
		return untriedFixes(judged), nil
	}
	j := newJob(t, before, opt)
	j.base = changesOf(best.Layers)
	if len(opt.Workloads) == 0 {
		j.Workloads = [][]string{nil}
	} else if CanLearn(before) {
		if j.recorder, _ = trace.NewRecorder(); j.recorder != nil { // else the exit status decides
			defer j.recorder.Close()
		}
	}
	fixes := slices.Concat(fixesFor(judged, j.method.Shares), exampleLimits(judged))
	candidates, left := j.possible(slices.DeleteFunc(fixes, func(c tighten.Change) bool { return j.base.Has(c.Kind, c.Name) }))
	s := &search{}
	if len(candidates) > 0 {
		candidates, used, err := j.survey(ctx, 1, candidates)
		if err == nil {
			s, err = j.search(ctx, candidates)
		}
		if err != nil {
			return nil, err
		}
		left = slices.Concat(used, s.rejected, left)
	}
	if len(s.accepted) > 0 {
		return j.finish(ctx, s.accepted, left)
	}
	// The layers' own trial has audited all that there is.
	result, tr, err := j.spell(ctx, nil, left)
	tr.close()
	result.Sandbox = best.Sandbox
	return result, err
}

func newJob(t audit.Target, before evidence.Target, opt Options) *job {
	t.Gaps = before.Gaps // some show only in a launch that is left as it is
	return &job{Options: opt, target: t, before: before, method: methodOf(t, before), launches: 1, calls: map[trace.Call]bool{}}
}

// possible sets apart the candidates that cannot be tried, and drops repeats.
func (j *job) possible(all tighten.Changes) (candidates tighten.Changes, untried []rejection) {
	seen := map[string]bool{}
	for _, c := range all {
		if seen[c.String()] {
			continue
		}
		seen[c.String()] = true
		if result, reason := obstacle(c.Kind, j.method, j.before); result != "" {
			untried = append(untried, rejection{Change: c, why: reason, untried: true})
		} else if c.Kind == tighten.ReadOnly && slices.Contains(j.method.Takes, tighten.Unmount) && tighten.Innermost(j.method.Shares, c.Name).Path == "" {
			untried = append(untried, rejection{Change: c, why: "No mount in its settings leads there.", untried: true})
		} else {
			candidates = append(candidates, c)
		}
	}
	return candidates, untried
}

func (j *job) search(ctx context.Context, candidates tighten.Changes) (*search, error) {
	s := &search{}
	s.try = func(changes tighten.Changes) (string, error) {
		why, _, err := j.try(ctx, "trying to "+summary(changes[len(s.accepted):]), changes)
		return why, err
	}
	err := s.divide(candidates, false)
	j.allowForLeftovers(s)
	return s, err
}

// spell prepares the target with the changes, and returns the result but for its
// audit. The caller closes the trial.
func (j *job) spell(ctx context.Context, changes tighten.Changes, left []rejection) (*Result, *trial, error) {
	all := j.combine(changes)
	t, err := prepare(ctx, j.target, j.before, j.method, all, j.Folder)
	off := assess.LayersToTry(j.before)
	if j.method.Suggest != nil {
		untried := changesOf(off)
		for _, c := range left {
			untried = append(untried, c.Change)
		}
		j.method.Suggest(&t.Request, untried)
	}
	r := &Result{Files: t.Files, Trial: evidence.Trial{Attested: t.attested, Layers: []string{}}}
	for _, c := range all {
		if slices.Contains(off, c.Kind) && len(c.Keep) == 0 {
			r.Layers = append(r.Layers, c.Kind)
		}
	}
	r.Recipe = report.Recipe{Layers: r.Layers, Snippets: append([]report.Snippet{}, t.Snippets...)}
	for _, c := range all {
		if !j.base.Has(c.Kind, c.Name) && c.Kind != tighten.Mount {
			r.Recipe.Changes = append(r.Recipe.Changes, report.Tightening{Setting: c.String(), Result: report.Applied})
		}
	}
	for _, c := range left {
		if isMoot(c.Change, changes, j.method.Shares) {
			continue
		}
		ours, _, _ := strings.Cut(c.why, saidMark)
		change := report.Tightening{Setting: c.String(), Result: report.Breaks, Reason: ours}
		if c.untried {
			change.Result = report.Off
		}
		r.Recipe.Changes = append(r.Recipe.Changes, change)
	}
	return r, t, err
}

// finish audits the target with the changes.
func (j *job) finish(ctx context.Context, changes tighten.Changes, left []rejection) (*Result, error) {
	r, t, err := j.spell(ctx, changes, left)
	defer t.close()
	if err != nil {
		return nil, err
	}
	j.announce("auditing the result")
	r.Sandbox = &audit.Run(ctx, []audit.Target{t.target}, audit.Options{Quick: true})[0]
	if f := r.Sandbox.Failure; f != nil {
		return nil, errors.Join(ctx.Err(), errors.New("the result cannot be audited: "+f.Error()))
	}
	// A launcher may set a variable itself, beyond the reach of what is put around it.
	remaining, kept := fixesFor(j.Judge(*r.Sandbox), j.method.Shares), tighten.Changes{}
	for _, c := range changes {
		if c.Kind == tighten.Unset && remaining.Has(c.Kind, c.Name) {
			left = append(left, rejection{Change: c, why: "The launcher sets it again.", untried: true})
		} else {
			kept = append(kept, c)
		}
	}
	if len(kept) < len(changes) {
		return j.finish(ctx, kept, left)
	}
	noteStillOpen(r.Recipe.Changes, changes, remaining)
	// A limit on tasks is set as a fix, and is no layer where the workload can lift it.
	stillOff := assess.LayersToTry(*r.Sandbox)
	r.Layers = slices.DeleteFunc(r.Layers, func(layer string) bool { return layer == tighten.Pids && slices.Contains(stillOff, layer) })
	r.Recipe.Layers = r.Layers
	return r, nil
}

// noteStillOpen marks each change to a path that the audit of the result asks for again.
// It stays, since it may close a part, as with a read-only folder above a writable mount.
func noteStillOpen(listed []report.Tightening, made, remaining tighten.Changes) {
	for _, c := range made.Of(tighten.Hide, tighten.ReadOnly, tighten.Unmount) {
		i := slices.IndexFunc(listed, func(t report.Tightening) bool { return t.Setting == c.String() })
		if i >= 0 && remaining.Has(c.Kind, c.Name) {
			listed[i].Reason = "It is set, but an audit of the result still finds something open there."
		}
	}
}
