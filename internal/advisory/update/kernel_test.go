package update

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

func TestKernelUpdate(t *testing.T) {
	const id = "CVE-2099-0002"
	c, im, _ := against(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/kev.json":
			fmt.Fprint(w, `{"count":1,"vulnerabilities":[{"cveID":"`+id+`","vendorProject":"Linux","product":"Kernel","dateAdded":"2099-02-01"}]}`)
		case "/api/cve/" + id:
			fmt.Fprint(w, `{"cveMetadata":{"cveId":"`+id+`"},"containers":{"cna":{"affected":[{"vendor":"Linux","product":"Linux","defaultStatus":"affected",
				"versions":[{"version":"9.1","lessThanOrEqual":"*","status":"unaffected"}]}]}}}`)
		case "/v1/vulns/UBUNTU-" + id:
			fmt.Fprint(w, `{"id":"`+path.Base(r.URL.Path)+`","affected":[{"package":{"ecosystem":"Ubuntu:24.04:LTS","name":"linux"}}]}`)
		default:
			http.NotFound(w, r)
		}
	}, "kev", "cve", "osv")
	seed, _ := upstream.Seed()
	im.DB.Engines, c.Distributions = []*upstream.Project{seed.Kernel()}, []string{"Ubuntu:24.04:LTS"}
	if err := run(t, c, im); err != nil {
		t.Fatal(err)
	}
	a := im.DB.Resolve().Find(id)
	if got := fmt.Sprint(a.Exploited, " ", a.Affected, " ", len(a.Backports), " ", im.DB.Kernel().Date()); got != "2099-02-01 <9.1 1 2099-03-01" {
		t.Error(got)
	}
}

func TestAKernelSourceThatIsNoResult(t *testing.T) {
	for _, tc := range [][2]string{{"kev", `{}`}, {"kev", `{"count":2,"vulnerabilities":[{}]}`}, {"cve", "<html>"}, {"cve", ""}} {
		c, im, _ := against(t, func(w http.ResponseWriter, r *http.Request) {
			if tc[1] == "" {
				http.NotFound(w, r)
			}
			fmt.Fprint(w, tc[1])
		}, tc[0])
		seed, _ := upstream.Seed()
		im.DB.Engines = []*upstream.Project{seed.Kernel()}
		if err := run(t, c, im); err == nil || im.DB.Kernel().SourceDate(tc[0]) == report.DateOf(start) {
			t.Errorf("%s: %q was accepted", tc[0], tc[1])
		}
	}
}

func TestAnOutageKeepsTheOtherSources(t *testing.T) {
	down := true
	c, im, _ := against(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/repos/"):
			fmt.Fprint(w, `[{"ghsa_id":"GHSA-aaaa-bbbb-cccc","state":"published"}]`)
		case strings.HasPrefix(r.URL.Path, "/rest/") && down:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			fmt.Fprint(w, `{"totalResults":0}`)
		}
	}, "osv", "github", "nvd")
	runc, today := im.DB.Project("runc"), report.DateOf(start)
	before := runc.Date()
	if err := run(t, c, im); !strings.Contains(fmt.Sprint(err), "nvd, for runc") {
		t.Error(err)
	}
	if !runc.Knows("GHSA-aaaa-bbbb-cccc") || runc.SourceDate("osv") != today || runc.SourceDate("github") != today || runc.Date() != before {
		t.Errorf("after the outage: %v, dated %s", runc.Fetched, runc.Date())
	}
	down, c.Skip = false, append(c.Skip, "osv", "github")
	if err := run(t, c, im); err != nil || runc.Date() != today {
		t.Errorf("with the missing source alone: %v, dated %s", err, runc.Date())
	}
}
