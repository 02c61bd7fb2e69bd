package feed

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/engine/linux"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// expectKernels judges kernels by their releases, with all in reach. After a "#"
// comes the rest of what uname -v prints.
func (r *rig) expectKernels(t *testing.T, id string, want results) {
	t.Helper()
	db := r.resolved(t)
	for text, result := range want {
		release, banner, _ := strings.Cut(text, " ")
		l, _ := linux.Place(linux.Banner{Release: release, Version: banner, Distribution: "ubuntu:24.04"})
		target := report.Target{Linux: &l}
		target.Checks = db.JudgeHost(&target, r.Today)
		if c := catalog.CheckOf(target, catalog.KernelCVEFamily.ID(id)); c.Result != result {
			t.Errorf("%s, %s: %s (%s), want %s", id, text, c.Result, c.Reason, result)
		}
	}
}

func (r *rig) write(t *testing.T, advisory string) *rig {
	t.Helper()
	if err := r.own("mine.yaml", []byte(advisory)); err != nil {
		t.Fatal(err)
	}
	return r
}

// follow has the database follow a CVE, of which it knows nothing else.
func (r *rig) follow(t *testing.T, id string) *rig {
	t.Helper()
	return r.add(t, kevEntry(id)).write(t, "id: "+id+"\nfeature: none\n")
}

func kevEntry(id string) string {
	return `{"cveID":"` + id + `","vendorProject":"Linux","product":"Kernel","dateAdded":"2026-12-01"}`
}

func cnaRecord(id string) string {
	return cveText(id, `{"vendor":"Linux","product":"Linux","defaultStatus":"affected","versions":[{"version":"6.4","status":"affected"},
		{"version":"6.12.95","lessThanOrEqual":"6.12.*","status":"unaffected"},{"version":"7.1","lessThanOrEqual":"*","status":"unaffected"}]}`)
}

const kernelRecords = "../../kernel/records/"

func TestRealKernelRecordsAlone(t *testing.T) {
	for id, want := range map[string]results{
		"CVE-2026-31431": {"4.13.16": no, "6.12.84": yes, "6.12.85": no, "6.13.1": yes, "7.0-rc3": unknown, "7.0": no},
		"CVE-2026-46242": {"5.15.208": no, "5.15.209": yes, "6.1.174": no, "6.1.177": yes, "6.1.178": no, "6.4-rc3": unknown, "6.6.143": yes},
		"CVE-2026-53266": {"5.4.72": no, "5.4.300": yes, "5.5": no, "5.10.259": no},
		"CVE-2026-43284": {"6.1.171": yes, "6.1.172": no},
		"CVE-2024-53104": {"2.6.25": no, "2.6.32": yes, "6.12": yes, "6.12.1": no},
		// These give one range of the mainline, or none that can be used.
		"CVE-2024-1086": {"6.1.76": unknown, "6.8": no},
		"CVE-2022-2586": {"5.15.61": unknown, "6.0": no},
		"CVE-2022-0185": {"6.12": unknown}, "CVE-2023-0461": {"6.12": unknown}, "CVE-2023-2640": {"6.12": unknown},
	} {
		newRig(t).unreviewed().follow(t, id).real(t, kernelRecords+id+".json").expectKernels(t, id, want)
	}
}

func TestRealKernelRecordsKeepTheReview(t *testing.T) {
	r := newRig(t).real(t, kernelRecords)
	r.expectKernels(t, "CVE-2024-1086", results{"6.1.75": yes, "6.1.76": no})
	r.expectKernels(t, "CVE-2023-2640", results{"5.15.0": no, "5.15.0-70-generic": unknown, "6.8.0-149-generic": no})
	if before, after := newRig(t).DB.Kernel().Advisories, r.resolved(t).Kernel().Advisories; len(after) != len(before) {
		t.Errorf("%d advisories became %d: all of KEV is built in, and a rejected duplicate is not followed", len(before), len(after))
	}
}

func TestARecordAddsABranch(t *testing.T) {
	const id = "CVE-2026-43500"
	r := newRig(t)
	r.expectKernels(t, id, results{"6.1.190": yes})
	r.add(t, cveText(id, `{"vendor":"Linux","product":"Linux","defaultStatus":"affected","versions":[{"version":"5.3","status":"affected"},
		{"version":"6.1.190","lessThanOrEqual":"6.1.*","status":"unaffected"},{"version":"7.1","lessThanOrEqual":"*","status":"unaffected"}]}`))
	r.expectKernels(t, id, results{"6.1.189": yes, "6.1.190": no, "6.12.87": yes, "6.12.88": no})
}

func TestAnExploitedHoleIsNeverDropped(t *testing.T) {
	const id, other = "CVE-2026-200010", "CVE-2026-200011"
	newRig(t).add(t, kevEntry(id)).expectKernels(t, id, results{"6.12.94": unknown, "7.3": unknown})

	// The catalog comes after the records, and the order must not matter.
	dir, r := t.TempDir(), newRig(t)
	records, kev := filepath.Join(dir, "records.jsonl"), filepath.Join(dir, "kev.json")
	_ = os.WriteFile(records, []byte(cnaRecord(id)+cnaRecord(other)), 0o644)
	_ = os.WriteFile(kev, []byte(`{"catalogVersion":"1","vulnerabilities":[`+kevEntry(id)+`,{"cveID":"CVE-2026-1","vendorProject":"Apple","product":"Kernel","dateAdded":"2026-12-01"}]}`), 0o644)
	if err := r.Paths(t.Context(), []string{records, kev}); err != nil || r.Read != 4 || r.Relevant != 2 {
		t.Fatal(err, r.Read, r.Relevant)
	}
	r.expectKernels(t, id, results{"6.12.94": unknown, "6.12.95": no, "7.3": no})
	r.write(t, "id: "+id+"\nfeature: AF_ALG\n").expectKernels(t, id, results{"6.12.94": yes})
	if db := r.resolved(t); db.Find(other) != nil || db.Find("CVE-2026-1") != nil {
		t.Error("a hole that nobody exploits, or another system's, was kept")
	}
}

func osvKernels(id string, lines ...[3]string) string {
	var affected []string
	for _, l := range lines {
		affected = append(affected, fmt.Sprintf(`{"package":{"ecosystem":%q,"name":%q},"ranges":[{"type":"ECOSYSTEM","events":[{"introduced":"0"},{"fixed":%q}]}]}`, l[0], l[1], l[2]))
	}
	about := `"related":["CVE-2026-31431"]`
	if strings.HasPrefix(id, "UBUNTU") {
		about = `"upstream":["CVE-2026-31431"],"related":["USN-8226-1"]`
	}
	return `{"id":"` + id + `",` + about + `,"affected":[` + strings.Join(affected, ",") + `]}`
}

func TestVendorsKernels(t *testing.T) {
	const id = "CVE-2026-31431"
	newRig(t).expectKernels(t, id, results{
		"6.8.0-149-generic": unknown, "5.14.0-687.24.1.el9_8": unknown, "6.1.0-59-amd64": unknown, "banana": unknown,
		"6.1.169-1.amzn2023": unknown, "6.1.170-1.amzn2023": no, "6.12.84+": unknown, "6.12.85+": no, "6.12.84+deb13-amd64": yes,
	})
	newRig(t).add(t, osvKernels("UBUNTU-"+id,
		[3]string{"Ubuntu:24.04:LTS", "linux", "6.8.0-111.111"}, [3]string{"Ubuntu:24.04:LTS", "linux-aws", "6.8.0-1050.53"},
		[3]string{"Ubuntu:24.04:LTS", "linux-gcp", ""}, [3]string{"Ubuntu:22.04:LTS", "linux", "5.15.0-180.190"},
		[3]string{"Ubuntu:22.04:LTS", "linux-hwe-6.8", "6.8.0-112.112~22.04.1"},
	)).expectKernels(t, id, results{
		"6.8.0-110-generic": yes, "6.8.0-111-generic": no, "6.8.0-1049-aws": yes, "6.8.0-1050-aws": no, "6.8.0-2000-gcp": yes, "6.8.0-2000-azure": unknown,
		"6.8.0-111-generic #111~22.04.1-Ubuntu": yes, "6.8.0-112-generic #112~22.04.1-Ubuntu": no, "5.14.0-687.24.1.el9_8": unknown,
	})
	newRig(t).add(t,
		osvKernels("RHSA-1", [3]string{"Red Hat:enterprise_linux:9::baseos", "kernel", "0:5.14.0-611.50.1.el9_7"}),
		osvKernels("RHSA-2", [3]string{"Red Hat:rhel_eus:9.4::baseos", "kernel", "0:5.14.0-427.120.1.el9_4"}),
	).expectKernels(t, id, results{
		"5.14.0-427.119.1.el9_4": yes, "5.14.0-427.120.1.el9_4": no, "5.14.0-503.40.1.el9_5": yes,
		"5.14.0-611.49.1.el9_7": yes, "5.14.0-611.50.1.el9_7.x86_64": no, "5.14.0-687.24.1.el9_8": no, "4.18.0-553.1.1.el8_10": unknown,
		"5.14.0-620.el9.x86_64": unknown, "5.14.0-600.el9.x86_64": yes, // CentOS Stream
	})
	newRig(t).add(t, `{"name":"`+id+`","affected_release":[{"cpe":"cpe:/a:redhat:rhel_eus:9.4","package":"kernel-0:5.14.0-427.120.1.el9_4","advisory":"RHSA-2"}],
		"package_state":[{"cpe":"cpe:/o:redhat:enterprise_linux:8","package_name":"kernel","fix_state":"Not affected"},
		{"cpe":"cpe:/o:redhat:enterprise_linux:10","package_name":"kernel","fix_state":"Affected"}]}`,
	).expectKernels(t, id, results{"4.18.0-553.1.1.el8_10": no, "6.12.0-55.9.1.el10_0": yes, "5.14.0-427.120.1.el9_4": no, "5.14.0-687.24.1.el9_8": unknown})
	newRig(t).write(t, "id: "+id+"\nfixed: [6.1.168-203.330.amzn2023, 6.12.80+, 6.8.0-111-generic]\n").expectKernels(t, id, results{
		"6.1.168-203.329.amzn2023.x86_64": yes, "6.1.168-203.330.amzn2023.x86_64": no, "6.12.79+": yes, "6.12.80+": no, "6.8.0-111-generic": no, "6.12.84": yes,
	})
}

func TestAnExtendedStreamCanBeFetched(t *testing.T) {
	if !Distribution("Red Hat:rhel_eus:9.4::baseos") || Distribution("Red Hat:openshift:4.16::el9") {
		t.Error("only the streams of Enterprise Linux have its kernels")
	}
}

func TestBadKernelAdvisory(t *testing.T) {
	for text, want := range map[string]string{
		"engine: linux\nfixed: 7.4\nfeature: af-algg": `:4: feature: "af-algg" is none of none, user-namespaces`,
		"engine: linux\nfixed: 7.4\nsyscall: splcie":  `"splcie" is no system call`,
		"engine: linux\nfeature: bpf":                 `needs "fixed" or "affected"`,
		"engine: linux\nfixed: 7.4\ndevice: vga":      "only for engine qemu",
		"engine: runc\nfixed: 1.9.0\nfeature: bpf":    "only for engine linux",
		"engine: runc\nfixed: 6.8.0-111-generic":      "not a package's version",
	} {
		if err := newRig(t).own("f", []byte("id: CVE-2026-200012\n"+text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: %v, want %s", text, err, want)
		}
	}
}

func TestAddressesAndShapesOfGitHubAndNVD(t *testing.T) {
	r := newRig(t).add(t,
		`{"ghsa_id":"GHSA-aaaa-aaaa-aaaa","html_url":"https://github.com/libkrun/libkrun/security/advisories/x","vulnerabilities":[{"package":null,"vulnerable_version_range":"< 1.19.1","patched_versions":null}]}`,
		`{"ghsa_id":"GHSA-bbbb-bbbb-bbbb","html_url":"https://github.com/advisories/x","source_code_location":"https://github.com/containers/libkrun",
			"vulnerabilities":[{"vulnerable_version_range":"<= 1.19.0","first_patched_version":"1.19.1"}]}`,
		`{"id":"CVE-2026-200013","sourceIdentifier":"cna","affected":[{"source":"adp","affectedData":[{"product":"OpenShift"}]},
			{"source":"cna","affectedData":[{"product":"libkrun","versions":[{"status":"affected","version":"< 1.19.1"}]}]}]}`)
	for _, id := range []string{"GHSA-aaaa-aaaa-aaaa", "GHSA-bbbb-bbbb-bbbb", "CVE-2026-200013"} {
		r.expect(t, id, results{"libkrun@1.19.0": yes, "libkrun@1.19.1": no})
	}
	r.add(t, `{"id":"CVE-2026-200014","sourceIdentifier":"cna","configurations":[{"nodes":[{"cpeMatch":[
		{"vulnerable":true,"criteria":"cpe:2.3:a:linuxfoundation:runc:*:*:*:*:*:*:*:*","versionStartExcluding":"1.2.5","versionEndIncluding":"1.2.7"}]}]}]}`,
	).expect(t, "CVE-2026-200014", results{"runc@1.2.5": no, "runc@1.2.6": yes, "runc@1.2.7": yes})
}

// BenchmarkImportKernelRecords reports the memory that is held once many of the
// kernel's records have been read. It must not grow with their number.
func BenchmarkImportKernelRecords(b *testing.B) {
	for _, n := range []int{1500, 15000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r := newRig(b)
			for b.Loop() {
				for i := range n {
					r.Document("", []byte(cnaRecord(fmt.Sprint("CVE-2025-", 500000+i))))
				}
			}
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			b.ReportMetric(float64(m.HeapAlloc)/(1<<20), "MiB-held")
			runtime.KeepAlive(r)
		})
	}
}

// BenchmarkOwnAdvisories reads, merges and judges them. The time for each must not
// grow with their number.
func BenchmarkOwnAdvisories(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, "- {id: MINE-%d, engine: runc, fixed: 1.%d.%d}\n", i*7919%n, 2+i/100, i%100)
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				r := newRig(b)
				if err := r.own("mine.yaml", []byte(text.String())); err != nil {
					b.Fatal(err)
				}
				r.judge(b, "runc@1.2.0")
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/advisory")
		})
	}
}
