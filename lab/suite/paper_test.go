//go:build lab

package suite

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// It logs the figures of docs/lab.md. The audits are those of the other tests.
func TestBesideThePaper(t *testing.T) {
	micro := defaultMicrosandbox(t)
	t.Parallel()
	gvisor, privileged := dockerWithRunsc(t), privilegedDocker(t)
	for i, a := range []audited{micro, gvisor, privileged, defaultDocker(t), defaultPodman(t)} {
		a.logFigures(t, []string{"microsandbox", "docker with runsc", "docker --privileged", "docker", "podman"}[i])
	}

	// The paper's order on leakage, and its verdicts on reconnaissance.
	const leaks = "leakage/count"
	if m, g, p := micro.number(t, leaks), gvisor.number(t, leaks), privileged.number(t, leaks); m >= g || g >= p {
		t.Errorf("leaks: microsandbox %d, gVisor %d, privileged %d", m, g, p)
	}
	micro.expect(t, want{"matrix/recon": "qualifies"})
	gvisor.expect(t, want{"matrix/recon": "with-caveats"})
}

func (a audited) logFigures(t *testing.T, name string) {
	t.Helper()
	names := func(family report.Family, result report.Result) string {
		return strings.Join(a.Checks.Family(family).With(result).Names(), " ")
	}
	t.Logf("%s: %s %s\nreachable (%d): %s\nthreads filtered: %d of %d\nceiling: %s %v\nleaks (%d + %d): %s\napplied: %s\nopen: %s",
		name, a.Engine.Name, a.Engine.Version,
		a.number(t, "surface/primitives"), names("primitive", report.Reachable),
		a.number(t, "surface/threads-filtered"), a.number(t, "surface/threads"),
		a.Checks.Get("surface/ceiling").Result, a.Checks.Get("surface/ceiling").Value,
		a.number(t, "leakage/count"), a.number(t, "leakage/extra"), names("leak", report.Leak),
		names("layer", report.Applied), names("exposure", report.Open))
}
