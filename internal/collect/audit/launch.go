package audit

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/host/places"
	"github.com/sandgauge/sandgauge/internal/host/scratch"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/probe/guest"
	"github.com/sandgauge/sandgauge/internal/probe/payload"
)

// launch is one run of the probe in one sandbox.
type launch struct {
	target Target
	dryRun func([]string)
	// started, if set, is called when the launcher runs.
	started func()
	// sendPlan, if set, is called before that. The probe's file is then waitingProbe's.
	sendPlan     func()
	waitingProbe scratch.Source
	// answered, if set, is called while the sandbox shuts down, once all is read.
	answered func()
	// workload is nil for a launch that runs none, and counter for one that is
	// not traced.
	workload *wire.Step
	counter  *counter
	// greeter is nil without --dial-host.
	greeter *greeter

	plan     wire.Plan
	evidence evidence.Target
	sandbox  driver.Sandbox
	around   Around
	// launcher is the id of the process that the driver started last.
	launcher atomic.Int64
	// inspected is set once the host has read the sandbox's processes.
	inspected atomic.Bool

	// after reads the host for the second time, and its landmarks.
	after func() (evidence.Readings, []evidence.Landmark)

	input       chan []byte
	ready, done chan struct{}
	// readers are the host's reads that overlap the probe's last steps and the shutdown.
	readers sync.WaitGroup
}

func newLaunch(t Target) *launch {
	l := &launch{
		target: t, waitingProbe: payload.Waiting, input: make(chan []byte, 8), ready: make(chan struct{}), done: make(chan struct{}),
		plan: wire.Plan{
			Nonce: rand.Text()[:12], Steps: slices.Concat([]wire.Step{holdStep}, catalog.GuestSteps()),
			// A guest that we boot has only its own /dev/kvm.
			NoKVM: host.KVMForbidden() && !t.SuppliedKernel,
		},
		evidence: evidence.Target{
			Name: t.Name, Revision: catalog.Revision, Driver: t.Kind, Settings: t.Settings, Launch: t.Public, Notes: t.Notes,
			Launcher: t.Launcher, Arguments: t.Arguments, Gaps: t.Gaps,
			FromLine: t.FromLine, StandIn: t.StandIn, SuppliedKernel: t.SuppliedKernel, Host: host.Describe(),
			Unseen: "the launcher held back the probe's output until the sandbox was gone; let the output through at once",
		},
	}
	l.after = sync.OnceValues(func() (evidence.Readings, []evidence.Landmark) {
		return guest.ReadHost(catalog.LaterHostSteps()), places.Moved(l.evidence.Landmarks)
	})
	return l
}

// withWorkload has the launch end with the user's command, or else the built-in
// heavy workload.
func (l *launch) withWorkload(command []string) *launch {
	l.workload = &wire.Step{Op: wire.Workload, Arg: wire.Heavy}
	if l.plan.Command = command; len(command) > 0 {
		l.workload.Arg = wire.Command
	}
	return l
}

// run fills in the evidence.
func (l *launch) run(ctx context.Context) {
	if err := l.target.Unavailable; err != nil {
		l.evidence.Failure = &evidence.Failure{Cause: err.Error()}
		return
	}
	dir, err := scratch.New()
	if err != nil {
		l.evidence.Failure = &evidence.Failure{Cause: err.Error()}
		return
	}
	defer func() {
		if err := dir.Close(); err != nil {
			l.evidence.Notes = append(l.evidence.Notes, "The launch's folder could not be removed. The next run tries again.")
		}
	}()

	var attaching sync.WaitGroup
	if l.counter != nil {
		attaching.Go(l.counter.open)
		defer func() { attaching.Wait(); l.evidence.Footprint = l.counter.result() }()
	}
	l.evidence.Began, l.plan.HostPID = time.Now().UnixNano(), os.Getpid()
	defer l.listenAbstract()()
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	readHost := sync.OnceValue(l.readHost)
	if l.planFollows() {
		l.sendPlan = func() {
			if readHost() != nil {
				abandon()
				return
			}
			l.input <- planLine(l.plan)
		}
	} else if err := readHost(); err != nil {
		l.evidence.Failure = &evidence.Failure{Cause: err.Error()}
		return
	}
	stopListening, err := l.prepareDials(ctx)
	if err != nil {
		l.evidence.Failure = &evidence.Failure{Cause: err.Error()}
		return
	}
	defer stopListening()
	if attaching.Wait(); l.counter != nil {
		l.plan.Steps = append(l.plan.Steps, l.counter.steps(*l.workload)...)
	} else if l.workload != nil {
		l.plan.Steps = append(l.plan.Steps, *l.workload)
	} else if l.planFollows() {
		l.plan.Steps = append(l.plan.Steps, lastHold)
	}

	decoder, began := l.converse(ctx, l.listener), time.Now()
	err = l.target.Driver.Run(ctx, &driver.Job{
		Dir: dir, Probe: driver.Probe{Open: l.probe, OpenArch: l.probeFor, ProcessName: l.plan.ProcessName()},
		Output: decoder, Input: l.input, Ready: l.ready, Done: l.done, Start: l.start, DryRun: l.dryRun,
		Found: func(s driver.Sandbox) { l.found(ctx, s) },
	})
	l.readers.Wait()
	if left, ok := errors.AsType[*driver.Leftover](err); ok {
		l.evidence.Notes, err = append(slices.Clip(l.evidence.Notes), left.Notice), left.Err
	}
	l.evidence.Failure = l.failure(ctx, err, decoder)
	if err := readHost(); err != nil {
		l.evidence.Failure = &evidence.Failure{Cause: err.Error()}
	}
	l.settleRemote(began)
}

// readHost takes the readings from before the probe's, and has the plan ask about them.
func (l *launch) readHost() error {
	m, err := glanceAtMachine(catalog.HostSteps(), l.target.Places)
	if err == nil {
		m.Fill(&l.evidence)
		askAbout(&l.plan, m.Landmarks, m.Readings)
	}
	return err
}

// planFollows reports whether the host can be read while the sandbox starts. Not if
// the launch is traced: taking in the plan would count as the engine's start-up.
func (l *launch) planFollows() bool {
	d, ok := l.target.Driver.(driver.Sealed)
	return ok && d.IsSealed() && l.counter == nil && l.dryRun == nil
}

func (l *launch) start(cmd *exec.Cmd) error {
	start := (*exec.Cmd).Start
	if l.counter != nil && l.counter.tracer != nil {
		start = l.counter.tracer.Launch
	} else if l.target.Start != nil {
		start = l.target.Start
	}
	if err := start(cmd); err != nil {
		return err
	}
	if l.launcher.Swap(int64(cmd.Process.Pid)) != 0 {
		return nil
	}
	if l.sendPlan != nil {
		l.sendPlan()
	}
	if l.started != nil {
		l.started()
	}
	return nil
}

// descends reports whether the launcher is t, or started it. An orphan still
// has the launcher's session, which no other process can join.
func (l *launch) descends(t host.Task) bool {
	for err := error(nil); err == nil; t, err = host.ReadTask(t.Parent) {
		if launcher := int(l.launcher.Load()); launcher != 0 && (t.PID == launcher || t.Session == launcher) {
			return true
		}
	}
	return false
}

func (l *launch) probe(boot wire.Boot) (io.Reader, int64, error) {
	if l.sendPlan != nil {
		return l.waitingProbe()
	}
	plan := l.plan
	plan.Boot = boot
	return payload.Probe(runtime.GOARCH, plan)
}

// listener takes each of the probe's answers, and its end.
func (l *launch) listener(step wire.Step) {
	switch {
	case step.Op == wire.End:
		close(l.done)
		if l.counter != nil {
			l.counter.stop()
		}
		l.readers.Go(func() {
			ev := &l.evidence
			ev.After, ev.Landmarks = l.after()
			ev.Landmarks = places.Settle(ev.Landmarks, places.Near(ev))
			if l.answered != nil && l.inspected.Load() {
				l.answered()
			}
		})
	case step == holdStep:
		close(l.ready)
	case step == catalog.FactsStep: // the last that is compared with the host, and after the survey
		l.readers.Go(func() { l.after() })
	case step.Op == wire.Hold && step != lastHold:
		l.counter.end(step.Arg)
		l.input <- l.release(nil)
	}
}

// found reads the sandbox's processes, and releases the probe.
func (l *launch) found(ctx context.Context, s driver.Sandbox) {
	l.evidence.HostUnproven, l.evidence.Notes = s.HostUnproven, slices.Concat(l.evidence.Notes, s.Notes)
	l.evidence.Gaps = slices.Concat(l.evidence.Gaps, s.Gaps)
	if len(s.Members) > 0 {
		if l.evidence.Detached = !l.descends(s.Members[0].Task); l.counter != nil {
			l.counter.follow(s.Members, l.evidence.Detached)
		}
	}
	begun := holdings(s)
	release := l.release(begun)
	if slices.Contains(l.plan.Steps, lastHold) {
		l.input <- release
		release = l.release(nil)
	}
	processes, err := inspect(ctx, s, begun, true)
	if err != nil {
		l.evidence.Unseen = err.Error()
	} else {
		// The launcher leads a session of its own, where a user's would be in their shell's.
		// The control has no launcher, so that session is its own.
		processes[0].InCallersSession = s.Members[0].Session == int(l.launcher.Load()) && l.target.Engine.Name != engine.Namespaces
		l.sandbox, l.evidence.Processes, l.evidence.Unseen, l.around = s, processes, "", LookAround(s)
		go l.around.Stack(ctx)
	}
	l.inspected.Store(true)
	l.input <- release
}

// failure says why there is no whole result, or is nil if there is one.
func (l *launch) failure(ctx context.Context, ran error, decoder *wire.Decoder) *evidence.Failure {
	streamErr := l.incomplete(decoder)
	if streamErr == nil {
		return nil
	}
	f := &evidence.Failure{Cause: streamErr.Error()}
	exit, launched := errors.AsType[*driver.Exit](ran)
	if launched {
		f.Output = lastWords(exit.Stderr, decoder.Noise())
	}
	// A server's words go where the report hides what is private.
	refusal, refused := errors.AsType[*driver.Refusal](ran)
	cut := errors.Is(streamErr, wire.ErrNoStart) || errors.Is(streamErr, wire.ErrNoEnd)
	switch limit, late := errors.AsType[timeout](context.Cause(ctx)); {
	case late && cut:
		if limit.blame(f); refused {
			f.Output = refusal.Error()
		}
	case refused:
		return &evidence.Failure{Cause: refusal.Cause, Output: refusal.Said}
	case !launched && ran != nil:
		f.Cause = ran.Error()
	case launched && cut:
		f.Cause += ", and the launcher ended with " + exit.Status
	}
	if errors.Is(streamErr, wire.ErrNoStart) && f.Advice == "" {
		f.Advice = advice(l.target, f, launched && exit.Status == "exit status 0")
	}
	return f
}
