package harden

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/harden/wrapper"
	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/host/trace"
)

// ErrFlaky reports a workload whose failures say nothing of the settings.
var ErrFlaky = errors.New("the workload does not succeed every time")

// firstLimit is for a run of a workload whose pace is not yet known.
const firstLimit = 15 * time.Minute

// job runs the user's workloads, each in a sandbox of its own, and holds every run
// to those that had no change.
type job struct {
	Options
	target audit.Target
	before evidence.Target
	method tighten.Method
	// base goes with every launch.
	base tighten.Changes
	// recorder is nil where the host cannot see the workload's calls. Its exit
	// status then decides alone.
	recorder *trace.Recorder
	launches int

	// usual holds the refusals of each workload's unchanged runs.
	usual [][]refusals
	// slowest and peak are over all those runs.
	slowest time.Duration
	peak    usage
	// filtered is set if the sandbox loads a filter of its own.
	filtered bool
	// calls are those of the workloads in each run that succeeded, and
	// runtimeCalls those of the sandbox itself with the latest settings that did.
	calls, runtimeCalls map[trace.Call]bool
}

type usage struct{ kibibytes, tasks int64 }

func (u usage) max(v usage) usage { return usage{max(u.kibibytes, v.kibibytes), max(u.tasks, v.tasks)} }

// outcome is how one run went.
type outcome struct {
	trace.Recording
	// failure is empty if the sandbox started and the workload succeeded.
	failure string
	// unconnected is set if it was cut off from the network, and tried to use it.
	unconnected bool
}

// run launches one workload. watch is called with the id of the probe's process
// before the workload starts, if that is recorded.
func (j *job) run(ctx context.Context, doing string, changes tighten.Changes, workload []string, watch func(pid int)) (o outcome, err error) {
	t, err := prepare(ctx, j.target, j.before, j.method, j.combine(changes), "")
	defer t.close()
	if err != nil {
		return o, err
	}
	// A change that makes a run this much slower has broken it.
	limit := cmp.Or(j.target.Timeout, firstLimit)
	if len(changes) > 0 {
		limit = min(limit, 15*j.slowest+30*time.Second)
	}
	j.announce(doing)
	if j.recorder == nil {
		o.failure, err = failureOf(audit.Exercise(ctx, t.target, workload, limit, func(driver.Sandbox) {}))
		return o, cmp.Or(ctx.Err(), err)
	}

	if err := j.recorder.Reset(); err != nil {
		return o, err
	}
	var followed bool
	var watchErr error
	var unconnected func() bool
	seen := audit.Exercise(ctx, t.target, workload, limit, func(s driver.Sandbox) {
		if followed = len(s.Members) > 0 && s.Members[0].Role == evidence.Workload; !followed {
			return
		}
		var others []int
		for _, m := range s.Members[1:] {
			others = append(others, m.PID)
		}
		pid := s.Members[0].PID
		j.recorder.Follow(pid, others)
		if changes.Has(tighten.NoNetwork, "") {
			unconnected, watchErr = watchConnections(pid)
		}
		if watch != nil {
			watch(pid)
		}
	})
	o.unconnected = unconnected != nil && unconnected()
	if o.failure, err = failureOf(seen); err == nil {
		o.Recording, err = j.recorder.Take()
	}
	if err == nil && o.failure == "" && (!followed || len(o.Workload.Calls) == 0) {
		err = fmt.Errorf("the workload's calls were not seen: %s", cmp.Or(seen.Unseen, "it is no process of this host"))
	}
	return o, cmp.Or(ctx.Err(), watchErr, err)
}

// runWhole repeats a run of which events were lost, a few times.
func (j *job) runWhole(ctx context.Context, doing string, changes tighten.Changes, workload []string, watch func(pid int)) (o outcome, err error) {
	for range 3 {
		if o, err = j.run(ctx, doing, changes, workload, watch); !errors.Is(err, trace.ErrLost) {
			break
		}
	}
	return o, err
}

func (j *job) announce(doing string) {
	j.launches++
	j.Progress(fmt.Sprintf("launch %d: %s", j.launches, doing))
}

// failureOf says how a launch failed. An error is a fault of ours.
func failureOf(seen evidence.Target) (string, error) {
	if f := seen.Failure; f != nil && strings.Contains(f.Output, wrapper.Name) {
		return "", errors.New(f.Output)
	} else if f != nil {
		return "the launch fails: " + f.Cause + saying(f.Output), nil //nolint:nilerr // that is an answer, and no fault of ours
	}
	for _, r := range seen.Guest {
		if r.Op != wire.Workload || len(r.Items) == 0 || r.Items[0].Untried == "" {
			continue
		}
		how, said := r.Items[0].Untried, string(r.Items[0].Data)
		if !regexp.MustCompile(`^(exit status \d+|signal: [a-z ()]+|` + wire.TimedOut + `)$`).MatchString(how) {
			how, said = "it cannot start", how // which quotes the command
		}
		return "the workload fails: " + how + saying(said), nil
	}
	return "", nil
}

// saidMark sets a launcher's or a workload's words apart from ours. They go to the
// user's terminal, and into no report.
const saidMark = "\n"

func saying(output string) string {
	const most = 300
	if output = strings.Join(strings.Fields(output), " "); output == "" {
		return ""
	}
	if len(output) > most { // a crash gives its cause first, and a script last
		output = strings.ToValidUTF8(output[:most/2]+" ... "+output[len(output)-most/2:], "")
	}
	return saidMark + "it said: " + output
}

// survey runs each workload as things are, and returns the candidates that are
// left once those that it was seen to use are rejected.
func (j *job) survey(ctx context.Context, times int, candidates tighten.Changes) (left tighten.Changes, rejected []rejection, err error) {
	why := make([]string, len(candidates))
	for _, workload := range j.Workloads {
		var usual []refusals
		for i := range times {
			var ends []func()
			began := time.Now()
			o, err := j.runWhole(ctx, "the workload, as things are", nil, workload, func(pid int) { ends = append(ends, j.watch(pid, candidates, why)) })
			took := time.Since(began)
			for _, end := range ends {
				end()
			}
			switch {
			case err != nil:
				return nil, nil, err
			case o.failure != "" && i > 0:
				return nil, nil, fmt.Errorf("%w, and it must be safe to repeat: in run %d of %d, with nothing changed, %s", ErrFlaky, i+1, times, o.failure)
			case o.failure != "":
				return nil, nil, errors.New("with nothing changed, " + o.failure)
			}
			usual, j.slowest, j.filtered = append(usual, refusalsOf(o.Workload)), max(j.slowest, took), o.Filtered
			j.keep(o)
		}
		j.usual = append(j.usual, usual)
	}
	for i, c := range candidates {
		if why[i] == "" {
			left = append(left, c)
		} else {
			rejected = append(rejected, rejection{Change: c, why: why[i]})
		}
	}
	return left, rejected, nil
}

// watch follows an unchanged run. What it returns ends that, and notes why each
// candidate that the workload used cannot go.
func (j *job) watch(pid int, candidates tighten.Changes, why []string) (end func()) {
	used := map[int]func() bool{}
	for i, c := range candidates {
		writes := c.Kind == tighten.ReadOnly && c.Except == nil && tighten.Innermost(j.method.Shares, c.Name).Path == c.Name
		if c.Kind != tighten.Unmount && c.Kind != tighten.Hide && !writes || why[i] != "" {
			continue
		}
		if seen, err := watchUse(pid, c, j.method.Shares); err == nil {
			used[i] = seen
		} else if !writes { // a trial shows a refused write anyway
			why[i] = "whether the workload uses it cannot be seen: " + err.Error()
		}
	}
	peak := watchUsage(j.recorder.InWorkload)
	return func() {
		j.peak = j.peak.max(peak())
		var closing sync.WaitGroup // each waits for a grace period
		for i, seen := range used {
			closing.Go(func() {
				switch used := seen(); {
				case used && candidates[i].Kind == tighten.ReadOnly:
					why[i] = "the workload writes there"
				case used:
					why[i] = "the workload opens it"
				}
			})
		}
		closing.Wait()
	}
}

func (j *job) keep(o outcome) {
	maps.Copy(j.calls, o.Workload.Calls)
	j.runtimeCalls = o.Runtime.Calls
}

// try runs every workload with the changes. It returns why one did not run as it
// did without them, and the calls that were newly refused. Those in expected do
// not count.
func (j *job) try(ctx context.Context, doing string, changes tighten.Changes, expected ...string) (why string, refused []string, err error) {
	var passed []outcome
	for i, workload := range j.Workloads {
		o, err := j.runWhole(ctx, doing, changes, workload, nil)
		if err != nil {
			return "", nil, err
		}
		refused = slices.DeleteFunc(newRefusals(refusalsOf(o.Workload), j.usual[i]), func(name string) bool { return slices.Contains(expected, name) })
		calls := describeRefusals(refused, o.Workload)
		switch {
		case o.failure != "" && calls != "":
			return "it is refused " + calls + ", and " + o.failure, refused, nil
		case o.failure != "":
			return o.failure, nil, nil
		case calls != "":
			return "the workload exits 0, but is refused " + calls, refused, nil
		case o.unconnected:
			return "the workload exits 0, but a connection of its fails", nil, nil
		}
		passed = append(passed, o)
	}
	for _, o := range passed {
		j.keep(o)
	}
	return "", nil, nil
}
