package assess_test

import (
	"slices"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// inspected makes a sandbox one that was found running. What its probe was to
// see becomes the host's view of the files of its last process.
func inspected(ev *evidence.Target) {
	if ev.Running == nil {
		ev.Running = &evidence.Running{Replaced: new(false)}
	}
	survey, _ := ev.Guest.Get(catalog.SurveyStep)
	survey.Step, ev.Guest = catalog.SurveyStep, nil
	ev.Running.Views = append(ev.Running.Views, evidence.View{PIDs: []int{ev.Processes[len(ev.Processes)-1].PID}, Survey: survey})
}

// with adds a tight process to a running sandbox, and changes that one.
func with(name string, role evidence.Role, changes ...change) change {
	return func(ev *evidence.Target) {
		p := container().Processes[0]
		p.PID, p.Name, p.Role = p.PID+len(ev.Processes), name, role
		ev.Processes = append(ev.Processes, p)
		all(changes...)(ev)
		inspected(ev)
	}
}

func withoutViews(ev *evidence.Target) { ev.Running = &evidence.Running{} }

func TestRunningExposures(t *testing.T) {
	const unseenFiles = "runtime-socket=unmeasured host-root=unmeasured host-disk=unmeasured home=unmeasured cluster-token=unmeasured nested-kvm=unmeasured"
	gofer := func(changes ...change) evidence.Target {
		return gVisor(withoutViews, with("gofer", evidence.Helper, changes...))
	}
	checkExposures(t, []row{
		{"a tight container", container(inspected), ""},
		{"Docker's socket", container(sees("/s", ofHost("/run/docker.sock")), inspected), "runtime-socket=grave"},
		{"a /dev/kvm, which inspect does not open", container(sees("/dev/kvm", kvm), inspected), "nested-kvm=unmeasured"},
		{"a privileged helper", container(inspected, with("shim", evidence.Helper, asRoot, holding(allCaps), sharing("pid"))), ""},
		{"a VM's files", microVM(withoutViews), unseenFiles},
		{"a sentry whose gofer was not read", gVisor(withoutViews), unseenFiles},
		{"a tight gofer", gofer(), "nested-kvm=unmeasured"},
		{"a gofer with the root", gofer(sees("/h", ofHost("/"))), "host-root=grave nested-kvm=unmeasured"},
		{"a gofer with a home", gofer(sees("/h", readOnly(ofHost("/home/alice")))), "home=open nested-kvm=unmeasured"},
		{"a gofer with a token", gofer(sees("/serviceaccount/token", plainFile)), "cluster-token=open nested-kvm=unmeasured"},
		{"a gofer with a socket", gofer(sees("/s", ofHost("/run/docker.sock"))), "runtime-socket=unmeasured nested-kvm=unmeasured"},
		{"a gofer with a disk", gofer(sees("/d", disk)), "host-disk=unmeasured nested-kvm=unmeasured"},
		{"a sentry that holds the root", gVisor(holds("5", ofHost("/")), withoutViews, with("gofer", evidence.Helper)), "host-root=grave nested-kvm=unmeasured"},
	})
}

func TestTheWorstProcessStandsInAnyOrder(t *testing.T) {
	type step struct {
		change
		verdict string
	}
	unreadCgroup := process(func(p *evidence.Process) { p.Pids = evidence.CgroupLimit{} })
	noLimit := process(func(p *evidence.Process) { p.Pids = evidence.CgroupLimit{Known: true} })
	for id, betterToWorse := range map[string][]step{
		"exposure/host-root": {
			{all(), "closed"}, {cutShort(catalog.SurveyStep), "unmeasured"}, {sees("/h", readOnly(ofHost("/"))), "open"}, {sees("/h", ofHost("/")), "grave"},
		},
		"layer/pids-max": {{all(), "applied"}, {unreadCgroup, "unmeasured"}, {noLimit, "off"}},
	} {
		for i, worse := range betterToWorse {
			for _, better := range betterToWorse[:i] {
				ev := container(better.change, inspected, with("culprit", evidence.Workload, worse.change))
				for range 2 {
					expect(t, assess.Target(ev, options), id+"="+worse.verdict, id+`~"culprit"`)
					slices.Reverse(ev.Processes)
				}
			}
		}
	}
}

func TestRunningSandboxAsAWhole(t *testing.T) {
	second := func(changes ...change) evidence.Target {
		return container(inspected, with("second", evidence.Workload, changes...))
	}
	replaced := func(ev *evidence.Target) { ev.Running.Replaced = new(true) }
	check(t, []row{
		{"what takes a probe", container(inspected), "primitive/bpf=unmeasured; leak/uptime=unmeasured; surface/devices=unmeasured; matrix/recon=unmeasured"},
		{"two alike", second(), "surface/threads=2; surface/threads-filtered=2; surface/ceiling=4; layer/seccomp=applied; engine/kernel=host"},
		{"two filters", second(filteredBy(filter(seccomp.Allow, refuse, "read", "getpid"))), "surface/ceiling=5"},
		{"one unfiltered", second(noFilter), "surface/threads-filtered=1; surface/ceiling=unbounded; layer/seccomp=off"},
		{"one filter unread", second(unreadFilter), "surface/ceiling=unmeasured; layer/seccomp=unmeasured"},
		{"an unfiltered helper", container(inspected, with("shim", evidence.Helper, noFilter)), "surface/threads=1; layer/seccomp=applied"},
		{"the engine is as it was", container(inspected), "cadence/restart-due=0"},
		{"the engine was replaced", container(inspected, replaced), "cadence/restart-due=1"},
		{"a sentry", gVisor(withoutViews), "engine/kernel=userspace; cadence/restart-due=unmeasured"},
		{"no version", container(inspected, func(ev *evidence.Target) { ev.Engine.Version = "" }), "engine/version=unmeasured; engine/name=runc"},
		{
			"another user's", container(inspected, otherUsers, func(ev *evidence.Target) { ev.Engine = report.Engine{} }),
			"engine/class=unmeasured; engine/class~root; engine/kernel=host",
		},
		{
			"it has ended", container(inspected, process(func(p *evidence.Process) { p.Threads = nil })),
			"engine/kernel=unmeasured; exposure/host-root=unmeasured; layer/seccomp=unmeasured; matrix/escape=unmeasured",
		},
	})

	processes := assess.Target(second(noFilter), options).Processes
	if len(processes) != 2 || processes[0].Layers["seccomp"] != report.Applied || processes[1].Layers["seccomp"] != report.Off || len(processes[1].Tasks) != 1 {
		t.Errorf("each process should have its own layers and threads: %+v", processes)
	}
}

func TestARunningSandboxInheritsNothingFromUs(t *testing.T) {
	weToo := func(ev *evidence.Target) { ev.Self.Threads[0].NoNewPrivs = true }
	audited, running := assess.Target(container(weToo), options), assess.Target(container(weToo, inspected), options)
	if !audited.Checks.Get("layer/no-new-privs").Inherited || running.Checks.Get("layer/no-new-privs").Inherited {
		t.Error("only a sandbox that we started can inherit a layer")
	}
}
