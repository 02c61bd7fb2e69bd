package study

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

func judged(t *testing.T) *report.Report {
	t.Helper()
	r, err := Report()
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func cells(t report.Target) string {
	var words []string
	for _, c := range t.Checks.Family("matrix") {
		words = append(words, strings.TrimSuffix(string(c.Result)+":"+c.Cause, ":"))
	}
	return strings.Join(words, " ")
}

// The cells are those of the paper's section 4.
func TestMatrixIsAsPublished(t *testing.T) {
	got := map[string]string{}
	for _, target := range judged(t).Targets {
		got[target.Name] = cells(target)
		for _, c := range target.Checks {
			if entry, ok := catalog.Lookup(c.ID); !ok || c.Result == "" || entry.ID == "leak/*" {
				t.Errorf("%s: %+v is not a check of a live audit", target.Name, c)
			}
		}
	}
	if diff := cmp.Diff(map[string]string{
		"arrakis":      "with-caveats with-caveats qualifies does-not-qualify",
		"e2b":          "with-caveats qualifies qualifies does-not-qualify:disputed",
		"microsandbox": "with-caveats qualifies qualifies qualifies:copied",
		"gvisor":       "qualifies with-caveats with-caveats qualifies:copied",
		"daytona":      "does-not-qualify does-not-qualify does-not-qualify qualifies",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestCellsFollowTheObservations(t *testing.T) {
	var p paper
	if err := json.Unmarshal(observations, &p); err != nil {
		t.Fatal(err)
	}
	db, _ := upstream.Embedded()
	arrakis := p.Products[0]
	arrakis.CVEs, arrakis.Surface["ceiling"] = arrakis.CVEs[:1], 60
	arrakis.Leaks, arrakis.Layers["apparmor"], arrakis.Pinned = nil, report.NotExposed, Day()
	if got := cells(p.judge(arrakis, db)); got != "qualifies qualifies with-caveats with-caveats" {
		t.Error(got)
	}
}

func TestAgreesWithThePaper(t *testing.T) {
	data, err := os.ReadFile("../../../../shared/study/published.json")
	if err != nil {
		t.Skip("the paper's published results are not at hand")
	}
	type table struct {
		ByProduct map[string]map[string]any `json:"by_product"`
	}
	var published struct {
		Primitives, Syscalls, Seccomp, Leaks, Layers, CVEs, Fuzzing table
		Orderings                                                   struct {
			ByAxis map[string]struct {
				ByProduct map[string]string `json:"by_product"`
			} `json:"by_axis"`
		}
	}
	if err := json.Unmarshal(data, &published); err != nil {
		t.Fatal(err)
	}
	r := judged(t)
	for _, target := range r.Targets {
		of := func(t table, key string) any { return t.ByProduct[target.Name][key] }
		for id, want := range map[string]any{
			"surface/primitives": of(published.Primitives, "reachable_total"), "surface/syscalls-heavy": of(published.Syscalls, "heavy_distinct"),
			"surface/threads-filtered": of(published.Seccomp, "threads_filtered"), "leakage/count": of(published.Leaks, "totals").(map[string]any)["leak"],
			"history/total": of(published.CVEs, "in_window_total"), "history/escape": of(published.CVEs, "class_totals").(map[string]any)["Escape"],
			"fuzzing/tier": of(published.Fuzzing, "tier"),
		} {
			if got, _ := target.Checks.Get(report.ID(id)).Int(); float64(got) != want {
				t.Errorf("%s, %s: %d, published as %v", target.Name, id, got, want)
			}
		}
		if got := len(target.Checks.With(report.NotExposed)); float64(got) != of(published.Layers, "not_exposed_total") {
			t.Errorf("%s has %d layers not exposed", target.Name, got)
		}
	}

	seen := map[string]bool{}
	for _, o := range r.Orderings {
		seen[o.Axis] = seen[o.Axis] || len(slices.Concat(append(o.Places, o.Unmeasured)...)) == len(r.Targets)
		levels := published.Orderings.ByAxis[o.Axis].ByProduct
		level := func(name string) int { return slices.Index([]string{"best", "middle", "worst"}, levels[name]) }
		for i, place := range o.Places {
			for _, ahead := range place {
				for _, behind := range slices.Concat(o.Places[i+1:]...) {
					if level(ahead) > level(behind) || level(ahead) < 0 {
						t.Errorf("axis %s puts %s (%s) before %s (%s)", o.Axis, ahead, levels[ahead], behind, levels[behind])
					}
				}
			}
		}
		for _, name := range o.Unmeasured {
			if levels[name] != "unmeasured" {
				t.Errorf("axis %s leaves out %s", o.Axis, name)
			}
		}
	}
	for axis := range published.Orderings.ByAxis {
		if !seen[axis] {
			t.Errorf("no ordering of all five on axis %s", axis)
		}
	}
}
