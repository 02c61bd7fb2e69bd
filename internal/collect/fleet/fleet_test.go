package fleet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/fleet"
	"github.com/sandgauge/sandgauge/internal/collect/kube"
	"github.com/sandgauge/sandgauge/internal/driver/control"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/diff"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/render"
	"github.com/sandgauge/sandgauge/internal/test/cputime"
)

const (
	oldRunc  = "1.1.5"
	parallel = 4
)

var launched = sync.OnceValue(func() evidence.Target {
	return audit.Run(context.Background(), []audit.Target{{Kind: "control", Driver: control.Driver{}}}, audit.Options{Quick: true})[0]
})

// sample returns the readings that simulated pods give.
func sample(t testing.TB) evidence.Target {
	t.Setenv("SANDGAUGE_NO_KVM", "1")
	ev := launched()
	if ev.Failure != nil {
		t.Skipf("the control, whose readings are replayed, does not start here: %v", ev.Failure)
	}
	return ev
}

func nodes(pool string, count int, like node) (list []node) {
	for i := range count {
		like.name, like.pool = fmt.Sprintf("%s%s%s-%04d", pool, like.runc, like.fault, i), pool
		list = append(list, like)
	}
	return list
}

// measure runs a fleet as the command does.
func measure(ctx context.Context, t testing.TB, c *cluster, readers bool) *report.Report {
	t.Helper()
	db, err := upstream.Embedded()
	if err != nil {
		t.Fatal(err)
	}
	config := kube.Config{Namespace: "ns", Timeout: time.Minute}
	if readers {
		config.ReaderNamespace = "ns"
	}
	plan, err := fleet.Survey(ctx, c, fleet.Selection{}, config.Template)
	if err != nil {
		t.Fatal(err)
	}
	session := kube.Open(ctx, c, config)
	targets, coverage := plan.Run(ctx, session, fleet.Options{Parallel: parallel, Judge: assess.Options{Advisories: db, AsOf: db.Date()}})
	if err := session.Close(); err != nil || len(c.pods) > 0 {
		t.Errorf("%d pods are left: %v", len(c.pods), err)
	}
	r := &report.Report{AsOf: db.Date(), Targets: targets, Coverage: &coverage}
	assess.Finish(r)
	return r
}

func TestOddOnesComeFirst(t *testing.T) {
	c := newCluster(sample(t), map[string]string{"sandboxed": "runsc"},
		slices.Concat(nodes("a", 5, node{}), nodes("a", 1, node{runc: oldRunc}), nodes("b", 2, node{}), nodes("b", 1, node{fault: "down"}))...)
	r := measure(t.Context(), t, c, true)
	var got []string
	for _, target := range r.Targets {
		got = append(got, fmt.Sprint(target.Name, ":", len(target.Nodes.Names)))
	}
	want := "Default@a+2:1 sandboxed@a:5 sandboxed@a+2:1 sandboxed@b:2 Default@b+2:1 sandboxed@b+2:1 Default@a:5 Default@b:2"
	if strings.Join(got, " ") != want || *r.Coverage != (report.Coverage{Measured: 16, Of: 18}) {
		t.Errorf("got %v, %+v\nwant %s", got, r.Coverage, want)
	}
	if c.most > parallel {
		t.Errorf("%d nodes were measured at once", c.most)
	}

	var text bytes.Buffer
	if err := render.Fleet(&text, r, render.Options{}); err != nil {
		t.Fatal(err)
	}
	for _, phrase := range []string{
		"measured 16 of 18", "It has runc 1.1.5, where the 5 nodes of Default@a have runc 1.3.4.",
		"named after runsc, and its pods run on the node's own kernel", "The node is not ready.",
	} {
		if !strings.Contains(strings.Join(strings.Fields(text.String()), " "), phrase) {
			t.Errorf("the text lacks %q:\n%s", phrase, &text)
		}
	}
	for line := range strings.Lines(text.String()) {
		if len(line) > render.Width+1 {
			t.Errorf("too wide: %s", line)
		}
	}
}

// The clock is simulated too, so a node can hang for its whole timeout.
func TestAFaultIsOneRowsReason(t *testing.T) {
	ev := sample(t)
	for fault, reason := range map[string]string{
		"image": "cannot get the image", "stuck": "within 1m0s", "cut": "cut short", "elsewhere": "not proven", "down": "not ready",
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(ev, nil, slices.Concat(nodes("a", 1, node{}), nodes("a", 2, node{fault: fault}))...)
			r := measure(t.Context(), t, c, true)
			if len(r.Targets) != 2 || !strings.Contains(r.Targets[0].Error, reason) || r.Targets[1].Error != "" || r.Coverage.Measured != 1 {
				t.Fatalf("%s: %d rows, %+v, %q", fault, len(r.Targets), r.Coverage, r.Targets[0].Error)
			}
			if good := r.Targets[0].Checks.With(report.Closed, report.Virtualized, report.Applied); len(good) > 0 {
				t.Errorf("%s: good news from a failure: %v", fault, good.Names())
			}
			// Two lists, two watches and the clean-up; a pod is made, and used or removed.
			if calls := c.calls.Load(); calls > 5+3*2*2 {
				t.Errorf("%s: %d requests for three nodes", fault, calls)
			}
		})
	}
}

func TestARefusedWatch(t *testing.T) {
	ev := sample(t)
	refusals := 0
	for _, c := range []struct {
		name    string
		refuses func(url.Values) bool
		said    string
	}{
		// So does Kubernetes 1.34 on etcd 3.4.16, while no pod changes.
		{"one that needs the newest state", func(q url.Values) bool { return q.Get("resourceVersion") != "0" }, ""},
		{"the first two", func(url.Values) bool { refusals++; return refusals <= 2 }, ""},
		{"all", func(url.Values) bool { return true }, "Too large resource version"},
	} {
		synctest.Test(t, func(t *testing.T) {
			cluster := newCluster(ev, nil, nodes("a", 1, node{})...)
			cluster.refuses = c.refuses
			if got := measure(t.Context(), t, cluster, true).Targets[0].Error; (got == "") != (c.said == "") || !strings.Contains(got, c.said) {
				t.Errorf("%s: got %q, want %q", c.name, got, c.said)
			}
		})
	}
}

func TestAnInterruptLeavesNothing(t *testing.T) {
	ev := sample(t)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if r := measure(ctx, t, newCluster(ev, nil, nodes("a", 20, node{fault: "stuck"})...), true); r.Coverage.Of != parallel {
			t.Errorf("%d nodes were started", r.Coverage.Of)
		}
	})
}

func TestWithoutAReaderNothingIsCompared(t *testing.T) {
	checks := measure(t.Context(), t, newCluster(sample(t), nil, nodes("a", 1, node{})...), false).Targets[0].Checks
	if compared := slices.Concat(checks.Family("layer"), checks.Family("leak").With(report.Leak, report.Virtualized), checks.Family("matrix").With(report.Qualifies)); len(compared.With(report.Unmeasured)) != len(compared) {
		t.Errorf("judged without the node: %+v", compared)
	}
	if len(checks.Family("primitive").With(report.Unmeasured)) == len(checks.Family("primitive")) {
		t.Error("the inside was not measured either")
	}
}

func TestBaselineGoesByClassAndPool(t *testing.T) {
	ev := sample(t)
	of := func(lists ...[]node) *report.Report {
		return measure(t.Context(), t, newCluster(ev, nil, slices.Concat(lists...)...), true)
	}
	good, old := node{}, node{runc: oldRunc}
	renamed := nodes("a", 2, good)
	renamed[0].name, renamed[1].name = "new-1", "new-2"
	clean, oneOld := of(nodes("a", 3, good)), of(nodes("a", 3, good), nodes("a", 1, old))
	for _, c := range []struct {
		name     string
		was, now *report.Report
		worse    bool
	}{
		{"other nodes", clean, of(renamed), false},
		{"an old node came", clean, oneOld, true},
		{"the old node went", oneOld, clean, false},
		{"the old node stayed", oneOld, oneOld, false},
		{"it spread", oneOld, of(nodes("a", 1, good), nodes("a", 3, old)), true},
		{"the pool went", clean, of(nodes("b", 1, good)), true},
	} {
		changes := diff.Reports(c.was, c.now, report.ScopeAll).Changes
		if worse := slices.ContainsFunc(changes, func(c report.Change) bool { return c.Regression }); worse != c.worse {
			t.Errorf("%s: worse is %v: %+v", c.name, worse, changes)
		}
	}
}

func TestSelectionMistakes(t *testing.T) {
	c := newCluster(evidence.Target{}, map[string]string{"gvisor": "runsc"}, nodes("a", 501, node{})...)
	for said, sel := range map[string]fleet.Selection{
		`did you mean "gvisor"`: {Classes: []string{"gviser"}}, `did you mean "a-0500"`: {Nodes: []string{"a-0500x"}}, `label "pol"`: {PoolLabel: "pol"},
	} {
		_, err := fleet.Survey(t.Context(), c, sel, kube.Template{})
		if _, ok := errors.AsType[fleet.Mistake](err); !ok || !strings.Contains(err.Error(), said) {
			t.Errorf("%+v: %v", sel, err)
		}
	}
}

// BenchmarkScale compares 1,000 simulated nodes with the mean of three runs of 100, from the
// listing to the text. The simulation's own work is counted in both.
func BenchmarkScale(b *testing.B) {
	ev := sample(b)
	type cost struct{ seconds, allocated, peak, calls float64 }
	run := func(count, times int) (sum cost) {
		for range times {
			c := newCluster(ev, nil, slices.Concat(nodes("a", count/2, node{}), nodes("b", count/2-1, node{}), nodes("b", 1, node{runc: oldRunc}))...)
			var before, after runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&before)
			ctx, stop := context.WithCancel(b.Context())
			var sampler sync.WaitGroup
			sampler.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
					runtime.ReadMemStats(&after)
					sum.peak = max(sum.peak, float64(after.HeapAlloc))
				}
			})
			began := cputime.Used()
			r := measure(ctx, b, c, true)
			if err := render.Fleet(&bytes.Buffer{}, r, render.Options{}); err != nil || r.Coverage.Measured != count || len(r.Targets) != 3 {
				b.Fatalf("%+v in %d rows: %v", r.Coverage, len(r.Targets), err)
			}
			sum.seconds += (cputime.Used() - began).Seconds() / float64(times)
			stop()
			sampler.Wait()
			runtime.ReadMemStats(&after)
			sum.allocated, sum.calls = float64(after.TotalAlloc-before.TotalAlloc), float64(c.calls.Load())
		}
		return sum
	}
	for b.Loop() {
		small, large := run(100, 3), run(1000, 1)
		for unit, ratio := range map[string]float64{
			"x-time": large.seconds / small.seconds, "x-allocated": large.allocated / small.allocated, "x-peak-heap": large.peak / small.peak,
		} {
			if b.ReportMetric(ratio, unit); ratio > 12 {
				b.Errorf("ten times the nodes cost %.1f %s", ratio, unit)
			}
		}
		b.ReportMetric(large.calls/1000, "requests/node")
		b.ReportMetric(large.seconds, "cpu-ms/node")
		b.ReportMetric(large.peak/(1<<20), "peak-MiB")
	}
}
