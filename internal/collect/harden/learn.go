package harden

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/harden/allowlist"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host/trace"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// How often each workload runs as things are, and in a row with the result.
const (
	surveyRuns = 3
	proofRuns  = 5
	// maxWidenings is how often a proof may add to the allow list and start again.
	maxWidenings = 3
)

// CanLearn reports whether the workload is a process of this host, whose calls
// the host's kernel therefore serves and sees.
func CanLearn(before evidence.Target) bool {
	return len(before.Processes) > 0 && before.Processes[0].Role == evidence.Workload
}

// HasOwnKernel reports whether a sentry or a guest's kernel serves them instead.
func HasOwnKernel(before evidence.Target) bool {
	return before.Engine.Class == report.UserspaceKernel || before.Engine.Class == report.MicroVM
}

// Learn finds the tightest settings with which the workloads run as they do now,
// and proves them. After an error there is nothing to keep.
func Learn(ctx context.Context, t audit.Target, before evidence.Target, opt Options) (*Result, error) {
	j, subject := newJob(t, before, opt), before.Processes[0]
	if result, reason := obstacle(tighten.Seccomp, j.method, before); result != "" {
		return nil, errors.New("no setting can be tried. " + reason)
	}
	var err error
	if j.recorder, err = trace.NewRecorder(); errors.Is(err, trace.ErrPrivilege) {
		return nil, errors.New("recording the workload's calls needs CAP_SYS_ADMIN on the host; run as root")
	} else if err != nil {
		return nil, err
	}
	defer j.recorder.Close()
	list, err := listWithin(before, !slices.Contains(j.method.Takes, tighten.Seccomp))
	if err != nil {
		return nil, err
	}

	judged := opt.Judge(before)
	candidates, untried := j.possible(slices.Concat(fixesFor(judged, j.method.Shares), spare(subject, j.method)))
	candidates, used, err := j.survey(ctx, surveyRuns, candidates)
	if err != nil {
		return nil, err
	}
	limits, unlimited := j.possible(j.peak.limits(judged))
	// The recording of the runtime starts where a filter is loaded, which depends
	// on the other settings. A filter that refuses nothing marks that place.
	if !j.filtered || list.NamesOnly {
		j.base = tighten.Changes{{Kind: tighten.Seccomp, Filter: &specs.LinuxSeccomp{DefaultAction: specs.ActAllow}}}
	}
	s, err := j.search(ctx, slices.Concat(candidates, limits))
	if err != nil {
		return nil, err
	}
	if len(s.accepted) == 0 && j.base != nil {
		if why, _, err := j.try(ctx, "recording the runtime", nil); err != nil || why != "" {
			return nil, cmp.Or(err, errors.New("under a filter that refuses nothing, "+why))
		}
	}

	j.base, list.Seen = nil, maps.Clone(j.calls)
	maps.Copy(list.Seen, j.runtimeCalls)
	changes, err := j.prove(ctx, s.accepted, &list)
	if err != nil {
		return nil, err
	}
	result, err := j.finish(ctx, changes, slices.Concat(used, s.rejected, untried, unlimited))
	if err != nil {
		return nil, err
	}
	if err := checkFilter(before, *result.Sandbox, list.Arch); err != nil {
		return nil, err
	}
	result.Recipe.Proof = &report.Proof{
		Workloads: len(j.Workloads), Runs: proofRuns, Launches: j.launches, Calls: namesOf(list.Seen), Added: list.Also,
		PeakMemory: j.peak.kibibytes << 10, PeakTasks: j.peak.tasks,
	}
	return result, nil
}

// listWithin returns an empty allow list, bounded by the filter in force. One that
// goes around the launcher is added to that filter, and so needs no bound.
func listWithin(before evidence.Target, aroundLauncher bool) (allowlist.List, error) {
	arch, err := seccomp.ParseArch(before.Host.Arch)
	subject, list := before.Processes[0], allowlist.List{Arch: arch, NamesOnly: aroundLauncher}
	if subject.StacksUnread != "" {
		return list, errors.New("the filter in force cannot be read, so no other can be shown to be within it: " + subject.StacksUnread)
	}
	if !aroundLauncher {
		list.Within = slices.Concat(subject.Stacks...)
	}
	return list, err
}

// prove runs the workloads with the changes and the allow list until they have
// passed proofRuns times in a row, and returns all that it ran them with. A call
// that only a later run makes is added to the list, and the count starts again.
func (j *job) prove(ctx context.Context, accepted tighten.Changes, list *allowlist.List) (tighten.Changes, error) {
	for widenings := 0; ; widenings++ {
		filter, err := list.Filter()
		if err != nil {
			return nil, err
		}
		changes := append(slices.Clip(accepted), tighten.Change{Kind: tighten.Seccomp, Filter: filter})
		var why string
		var refused []string
		run := 0
		for ; run < proofRuns && why == ""; run++ {
			if why, refused, err = j.try(ctx, fmt.Sprintf("proof %d of %d", run+1, proofRuns), changes, allowlist.Clone3); err != nil {
				return nil, err
			}
		}
		if why == "" {
			return changes, nil
		}
		missing := slices.DeleteFunc(refused, func(name string) bool {
			return slices.Contains(filter.Syscalls[0].Names, name) || slices.Contains(list.Also, name) || allowlist.HasConditions(name) && !list.NamesOnly
		})
		// A failure in the first run may be that of a program with no way back to
		// clone. One in a later run is not.
		if len(missing) == 0 && run == 1 && list.Seen[trace.Call{Name: allowlist.Clone3}] && !slices.Contains(list.Also, allowlist.Clone3) && j.failsAgain(ctx, changes) {
			missing = []string{allowlist.Clone3}
		}
		if len(missing) == 0 || widenings == maxWidenings {
			return nil, fmt.Errorf("the settings are not proved, since the workload does not do the same in every run, or cannot bear the allow list: in run %d of %d, %s", run, proofRuns, why)
		}
		list.Also = append(list.Also, missing...)
	}
}

func (j *job) failsAgain(ctx context.Context, changes tighten.Changes) bool {
	why, _, _ := j.try(ctx, "the same again", changes, allowlist.Clone3)
	return why != ""
}

// checkFilter holds the filter that the kernel really has, as the runtime compiled
// it, to the one that it had before.
func checkFilter(before, after evidence.Target, arch seccomp.Arch) error {
	if !CanLearn(after) || len(after.Processes[0].Stacks) == 0 {
		return errors.New("the allow list was asked for, and is not seen to be in force")
	}
	stacks := after.Processes[0].Stacks
	if ceiling, err := seccomp.CeilingOf(stacks, arch); err != nil {
		return err
	} else if len(ceiling.Unbounded) > 0 {
		return errors.New("the allow list was asked for, and is not in force: " + ceiling.Unbounded[0].Explain())
	}
	for _, stack := range stacks {
		for _, arch := range arch.Family() {
			if wide, err := seccomp.Beyond(stack, slices.Concat(before.Processes[0].Stacks...), arch); err != nil {
				return err
			} else if len(wide) > 0 {
				return fmt.Errorf("as the runtime compiles it, the allow list is wider than the filter in force, for %s on %s", strings.Join(wide, ", "), arch)
			}
		}
	}
	return nil
}

func namesOf(calls map[trace.Call]bool) (names []string) {
	for call := range calls {
		names = append(names, call.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
