package assess

import (
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

func TestRemoteVMsOwnDiskIsNotTheHosts(t *testing.T) {
	survey := wire.Record{Step: catalog.SurveyStep, Items: []wire.Item{{Name: "/dev/vda", Node: &wire.Node{Type: wire.Block}}}}
	for ownKernel, want := range map[bool]report.Result{true: report.Unmeasured, false: report.Open} {
		s := observe(evidence.Target{Guest: evidence.Readings{survey}, HostUnproven: true, Remote: &evidence.Remote{OwnKernel: ownKernel}})
		if c := exposures(s).Get("exposure/host-disk"); c.Result != want {
			t.Errorf("with a kernel of its own: %v: got %+v", ownKernel, c)
		}
	}
}

func TestSavedUptimeIsCarriedForwardAndClearsNothing(t *testing.T) {
	uptime := func(seconds string) evidence.Readings {
		step := wire.Step{Op: wire.Read, Arg: "/proc/uptime"}
		return evidence.Readings{
			{Step: step, Items: []wire.Item{{Name: step.Arg, Data: []byte(seconds + " 0\n")}}},
			{Step: catalog.FactsStep, Items: []wire.Item{{Name: "sysinfo/uptime", Data: []byte(seconds)}, {Name: "clock/boottime", Data: []byte(seconds)}}},
		}
	}
	for guest, want := range map[string]report.Result{"8602": report.Leak, "5000": report.Unmeasured, "2": report.Unmeasured} {
		s := observe(evidence.Target{
			Guest: uptime(guest), Before: uptime("5000"), HostUnproven: true,
			Remote: &evidence.Remote{Supplied: true, OwnKernel: true, AgeAtStart: 3600, AgeAtEnd: 3605},
		})
		if c := leaks(s).Get("leak/uptime"); c.Result != want {
			t.Errorf("a guest's uptime of %s: got %+v", guest, c)
		}
	}
}
