package assess_test

import (
	"slices"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

var (
	workloadFails = answers(wire.Step{Op: wire.Workload, Arg: wire.Heavy}, wire.Item{Untried: "no fork"})
	// noSandbox leaves the workload with all that sandgauge itself has.
	noSandbox = all(asRoot, holding(allCaps), noFilter, unconfined, sharing("cgroup", "ipc", "mnt", "net", "pid", "uts"),
		process(func(p *evidence.Process) { p.Root = new(ofHost("/")) }))
)

func TestLayerTable(t *testing.T) {
	selinux := func(mode, label string) change {
		return all(func(ev *evidence.Target) { ev.Features.SELinux = mode }, thread(func(t *evidence.Thread) { t.Label = label }))
	}
	rootInside := process(func(p *evidence.Process) {
		p.UIDMap = []evidence.IDRange{{Outside: p.Threads[0].UIDs[0], Count: 1}}
	})
	mapsRoot := process(func(p *evidence.Process) { p.UIDMap = []evidence.IDRange{{Count: 65536}} })
	check(t, []row{
		{
			"all on", container(),
			"layer/seccomp=applied; layer/apparmor=applied; layer/selinux=skipped; layer/user-ns=applied; " +
				"layer/cap-drop=applied; layer/no-new-privs=applied; layer/pids-max=applied; matrix/hardening=qualifies",
		},
		{"no filter", container(noFilter), "layer/seccomp=off; surface/ceiling=unbounded; matrix/escape=does-not-qualify"},
		{"a filter that allows all", container(filteredBy(filter(seccomp.Allow, seccomp.Allow))), "layer/seccomp=off"},
		{"a filter that is no program", container(filteredBy(seccomp.Stack{{1}})), "layer/seccomp=unmeasured; surface/ceiling=unmeasured"},
		{"an unread filter", container(unreadFilter), "layer/seccomp=unmeasured; surface/ceiling=unmeasured"},
		{
			"an unread filter that killed a call", container(unreadFilter, answers(catalog.PrimitivesStep, wire.Item{Name: "bpf", Signal: "SIGSYS"})),
			"layer/seccomp=applied; primitive/bpf=denied",
		},
		{"no profile", container(unconfined), "layer/apparmor=off"},
		{"an unread label", container(thread(func(t *evidence.Thread) { t.Label = "" })), "layer/apparmor=unmeasured"},
		{"SELinux", container(selinux("enforcing", "u:r:container_t:s0")), "layer/selinux=applied"},
		{"permissive SELinux", container(selinux("permissive", "u:r:container_t:s0")), "layer/selinux=off"},
		{"the host's users", container(sharing("user")), "layer/user-ns=off; layer/cap-drop=applied"},
		{"root is mapped, and out of reach", container(mapsRoot), "layer/user-ns=applied"},
		{"root inside", container(rootInside), "layer/user-ns=applied; layer/user-ns~is root in a user namespace"},
		{"capabilities inside", container(holding(sysAdmin)), "layer/cap-drop=applied; layer/cap-drop~holds SYS_ADMIN"},
		{"root is mapped, and in reach", container(mapsRoot, holding(setUID)), "layer/user-ns=off"},
		{"CAP_SYS_ADMIN", container(asRoot, holding(sysAdmin)), "layer/cap-drop=off"},
		{"CAP_SYS_ADMIN to regain", container(asRoot, regaining(sysAdmin)), "layer/cap-drop=off; layer/no-new-privs=off"},
		{"no sandbox", container(noSandbox), "engine/class=none; matrix/escape=does-not-qualify; matrix/recon=does-not-qualify; matrix/hardening=unmeasured"},
	})
}

func trial(relaunch evidence.Target, layers ...string) change {
	return func(ev *evidence.Target) {
		ev.Trials = append(ev.Trials, evidence.Trial{Layers: layers, Sandbox: &relaunch})
	}
}

var refusesKeys = answers(catalog.PrimitivesStep, wire.Item{Name: evidence.FilterTestPrimitive, Syscall: evidence.FilterTestSyscall, Errno: "EPERM"})

func TestTrialTable(t *testing.T) {
	attested := func(ev *evidence.Target) { ev.Trials[0].Attested = ev.Trials[0].Layers }
	fails := func(ev *evidence.Target) { ev.Failure = &evidence.Failure{Cause: "it died"} }
	profileTest := wire.Step{Op: wire.Read, Arg: evidence.ProfileTestFile}
	check(t, []row{
		{"it works", container(noFilter, trial(container(refusesKeys), "seccomp")), "layer/seccomp=stackable; matrix/hardening=qualifies"},
		{"it changes nothing", container(noFilter, trial(container(noFilter), "seccomp")), "layer/seccomp=ignored; matrix/hardening=with-caveats"},
		{"the launch fails", container(noFilter, trial(container(fails), "seccomp")), "layer/seccomp=breaks; layer/seccomp~It died"},
		{"the workload fails", container(noFilter, trial(container(workloadFails), "seccomp")), "layer/seccomp=breaks"},
		{"another layer may be to blame", container(noFilter, trial(container(fails), "seccomp", "user-ns")), "layer/seccomp=off"},
		{"it was not seen to refuse", container(noFilter, trial(container(), "seccomp")), "layer/seccomp=off"},
		{"it could not be read", gVisor(noFilter, trial(gVisor(unreadFilter), "seccomp")), "layer/seccomp=off"},
		{"our wrapper saw it refuse", gVisor(noFilter, trial(gVisor(unreadFilter), "seccomp"), attested), "layer/seccomp=stackable"},
		{
			"a profile refuses its test",
			container(unconfined, guestFile(profileTest.Arg, "quiet"), trial(container(answers(profileTest, wire.Item{Name: profileTest.Arg, Errno: "EACCES"})), "apparmor")),
			"layer/apparmor=stackable",
		},
		{"a profile is only a label", container(unconfined, guestFile(profileTest.Arg, "quiet"), trial(container(guestFile(profileTest.Arg, "quiet")), "apparmor")), "layer/apparmor=off"},
		{
			"the launcher has no such setting",
			container(noFilter, func(ev *evidence.Target) {
				ev.Trials = []evidence.Trial{{Layers: []string{"seccomp"}, Result: report.NotExposed}}
			}),
			"layer/seccomp=not-exposed",
		},
		{"the workload fails as it is", container(noFilter, workloadFails), "layer/seccomp=off; layer/seccomp~not tried"},
	})
}

func TestWhichLayersAreTried(t *testing.T) {
	if got := assess.LayersToTry(container(noFilter, unconfined)); !slices.Equal(got, []string{"seccomp", "apparmor"}) {
		t.Errorf("got %q", got)
	}
	if got := slices.Concat(assess.LayersToTry(container(noFilter, workloadFails)), assess.LayersToTry(container(noSandbox))); len(got) > 0 {
		t.Errorf("no trial can prove anything, and got %q", got)
	}
}

func TestTheHardenedTargetIsTheBestTrialThatWorked(t *testing.T) {
	relaunch := container(unconfined, refusesKeys)
	ev := container(noFilter, unconfined, sharing("user"),
		trial(relaunch, "seccomp", "user-ns", "apparmor"), trial(relaunch, "seccomp"), trial(relaunch, "seccomp", "user-ns"), trial(relaunch, "apparmor"))
	best, found := assess.BestTrial(ev)
	if !found || !slices.Equal(best.Layers, []string{"seccomp", "user-ns"}) {
		t.Fatalf("got %q", best.Layers)
	}
	expect(t, assess.Hardened(assess.Target(ev, options), best, options), "layer/seccomp=applied", "layer/user-ns=applied", "layer/apparmor=ignored")
}
