package feed

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

const yes, no, unknown = report.Affected, report.NotAffected, report.Unknown

type rig struct {
	*Importer
	skipped []string
}

func newRig(t testing.TB) *rig {
	t.Helper()
	db, err := upstream.Seed()
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{Importer: &Importer{DB: db, Today: db.Reviewed}}
	r.Skip = func(where string, err error) { r.skipped = append(r.skipped, filepath.Base(where)+": "+err.Error()) }
	return r
}

// unreviewed drops the reviewed advisories, so that only records speak.
func (r *rig) unreviewed() *rig {
	for _, p := range r.DB.Engines {
		p.Advisories, p.Records = nil, nil
	}
	return r
}

func (r *rig) add(t *testing.T, documents ...string) *rig {
	t.Helper()
	for _, text := range documents {
		r.Document("test", []byte(text))
	}
	if r.skipped != nil {
		t.Fatal(r.skipped)
	}
	return r
}

// resolved goes through the stored form, as a later command would.
func (r *rig) resolved(t testing.TB) *upstream.DB {
	t.Helper()
	data, err := r.DB.Encode()
	if err != nil {
		t.Fatal(err)
	}
	db, err := upstream.Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	return db.Resolve()
}

func (r *rig) judge(t testing.TB, build string) report.Checks {
	t.Helper()
	name, text, _ := strings.Cut(build, "@")
	e := report.Engine{Name: name, Version: text}
	if b, err := version.ParseBuild(text); err == nil && b.Package != nil {
		e.Package = &report.Package{Format: b.Package.Format, Version: text, Distribution: b.Package.Distribution}
	}
	return r.resolved(t).Judge(e, r.Today)
}

type results map[string]report.Result

func (r *rig) expect(t *testing.T, id string, want results) {
	t.Helper()
	for build, result := range want {
		if c := r.judge(t, build).Get(report.ID("cve/" + id)); c.Result != result {
			t.Errorf("%s, %s: %s (%s), want %s", id, build, c.Result, c.Reason, result)
		}
	}
}

// real imports published records, which stay outside the project.
func (r *rig) real(t *testing.T, name string) *rig {
	t.Helper()
	path := filepath.Join("../../../../shared/upstream/advisories", name)
	if _, err := os.Stat(path); err != nil {
		t.Skip("the published advisory records are not at hand")
	}
	if err := r.Path(t.Context(), path); err != nil || r.skipped != nil {
		t.Fatal(err, r.skipped)
	}
	return r
}

func TestRealRecordsAlone(t *testing.T) {
	for file, want := range map[string]results{
		"cve5/CVE-2026-1386":  {"firecracker@1.13.1": yes, "firecracker@1.13.2": no, "firecracker@1.14.0": yes, "firecracker@1.15.0": no},
		"cve5/CVE-2026-5747":  {"firecracker@1.12.1": no, "firecracker@1.14.3": yes, "firecracker@1.14.4": no, "firecracker@1.15.0": yes},
		"cve5/CVE-2024-10026": {"gvisor@20241021.0": yes, "gvisor@20241028.0": no},
		"cve5/CVE-2026-45782": {"cloud-hypervisor@20.0": no, "cloud-hypervisor@51.1": yes, "cloud-hypervisor@52.0": no},
		"cve5/CVE-2024-21626": {"runc@1.0.0-rc92": no, "runc@1.0.0-rc93": yes, "runc@1.1.12": no},
		"cve5/CVE-2024-45310": {"runc@1.1.15": no, "runc@1.2.0-rc.1": yes, "runc@1.2.0-rc.3": no},
		"cve5/CVE-2025-52881": {"runc@1.2.7": yes, "runc@1.2.8": no, "runc@1.3.0-rc.1": yes, "runc@1.3.4": no, "runc@1.4.0-rc.2": yes},
		"cve5/CVE-2019-5736":  {"runc@1.3.6": unknown},
		"cve5/CVE-2026-87766": {"bubblewrap@0.11.0": unknown},
		"cve5/CVE-2026-96812": {"gvisor@20260817.0": unknown},
		"nvd/CVE-2025-2713":   {"gvisor@20240311.0": yes, "gvisor@20240325.0": no},
	} {
		newRig(t).unreviewed().real(t, file+".json").expect(t, filepath.Base(file), want)
	}
	osv := newRig(t).unreviewed().real(t, "osv")
	osv.expect(t, "CVE-2026-24834", results{"kata@3.26.0": yes, "kata@3.27.0": unknown, "kata@3.28.0": no})
	osv.expect(t, "CVE-2019-16884", results{"runc@1.0.0-rc8": yes, "runc@1.0.0-rc10": no, "runc@1.2.0": no})
	if open := osv.judge(t, "runc@1.5.1").With(yes, unknown); open != nil {
		t.Errorf("the latest runc is flagged by %v", open.Names())
	}
}

func TestRealRecordsChangeNoReviewedResult(t *testing.T) {
	plain, r := newRig(t).resolved(t), newRig(t).real(t, ".")
	if r.Relevant != r.Read || r.Read < 60 {
		t.Errorf("%d of %d records were taken to be about an engine", r.Relevant, r.Read)
	}
	merged := r.resolved(t)
	outcomes := func(db *upstream.DB, e report.Engine) map[string]string {
		out := map[string]string{}
		for _, c := range db.Judge(e, r.Today) {
			low, high := c.Bounds()
			out[string(c.ID)] = fmt.Sprint(c.Result, low, high)
		}
		return out
	}
	for _, p := range plain.Engines {
		for _, release := range p.Releases {
			e := report.Engine{Name: p.Name, Version: release.Version.String()}
			if diff := cmp.Diff(outcomes(plain, e), outcomes(merged, e)); diff != "" {
				t.Fatalf("%v:\n%s", e, diff)
			}
		}
	}
	for id, want := range map[string]string{"CVE-2025-31133": "takes in 1.4.0-rc.3", "CVE-2025-52881": "two upper bounds", "CVE-2025-2713": "<20250319.0"} {
		if got := strings.Join(merged.Find(id).Conflicts, "\n"); !strings.Contains(got, want) {
			t.Errorf("%s: conflicts %q do not show %q", id, got, want)
		}
	}
	r.expect(t, "CVE-2024-21626", results{"runc@1.1.7-0ubuntu1~22.04.1": yes, "runc@1.1.7-0ubuntu1~22.04.2": no, "runc@1.1.7-0ubuntu1~23.04.2": unknown})
	r.expect(t, "CVE-2025-52881", results{"runc@4:1.2.5-2.el9_6": yes, "runc@4:1.2.5-3.el9_6": no, "runc@1.2.5-3.el8": unknown})

	changed := r.Changed
	if r.real(t, "."); r.Changed != changed {
		t.Errorf("importing the same records again changed %d", r.Changed-changed)
	}
}

func osvText(id, extra, events string) string {
	return fmt.Sprintf(`{"id":%q,"published":"2026-12-01T00:00:00Z",%s"affected":[{"package":{"ecosystem":"Go","name":"github.com/opencontainers/runc"},
		"ranges":[{"type":"SEMVER","events":[%s]}]}]}`, id, extra, events)
}

func cveText(id, product string) string {
	return fmt.Sprintf(`{"cveMetadata":{"cveId":%q,"datePublished":"2026-12-02T00:00:00"},"containers":{"cna":{"affected":[%s]}}}`, id, product)
}

const upTo152 = `{"introduced":"0"},{"fixed":"1.5.2"}`

func TestNewRecordWidensEscapesUntilClassed(t *testing.T) {
	r := newRig(t)
	before, _ := r.judge(t, "runc").Get("history/escape").Int()
	r.add(t,
		osvText("GO-2026-9", `"aliases":["GHSA-aaaa-bbbb-cccc"],`, upTo152),
		cveText("CVE-2026-200001", `{"product":"runc","versions":[{"status":"affected","version":"< 1.5.2"}]}`),
		osvText("GHSA-aaaa-bbbb-cccc", `"aliases":["CVE-2026-200001"],`, upTo152))
	checks := r.judge(t, "runc@1.5.1")
	c := checks.Get("cve/CVE-2026-200001")
	if low, high := checks.Get("history/escape").Bounds(); low != before || high != before+1 || c.Result != yes {
		t.Errorf("%d to %d escapes and %v, after %d and one new flaw", low, high, checks.With(yes).Names(), before)
	}
	if a := c.Advisory; a.Class != upstream.Unclassified || a.Disclosed.String() != "2026-12-01" || len(a.Aliases) != 2 {
		t.Errorf("merged into %+v", a)
	}

	if err := r.own("mine.yaml", []byte("id: GO-2026-9\nclass: host-dos\n")); err != nil {
		t.Fatal(err)
	}
	checks = r.judge(t, "runc@1.5.1")
	if a := checks.Get(c.ID).Advisory; checks.Get("history/escape").Value != before || a.Class != "HostDoS" || a.ClassSource != "user" {
		t.Errorf("once classed: %+v, %+v", checks.Get("history/escape"), a)
	}
}

func TestRevisions(t *testing.T) {
	const id = "CVE-2026-200002"
	first, second := osvText(id, `"modified":"2026-12-01T00:00:00Z",`, `{"introduced":"0"}`), osvText(id, `"modified":"2026-12-05T00:00:00Z",`, upTo152)
	r := newRig(t).add(t, first)
	r.expect(t, id, results{"runc@1.5.2": yes})
	r.add(t, second, first).expect(t, id, results{"runc@1.5.1": yes, "runc@1.5.2": no})

	r.add(t, osvText("GHSA-dupe-dupe-dupe", `"aliases":["`+id+`"],"withdrawn":"2026-12-06T00:00:00Z",`, `{"introduced":"0"}`))
	r.expect(t, id, results{"runc@1.5.1": yes, "runc@1.5.2": no})
	r.add(t, `{"cveMetadata":{"cveId":"`+id+`","state":"REJECTED"}}`).expect(t, id, results{"runc@1.5.1": report.Unmeasured})
}

func TestRecordSettlesWhatTheReviewLeftOpen(t *testing.T) {
	r := newRig(t).add(t,
		cveText("CVE-2026-84042", `{"product":"crun","versions":[{"status":"affected","version":"1.29","lessThan":"1.30.1"}]}`),
		`{"ghsa_id":"GHSA-3r3x-6hgg-2m38","html_url":"https://github.com/cloud-hypervisor/cloud-hypervisor/security/advisories/x",
			"vulnerabilities":[{"vulnerable_version_range":"v40.0 - v54.0","patched_versions":"v53.1, v54.1 and v55.0"}]}`)
	r.expect(t, "CVE-2026-84042", results{"crun@1.28": no, "crun@1.30": yes, "crun@1.30.1": no})
	r.expect(t, "GHSA-3r3x-6hgg-2m38", results{"cloud-hypervisor@39.0": no, "cloud-hypervisor@53.0": yes, "cloud-hypervisor@53.1": no, "cloud-hypervisor@54.0": yes})
}

func TestShapesOfRange(t *testing.T) {
	const id = "CVE-2026-200003"
	product := func(fields string) string { return cveText(id, `{"product":"runc",`+fields+`}`) }
	for document, want := range map[string]results{
		osvText(id, "", `{"fixed":"1.4.2"},{"introduced":"1.4.0"},{"last_affected":"1.3.1"},{"introduced":"1.3.0"}`): {
			"runc@1.2.9": no, "runc@1.3.1": yes, "runc@1.3.2": no, "runc@1.4.1": yes, "runc@1.4.2": no},
		osvText(id, "", `{"introduced":"0"},{"fixed":"soon"}`): {"runc@1.5.1": unknown},
		`{"id":"` + id + `","affected":[{"ranges":[{"type":"GIT","repo":"https://github.com/opencontainers/runc.git",
			"events":[{"introduced":"0"},{"fixed":"8f2685a471d3347a686ad3909783d8aafc6bb208"}]}]}]}`: {"runc@1.5.0": yes, "runc@1.5.1": no},
		product(`"versions":[{"status":"affected","version":"1.3.5 and earlier"}]`):                                    {"runc@1.3.5": yes, "runc@1.3.6": no},
		product(`"versions":[{"status":"affected","version":"<1.2.0"},{"status":"affected","version":"some of 1.4"}]`): {"runc@1.1.0": yes, "runc@1.4.1": unknown},
		product(`"defaultStatus":"affected"`):                                                                          {"runc@1.5.1": yes},
		product(`"defaultStatus":"affected","versions":[{"status":"unaffected","version":"0","lessThan":"1.3.0"},
			{"status":"unaffected","version":"1.4.2","lessThan":"*"}]`): {"runc@1.2.0": no, "runc@1.3.6": yes, "runc@1.5.0": no},
		product(`"defaultStatus":"affected","versions":[{"status":"affected","version":"1.3.0"},{"status":"unaffected","version":"1.4.2","lessThan":"*"}]`): {
			"runc@1.3.6": yes, "runc@1.5.0": no},
		product(`"versions":[{"status":"affected","version":"1.3.0","lessThan":"*","changes":[{"at":"1.3.4","status":"unaffected"}]}]`): {
			"runc@1.3.3": yes, "runc@1.3.4": no},
	} {
		newRig(t).add(t, document).expect(t, id, want)
	}
}

func TestOthersFlawsStayOut(t *testing.T) {
	r := newRig(t)
	want := r.judge(t, "runc@1.1.0").Family("cve").Names()
	r.add(t,
		`{"id":"ALSA-2026:1","related":["CVE-2026-200004"],"affected":[{"package":{"ecosystem":"AlmaLinux:9","name":"runc"},"ranges":[{"events":[{"fixed":"4:1.3.0-1.el9"}]}]}]}`,
		cveText("CVE-2026-200004", `{"product":"Red Hat Enterprise Linux 9","packageName":"runc","defaultStatus":"affected"}`),
		`{"id":"MAL-1","affected":[{"package":{"ecosystem":"npm","name":"runc"}}]}`,
		`{"id":"GO-1","affected":[{"package":{"ecosystem":"Go","name":"github.com/opencontainers/runc-tools"}}]}`)
	if diff := cmp.Diff(want, r.judge(t, "runc@1.1.0").Family("cve").Names()); diff != "" {
		t.Error(diff)
	}
}

func TestDistributionDecidesOverChangelog(t *testing.T) {
	debian := func(events, specific string) string {
		return `{"id":"DEBIAN-CVE-2024-21626","affected":[{"package":{"ecosystem":"Debian:12","name":"runc"},
			"ranges":[{"type":"ECOSYSTEM","events":[` + events + `]}],"ecosystem_specific":{` + specific + `}}]}`
	}
	e := report.Engine{Name: "runc", Version: "1.1.5", Package: &report.Package{
		Format: version.Deb, Name: "runc", Version: "1.1.5+ds1-1+deb12u1", Distribution: "debian:12", Changelog: true, Fixes: []string{"CVE-2024-21626"}}}
	r := newRig(t).add(t, debian(`{"fixed":"1.1.5+ds1-1+deb12u2"}`, ""))
	if c := r.resolved(t).Judge(e, r.Today).Get("cve/CVE-2024-21626"); c.Result != yes || !strings.Contains(c.Reason, "deb12u2") {
		t.Errorf("the changelog's fix was incomplete, yet: %+v", c)
	}
	e.Package.Fixes = nil
	r.add(t, debian(`{"introduced":"0"}`, `"urgency":"end-of-life"`))
	if c := r.resolved(t).Judge(e, r.Today).Get("cadence/verdict"); c.Result != report.WontFix {
		t.Errorf("%+v", c)
	}
}

func TestOwnAdvisory(t *testing.T) {
	r := newRig(t)
	err := r.own("mine.yaml", []byte("\ufeff# heard on the list\r\nid: cve-2026-200005\r\nengine: crun\r\nclass: escape\r\ndisclosed: 2026-12-24\r\nfixed: 1.30\r\n"+
		"---\n- {id: CVE-2026-200006, engine: runc, affected: '>=1.3.0, <1.3.7; >=1.4.0, <1.4.4', wont-fix: [ubuntu:24.04]}\n"))
	if err != nil {
		t.Fatal(err)
	}
	r.expect(t, "CVE-2026-200005", results{"crun@1.29.1": yes, "crun@1.30": no})
	r.expect(t, "CVE-2026-200006", results{"runc@1.2.9": no, "runc@1.4.3": yes, "runc@1.3.6-0ubuntu1~24.04.1": yes, "runc@1.3.6-0ubuntu1~22.04.1": unknown})
	if c := r.judge(t, "runc@1.4.3").Get("cadence/verdict"); c.Remedy != "Upgrade to 1.4.5." {
		t.Errorf("%+v", c)
	}
}

func TestBadOwnAdvisory(t *testing.T) {
	const start = "id: CVE-2026-200007\nengine: runc\n"
	for text, want := range map[string]string{
		"":                                   "f: holds no advisory",
		"just words":                         "f:1: an advisory is a set of keys",
		"engine: runc":                       "f:1: id: missing",
		"id: CVE-2026-200007\nclass: Escape": "f:1: engine: missing",
		"id: CVE-2026-200007\nengine: youki": `f:2: engine: "youki" is none of`,
		start:                                `needs "fixed" or "affected"`,
		start + "fixd: 1.3.7":                `f:3: unknown key "fixd"; did you mean "fixed"?`,
		start + "fixed: soon":                `f:3: fixed: "soon" is not a release number`,
		start + "fixed: 20261201.0":          "is not how runc numbers its releases",
		start + "affected: >=1.3.0":          "put a range in quotes",
		start + "affected: <1.2.8, <1.3.3":   "f:3: affected: \"<1.2.8, <1.3.3\" bounds one side twice",
		start + "affected: '>1.4, <1.3'":     "holds no version",
		start + "class: bad":                 `f:3: class: "bad" is none of Escape`,
		start + "disclosed: 01/02/2026":      "f:3: disclosed: \"01/02/2026\" is not a date",
		start + "disclosed: 2099-01-01":      "f:3: disclosed: 2099-01-01 is in the future",
		start + "engine: crun":               "f:3: engine: given more than once",
		start + "fixed: 1.3.7\n---\n" + start + "fixed: 1.3.8": "f:5: CVE-2026-200007 is given twice",
	} {
		r := newRig(t)
		if err := r.own("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) || r.Changed != 0 {
			t.Errorf("%q: %v with %d imported, want %q", text, err, r.Changed, want)
		}
	}
}

// Whatever is imported must be stored, read back and judged.
func FuzzImport(f *testing.F) {
	f.Add(osvText("GO-1", "", upTo152))
	f.Add(cveText("CVE-2026-1", `{"product":"gVisor","versions":[{"status":"affected","version":"<= 20240101.0, < Release 20240102.0"}]}`))
	f.Add(`{"vulnerabilities":[{"cve":{"id":"CVE-1","configurations":[{"nodes":[{"cpeMatch":[{"vulnerable":true,"criteria":"cpe:2.3:a:x:runc:1.0.0:rc1:*"}]}]}]}}]}`)
	f.Add(`{"ghsa_id":"GHSA-1","html_url":"https://github.com/containers/crun/x","vulnerabilities":[{"vulnerable_version_range":"1.1 to 1.4"}]}`)
	f.Add("id: CVE-2026-1\nengine: runc\nfixed: [1.2.9, 1.3.4]\n")
	// A small database keeps a run short.
	small := newRig(f).DB
	for _, p := range small.Engines {
		p.Advisories, p.Records, p.Releases = p.Advisories[:min(1, len(p.Advisories))], nil, p.Releases[max(0, len(p.Releases)-2):]
	}
	f.Fuzz(func(t *testing.T, text string) {
		r := &rig{Importer: &Importer{DB: small.Clone(), Today: small.Date(), Skip: func(string, error) {}}}
		r.Document("fuzz", []byte(text))
		_ = r.own("fuzz", []byte(text)) // most input is refused
		r.judge(t, "runc@1.2.0")
	})
}
