package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/test/gittest"
)

// savedAudit holds little more than what a refresh needs.
const savedAudit = `{"schema": 1, "as_of": "2026-08-01", "database": {"date": "2026-07-01"}, "warnings": ["The advisories are of 2026-07-01."], "targets": [
 {"name": "web-1", "engine": {"name": "runc", "version": "1.4.3"}, "checks": [
  {"id": "matrix/patching", "result": "qualifies"}, {"id": "cadence/verdict", "result": "current"}, {"id": "leak/uptime", "result": "leak"}]},
 {"name": "web-2", "engine": {"name": "runc", "version": "1.3.6", "package":
  {"format": "deb", "name": "runc", "version": "1.3.6-2", "changelog": true, "fixes": ["CVE-2026-999001"]}}, "checks": []},
 {"name": "vm-1", "engine": {"name": "qemu", "version": "7.2"}, "checks": []},
 {"name": "odd-1", "engine": {"name": ""}, "checks": []}]}`

const newRecord = `{"id":"GO-2026-9001","aliases":["CVE-2026-999001"],"published":"2026-08-02T00:00:00Z","affected":[{"package":
 {"ecosystem":"Go","name":"github.com/opencontainers/runc"},"ranges":[{"type":"SEMVER","events":[{"introduced":"0"},{"fixed":"1.4.9"}]}]}]}`

func TestMorningOfANewCVE(t *testing.T) {
	d := newDesk(t)
	const only = "report fleet.json --only cve/CVE-2026-999001"
	d.write("fleet.json", savedAudit)
	if out := d.run(only+" --refresh", exitUnmeasured, "not in the advisory database"); out != "" {
		t.Errorf("an unknown id gave a list:\n%s", out)
	}

	d.write("new.yaml", "id: CVE-2026-999001\nengine: runc\nclass: Escape\ndisclosed: "+report.DateOf(time.Now()).String()+"\nfixed: [1.3.9, 1.4.9]\n")
	d.run("db import new.yaml", 0, "CVE-2026-999001 (runc): Escape, affects <1.3.9;")
	d.run("db status", 0, "Yours - CVE-2026-999001")
	d.run(only, exitUnmeasured, "use --refresh")
	out := d.run(only+" --refresh", 0, "affected web-1 runc 1.4.3 Upgrade to 1.4.9.", "unknown odd-1", "1 affected, 1 unknown, 2 not affected")
	if strings.Contains(out, "web-2") || strings.Contains(out, "2026-07-01") {
		t.Errorf("a patched target or an old warning is listed:\n%s", out)
	}
	web := d.targets("report fleet.json --refresh", 0)[0].Checks
	if web.Get("matrix/escape").Result != report.DoesNotQualify || web.Get("matrix/patching").Result == report.Qualifies || web.Get("leak/uptime").Result != report.Leak {
		t.Errorf("%+v", web)
	}

	// On a machine that lacks the advisory, the finding stands.
	d.run("report fleet.json --refresh --format json -o judged.json", 0)
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	web = d.targets("report judged.json --refresh", 0)[0].Checks
	if web.Get("cve/CVE-2026-999001").Result != report.Affected || web.Get("cadence/verdict").Result == report.Current {
		t.Errorf("%+v", web)
	}

	t.Setenv(advisoriesVariable, ".")
	d.run(only+" --refresh", 0, "1 affected")
	d.write("new.yaml", "id: CVE-2026-999001\nengin: runc\n")
	d.run("engine runc", exitUsage, "new.yaml:2", `did you mean "engine"`)
}

func TestOnly(t *testing.T) {
	d := newDesk(t)
	d.write("fleet.json", savedAudit)
	d.run("report fleet.json --refresh --only ghsa-cgrx-mc8f-2prm", 0, "cve/CVE-2025-52881", "0 affected")
	d.run("report fleet.json --only CVE-2025-52881", exitUnmeasured, "unmeasured web-1", "Add --refresh")
	d.run("report fleet.json --only leak/uptime", exitUnmeasured, "leak web-1", "unmeasured web-2")
	d.run("report fleet.json --only cve/GO-2025-3543", exitUnmeasured, "withdrawn")
	d.run("report fleet.json --only cve/CVE-1999-*", exitUnmeasured, "no advisory")
	d.run("report fleet.json --only leak/uptim", exitUsage, `did you mean "leak/uptime"`)
	if got := d.targets("report fleet.json --refresh --only cve/CVE-2025-*", 0)[0].Checks; len(got) != 4 {
		t.Error(got.Names())
	}
}

func TestImportCommand(t *testing.T) {
	d := newDesk(t)
	d.run("db status", 0, "built-in database")
	d.write("good.json", newRecord)
	d.write("bad\x1b[2J.json", "{")
	d.run("db import good.json missing.json", exitUsage, "missing.json: no such file", "nothing was imported")
	d.run("db import bad\x1b[2J.json", exitUsage, "found no record")
	if _, err := os.Stat(databasePath()); err == nil {
		t.Error("a failed import wrote the database")
	}
	d.run("db import .", 0, "the JSON is cut short", "1 new or changed. Skipped 1.", "CVE-2026-999001 (runc): unclassified")
	d.run("db status --format json", 0, `"class": "unclassified"`)

	copied := databasePath()
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	d.run("db import "+copied, 0)
	d.run("engine runc@1.4.3 --as-of 2026-08-03", 0, "CVE-2026-999001 unclassified", "5-6 Escape")
	d.run("db imprt", exitUsage, `did you mean "import"`)
}

func TestUpdateCommand(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	d := newDesk(t)
	db, _ := upstream.Embedded()
	repositories := t.TempDir()
	for _, p := range db.Engines {
		if slices.Contains(p.Sources(), upstream.FromTags) {
			gittest.Init(t, filepath.Join(repositories, p.Repository+".git"), gittest.Commit{Day: "2026-08-01", Tag: "v" + p.Releases[0].Version.String()})
		}
	}
	nvdStatus := http.StatusNotFound
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/v1/query":
			fmt.Fprint(w, `{"vulns":[`+newRecord+`]}`)
		case strings.HasPrefix(r.URL.Path, "/repos/"):
			fmt.Fprint(w, `[]`)
		case r.URL.Path == "/kev.json":
			fmt.Fprint(w, `{"count":1,"vulnerabilities":[{"cveID":"CVE-2020-1","vendorProject":"Apple","dateAdded":"2021-11-03"}]}`)
		case strings.HasPrefix(r.URL.Path, "/api/cve/"):
			fmt.Fprintf(w, `{"cveMetadata":{"cveId":%q},"containers":{"cna":{}}}`, filepath.Base(r.URL.Path))
		default:
			w.WriteHeader(nvdStatus)
			fmt.Fprint(w, `{"totalResults":0}`)
		}
	}))
	defer server.Close()
	t.Setenv("NVD_API_KEY", "test")
	update := fmt.Sprintf("db update --osv-url %[1]s --github-url %[1]s --nvd-url %[1]s --cve-url %[1]s --kev-url %[1]s/kev.json --git-url file://%s", server.URL, repositories)

	d.write("own.yaml", "{id: CVE-2024-45310, class: other}")
	d.run("db import own.yaml", 0)
	before, _ := os.ReadFile(databasePath())
	d.run(update+" --skip tags,osv,github,kev,cve", exitUnmeasured, "nvd, for firecracker", "404", "the database is unchanged")
	if after, _ := os.ReadFile(databasePath()); string(after) != string(before) {
		t.Error("a failed update changed the database")
	}
	d.run(update, exitUnmeasured, "CVE-2026-999001", "nvd, for firecracker", "what came whole is kept")
	d.run("db status", 0, "CVE-2026-999001", "firecracker 6 2026-08-21", "some sources were read further")
	d.run(update+" --skip nvd", 0, "keeps its date")
	nvdStatus = http.StatusOK
	d.run(update, 0, "0 new or changed")
	d.run("db status", 0, "0 days old", "CVE-2024-45310 (runc): other")
	d.run(update+" --skip all", exitUsage, "none of tags")
	d.run(update+" --distribution bookworm", exitUsage, "such as Debian:12")
	d.run(update+" --osv-url 127.0.0.1", exitUsage, "not an http or https address")
}
