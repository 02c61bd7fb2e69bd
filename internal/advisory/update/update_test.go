package update

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sandgauge/sandgauge/internal/advisory/feed"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/test/gittest"
)

type fakeClock struct {
	sync.Mutex
	now   time.Time
	waits []time.Duration
}

func (c *fakeClock) Now() time.Time {
	c.Lock()
	defer c.Unlock()
	return c.now
}

func (c *fakeClock) Sleep(_ context.Context, d time.Duration) error {
	c.Lock()
	defer c.Unlock()
	c.now, c.waits = c.now.Add(d), append(c.waits, d)
	return nil
}

var start = time.Date(2099, 3, 1, 8, 0, 0, 0, time.UTC)

// against returns an update, of runc alone, whose every address is one loopback
// stand-in. It fetches only the named sources.
func against(t *testing.T, handler http.HandlerFunc, sources ...string) (Config, *feed.Importer, *fakeClock) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	db, err := upstream.Seed()
	if err != nil {
		t.Fatal(err)
	}
	db.Engines = []*upstream.Project{db.Project("runc")}
	clock := &fakeClock{now: start}
	return Config{
		OSV: server.URL, GitHub: server.URL, NVD: server.URL, CVE: server.URL, KEV: server.URL + "/kev.json", Git: server.URL + "/git", Clock: clock, Progress: func(string) {},
		Skip: slices.DeleteFunc(slices.Clone(Sources), func(s string) bool { return slices.Contains(sources, s) }),
	}, &feed.Importer{DB: db}, clock
}

// run returns every failure as one error.
func run(t *testing.T, c Config, im *feed.Importer) error {
	outcome, err := Run(t.Context(), c, im)
	return errors.Join(append(outcome.Failures, err)...)
}

// gitServer serves runc's tags by git's own HTTP back end.
func gitServer(t *testing.T) http.Handler {
	t.Helper()
	root := t.TempDir()
	dir := filepath.Join(root, "opencontainers", "runc.git")
	gittest.Init(t, dir,
		gittest.Commit{Day: "2099-01-01", Tag: "v1.9.0-dev", Files: gittest.Files{"VERSION": "1"}},
		gittest.Commit{Day: "2099-01-10", Tag: "v1.9.1", Files: gittest.Files{"VERSION": "2"}},
		gittest.Commit{Day: "2099-01-20"})
	gittest.Git(t, dir, "tag", "v1.9.2")
	gittest.Git(t, dir, "config", "uploadpack.allowFilter", "true")
	git, _ := exec.LookPath("git")
	return &cgi.Handler{Path: git, Args: []string{"http-backend"}, Root: "/git", Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
}

func TestUpdate(t *testing.T) {
	git := gitServer(t)
	var asked []string
	c, im, _ := against(t, func(w http.ResponseWriter, r *http.Request) {
		if (r.Header.Get("Authorization") == "Bearer gh") != strings.HasPrefix(r.URL.Path, "/repos/") || (r.Header.Get("Apikey") == "nvd") != strings.HasPrefix(r.URL.Path, "/rest/") {
			t.Errorf("%s got the wrong credentials: %v", r.URL.Path, r.Header)
		}
		switch r.Method + " " + r.URL.Path {
		case "POST /v1/query":
			var query struct {
				Package osvPackage
				Token   string `json:"page_token"`
			}
			if err := json.NewDecoder(r.Body).Decode(&query); err != nil {
				t.Error(err)
			}
			asked = append(asked, strings.TrimSpace(query.Package.Ecosystem+" "+query.Package.Name+" "+query.Token))
			switch {
			case query.Package.Ecosystem != "Go":
				fmt.Fprint(w, `{}`)
			case query.Token == "":
				fmt.Fprint(w, `{"next_page_token":"more"}`)
			default:
				fmt.Fprint(w, `{"vulns":[{"id":7},{"id":"GO-2099-1","aliases":["CVE-2099-0001"],"affected":[{"package":{"ecosystem":"Go","name":"github.com/opencontainers/runc"}}]}]}`)
			}
		case "GET /repos/opencontainers/runc/security-advisories":
			if r.FormValue("after") == "" {
				w.Header().Set("Link", `<http://`+r.Host+r.URL.Path+`?after=x>; rel="next"`)
				fmt.Fprint(w, `[{"ghsa_id":"GHSA-draf-tttt-tttt","state":"draft","cve_id":null,"published_at":null,"vulnerabilities":null}]`)
				return
			}
			fmt.Fprint(w, `[{"ghsa_id":"GHSA-aaaa-bbbb-cccc","cve_id":"CVE-2099-0001","state":"published","published_at":"2099-01-11T10:00:00Z","vulnerabilities":[
				{"package":{"name":"runc"},"vulnerable_version_range":"<=1.8.3, <=1.9.0","patched_versions":"1.8.4, 1.9.1"},
				{"package":{"name":"github.com/opencontainers/selinux"},"vulnerable_version_range":"<=1.12.0","patched_versions":"1.13.0"}]}]`)
		case "GET /rest/json/cves/2.0":
			fmt.Fprintf(w, `{"totalResults":2,"vulnerabilities":[{"cve":{"id":"CVE-2099-100%s","published":"2099-02-01T00:00:00.000","configurations":[{"nodes":[{"cpeMatch":[
				{"vulnerable":true,"criteria":"cpe:2.3:a:linuxfoundation:%s:*:*:*","versionEndExcluding":"1.9.2"}]}]}]}}]}`,
				r.FormValue("startIndex"), map[string]string{"0": "runcms", "1": r.FormValue("keywordSearch")}[r.FormValue("startIndex")])
		default:
			git.ServeHTTP(w, r)
		}
	}, Sources...)
	c.GitHubToken, c.NVDKey, c.Distributions = "gh", "nvd", []string{"Debian:12"}
	if err := run(t, c, im); err != nil {
		t.Fatal(err)
	}

	if diff := cmp.Diff([]string{"GIT https://github.com/opencontainers/runc.git", "Go github.com/opencontainers/runc",
		"Go github.com/opencontainers/runc more", "Debian:12 runc", "Debian:12 runc-app"}, asked); diff != "" {
		t.Error(diff)
	}
	db := im.DB.Resolve()
	if db.Date() != report.DateOf(start) || im.Skipped != 1 || db.Find("GHSA-draf-tttt-tttt") != nil {
		t.Errorf("dated %s with %d skipped", db.Date(), im.Skipped)
	}
	for build, want := range map[string]string{
		"1.9.0": "CVE-2099-0001 2099-01-11, CVE-2099-1001 2099-01-20, 2", "1.8.4": "CVE-2099-1001 2099-01-20, 2", "1.9.2": "0",
	} {
		checks, got := db.Judge(report.Engine{Name: "runc", Version: build}, db.Date()), ""
		for _, c := range checks.With(report.Affected, report.Unknown) {
			got += fmt.Sprintf("%s %s, ", c.Name(), c.Advisory.FixedOn)
		}
		if got += fmt.Sprint(checks.Get("cadence/releases-missed").Value); got != want {
			t.Errorf("runc %s: %s, want %s", build, got, want)
		}
	}
}

func TestRetries(t *testing.T) {
	type answer struct {
		status int
		header http.Header
	}
	spent := func(wait time.Duration) http.Header {
		return http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {strconv.FormatInt(start.Add(wait).Unix(), 10)}}
	}
	for name, tc := range map[string]struct {
		answers []answer
		waits   string
		failure string
	}{
		"outage":          {[]answer{{503, nil}, {502, nil}}, "[1s 2s]", ""},
		"retry-after":     {[]answer{{429, http.Header{"Retry-After": {"17"}}}}, "[17s]", ""},
		"limit resets":    {[]answer{{403, spent(90 * time.Second)}}, "[1m30s]", ""},
		"secondary limit": {[]answer{{403, nil}}, "[1m0s]", ""},
		"hourly limit":    {[]answer{{403, spent(time.Hour)}}, "[]", "rate-limited until 09:00 UTC; GITHUB_TOKEN raises the limit"},
		"long outage":     {slices.Repeat([]answer{{500, nil}}, 9), "[1s 2s 4s 8s]", "500 Internal Server Error (5 attempts)"},
		"not found":       {[]answer{{404, nil}}, "[]", "github, for runc: "},
		"page elsewhere":  {[]answer{{200, http.Header{"Link": {`<http://127.0.0.1:1/x>; rel="next"`}}}}, "[]", "another host"},
		"redirect away":   {[]answer{{302, http.Header{"Location": {"http://127.0.0.1:1/x"}}}}, "[]", "302 Found"},
	} {
		t.Run(name, func(t *testing.T) {
			c, im, clock := against(t, func(w http.ResponseWriter, _ *http.Request) {
				if len(tc.answers) > 0 {
					for key, values := range tc.answers[0].header {
						w.Header()[key] = values
					}
					w.WriteHeader(tc.answers[0].status)
					tc.answers = tc.answers[1:]
				}
				fmt.Fprint(w, "[]")
			}, "github")
			before := im.DB.Date()
			err := run(t, c, im)
			if (err == nil) != (tc.failure == "") || !strings.Contains(fmt.Sprint(err), tc.failure) || fmt.Sprint(clock.waits) != tc.waits {
				t.Errorf("got %v after %v, want %q after %s", err, clock.waits, tc.failure, tc.waits)
			}
			if im.DB.Date() != before {
				t.Error("a partial update moved the date")
			}
		})
	}
}

func TestNVDPace(t *testing.T) {
	for key, want := range map[string]string{"": "[31s 31s]", "key": "[]"} {
		c, im, clock := against(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"totalResults":11,"vulnerabilities":[{"cve":{"id":"CVE-2099-1"}}]}`)
		}, "nvd")
		c.NVDKey = key
		if err := run(t, c, im); err != nil || fmt.Sprint(clock.waits) != want {
			t.Errorf("key %q: %v after %v, want %s", key, err, clock.waits, want)
		}
	}
}

// A captive portal or a cut answer must not pass for "no new advisories".
func TestAnswerThatIsNoResult(t *testing.T) {
	for _, tc := range [][2]string{
		{"osv", "<html>"}, {"osv", `{"vulns":[`}, {"osv", `{"next_page_token":"again"}`}, {"github", `{"message":"hello"}`},
		{"nvd", `{}`}, {"nvd", `{"totalResults":3,"vulnerabilities":[]}`}, {"tags", "<html>"},
	} {
		c, im, _ := against(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, tc[1]) }, tc[0])
		if err := run(t, c, im); err == nil {
			t.Errorf("%s: %s was accepted", tc[0], tc[1])
		}
	}
}

// Go reads the proxy variables once, so this runs in a process of its own. The
// name .invalid never resolves: only the proxy can answer for it.
func TestProxy(t *testing.T) {
	if os.Getenv("SANDGAUGE_TEST_PROXY") == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestProxy$")
		cmd.Env = []string{"SANDGAUGE_TEST_PROXY=1"}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	var through *url.URL
	c, im, _ := against(t, func(w http.ResponseWriter, r *http.Request) {
		if through = r.URL; r.Header.Get("Authorization") != "" {
			t.Error("the token was sent in the clear")
		}
		fmt.Fprint(w, "[]")
	}, "github")
	t.Setenv("HTTP_PROXY", c.GitHub)
	c.GitHub, c.GitHubToken = "http://github.invalid", "secret"
	if err := run(t, c, im); err != nil || through.Host != "github.invalid" {
		t.Fatal(err, through)
	}
}
