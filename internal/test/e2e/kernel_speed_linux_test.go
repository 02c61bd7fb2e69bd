package e2e

import (
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/sandgauge/sandgauge/internal/advisory/installed"
	"github.com/sandgauge/sandgauge/internal/files/stored"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/probe/payload"
)

// BenchmarkKernelShare gives what judging the host's kernel adds to a quick audit of
// runc. No flag turns that off, so each of its four parts is timed alone, in turn
// with whole audits. Parts that overlap in an audit are counted in full.
func BenchmarkKernelShare(b *testing.B) {
	s := newShell(b).needNamespaces("runc")
	s.audits("--quick", "runc", "--evidence", "raw.json")()
	data, _ := os.ReadFile(s.dir + "/raw.json")
	doc, err := stored.Parse("raw.json", data)
	if err != nil {
		b.Fatal(err)
	}
	with, without := doc.Evidence.Targets[0], doc.Evidence.Targets[0]
	without.Linux, without.Host.Kernel = nil, ""
	db, _ := upstream.Embedded()
	judging := assess.Options{Advisories: db, AsOf: report.DateOf(time.Now())}

	seed, _ := upstream.Seed()
	seed.Engines = slices.DeleteFunc(seed.Engines, func(p *upstream.Project) bool { return p.Kind == upstream.OfEngine && p.Name != "firejail" }) // a database needs one
	advisories, _ := seed.Encode()
	probe := func(steps ...wire.Step) func() {
		file, _, _ := payload.Probe(runtime.GOARCH, wire.Plan{Deadline: 60, Steps: steps})
		program, _ := io.ReadAll(file)
		path := writeFile(b, tempDir(b)+"/probe", string(program))
		return func() { mustRun(b, exec.Command(path)) }
	}
	parts := []struct {
		name       string
		work, less func()
	}{
		{"audit", s.audits("--quick", "runc"), func() {}},
		{"read", func() { installed.Kernel() }, func() {}},
		{"load", func() { db, _ := upstream.Decode(advisories); db.Resolve() }, func() {}},
		{"probe", probe(catalog.FeaturesStep), probe()},
		{"judge", func() { assess.Target(with, judging) }, func() { assess.Target(without, judging) }},
	}
	ms := make([]float64, len(parts))
	for b.Loop() {
		for i, part := range parts {
			began := time.Now()
			part.less()
			less := time.Since(began)
			part.work()
			ms[i] += (time.Since(began) - 2*less).Seconds() * 1000
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, part := range parts {
		b.ReportMetric(ms[i]/float64(b.N), part.name+"-ms")
	}
	added := ms[1] + ms[2] + ms[3] + ms[4]
	b.ReportMetric(100*added/(ms[0]-added), "%-added")
}
