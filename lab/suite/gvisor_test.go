//go:build lab

package suite

import (
	"os"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// expectCurrentGVisor wants a release whose sentry is a program of its own.
func (a audited) expectCurrentGVisor(t *testing.T) {
	t.Helper()
	a.expect(t, want{
		"engine/name": "gvisor", "engine/version": versionOf(t, programs+"/gvisor/runsc"), "engine/kernel": "userspace",
		"layer/seccomp": "applied", "surface/threads-filtered": a.number(t, "surface/threads"),
	})
	if ceiling := a.number(t, "surface/ceiling"); ceiling > 120 {
		t.Errorf("the sentry's filter allows %d calls", ceiling)
	}
	if verdict := a.Checks.Get("matrix/patching"); verdict.Result == report.Unmeasured {
		t.Errorf("there is no patch verdict: %s", verdict.Reason)
	}
}

func TestRealGVisor(t *testing.T) {
	t.Setenv("PATH", needPrograms(t, "gvisor")+":"+os.Getenv("PATH"))
	alone := measure(t, "gvisor", "runsc")
	alone.expectCurrentGVisor(t)
	alone.expect(t, want{
		"leak/meminfo-total": "leak", "leak/dmi-product-name": "leak", "leakage/count": 2,
		"layer/apparmor": "ignored", "layer/pids-max": "stackable",
	})
	expectNothingLeft(t, "true", "boot", "runsc")
}

func TestRealGVisorUnderDocker(t *testing.T) {
	needPrograms(t, "gvisor")
	needDocker(t)
	measure(t, "docker-gvisor", "--quick", "--runtime", "gvisor", "docker").expectCurrentGVisor(t)
	root.keep(t, "docker", "gvisor", "--runtime gvisor")
	kept := root.inspect(t, "--filters", "gvisor")[0]
	kept.expectCurrentGVisor(t)
	kept.expect(t, nothingOpen)
	kept.expect(t, want{"cadence/restart-due": 0})
	root.harden(t, "--runtime gvisor docker").expect(t, want{"layer/pids-max": "stackable", "layer/apparmor": "ignored"})
	expectNothingLeft(t, dockerState, "boot", "--runtime", "gvisor", "docker")
}

func podUnderGVisor(t *testing.T) {
	needPrograms(t, "gvisor")
	root.sh(t, asAdmin+`kubectl create --validate=false -f - <<END
{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "gvisor-current"}, "handler": "gvisor"}
END`)
	t.Cleanup(func() { root.sh(t, asAdmin+"kubectl delete runtimeclass gvisor-current") })
	measure(t, "kubernetes-gvisor", "kubernetes", "--reader", "--node=node-a", "--runtime-class=gvisor-current").expectCurrentGVisor(t)
}
