package e2e

import (
	"strings"
	"syscall"
	"testing"
)

// BenchmarkSharedRoot sets an audit of a sandbox that has the host's whole root,
// with a home of 200,000 files, beside one that has nothing.
func BenchmarkSharedRoot(b *testing.B) {
	h := newPlantedHost(b)
	h.asAlice().must(`for top in project/node_modules .cache .config/app .local/share; do for n in $(seq 50); do
		mkdir -p ~/$top/$n; (cd ~/$top/$n; seq 1000 | xargs touch); done; done`)
	audit := func(flags string) []string {
		return strings.Fields("--quick -- " + tightBwrap + flags + runProbe)
	}
	s := &shell{t: b, prefix: h.asAlice().enter, program: "sandgauge"}
	nothing, everything := audit(""), audit("--bind / /host")
	expectVerdicts(b, s.report(0, "audit", everything...).Targets[0], "reach/credentials=open reach/startup-files=grave")
	ratio(b, s.audits(nothing...), s.audits(everything...))

	// It is that of the largest process, which the probe could be.
	cmd := s.command(append([]string{"audit"}, everything...)...)
	mustRun(b, cmd)
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		b.ReportMetric(float64(usage.Maxrss<<10)/1e6, "peak-MB")
	}
}
