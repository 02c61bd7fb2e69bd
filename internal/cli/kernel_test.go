package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// saveContainer writes the report of a container on a kernel, with one feature open.
func (d desk) saveContainer(file, release, open string) {
	d.Helper()
	t := report.Target{Name: "box", Revision: 1, Linux: &report.Linux{Release: release, Upstream: release},
		Checks: report.Checks{report.Measure(catalog.EngineKernel, string(report.HostKernel), "")}}
	for _, f := range catalog.Features {
		c := report.Check{ID: f.ID, Result: report.Closed}
		if f.ID.Name() == open {
			c.Result, c.Cause = report.Open, catalog.CauseCall
		}
		t.Checks = append(t.Checks, c)
	}
	data, _ := json.Marshal(report.Report{Schema: report.Schema, AsOf: report.Date{}, Targets: []report.Target{t}})
	d.write(file, strings.Replace(string(data), "0001-01-01", "2026-12-25", 1))
	d.run("report "+file+" --refresh --format json -o fresh-"+file, 0)
}

func TestKernelHolesAtTheGate(t *testing.T) {
	d := newDesk(t)
	d.saveContainer("before.json", "9.0.1", "af-alg")
	d.write("new.yaml", "- {id: CVE-2026-900001, engine: linux, feature: bpf, fixed: [9.0.2, 9.1]}\n")
	d.run("db import new.yaml", 0)
	d.saveContainer("unreachable.json", "9.0.1", "af-alg")
	d.run("diff fresh-before.json fresh-unreachable.json", 0)

	d.write("new.yaml", "- {id: CVE-2026-900002, engine: linux, feature: af-alg, fixed: [9.0.2, 9.1]}\n")
	d.run("db import new.yaml", 0)
	d.saveContainer("open.json", "9.0.1", "af-alg")
	d.saveContainer("updated.json", "9.0.2", "af-alg")
	d.saveContainer("closed.json", "9.0.1", "")
	d.run("diff fresh-before.json fresh-open.json", exitGate, "CVE-2026-900002")
	d.run("diff fresh-before.json fresh-open.json --scope config", 0)
	d.run("diff fresh-open.json fresh-updated.json", 0)
	d.run("diff fresh-open.json fresh-closed.json", 0)
	d.run("diff fresh-closed.json fresh-open.json --scope config", exitGate, "feature/af-alg")
	d.run("diff fresh-updated.json fresh-open.json", exitGate, "not-affected")

	d.write("policy.yaml", "version: 1\nchecks:\n  kernel-cve/*: unreachable\n  kernel-cve/CVE-2026-31431: not-affected\n")
	d.run("check fresh-updated.json --policy policy.yaml", 0)
	d.run("check fresh-closed.json --policy policy.yaml", 0)
	d.run("check fresh-open.json --policy policy.yaml", exitGate, "CVE-2026-900002")
	d.write("elsewhere.json", savedAudit)
	d.write("policy.yaml", "version: 1\nchecks:\n  kernel-cve/*: unreachable\n")
	d.run("check elsewhere.json --policy policy.yaml", exitUnmeasured)

	if written := d.run("policy --from fresh-open.json", 0); strings.Count(written, "kernel-cve/") != 2 {
		t.Errorf("a policy needs one rule for the family, and one for the hole in reach:\n%s", written)
	}
	d.run("report fresh-updated.json fresh-closed.json --only CVE-2026-900002", 0, "0 affected, 0 unknown, 1 unreachable, 1 not affected")
	d.run("report fresh-before.json --only CVE-2026-900002", exitUnmeasured, "Add --refresh")

	// A machine that lacks the advisory must not take that for a fix.
	t.Setenv(databaseVariable, "")
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	if c := d.targets("report fresh-open.json --refresh", 0)[0].Checks.Get(catalog.ContainsKernel); c.Result != report.DoesNotQualify {
		t.Errorf("%+v", c)
	}
}

func TestEngineCommandOnOtherPrograms(t *testing.T) {
	d := newDesk(t)
	const then = " --as-of 2026-05-02"
	d.run("engine linux@6.12.84+deb13-amd64"+then, 0, "CVE-2026-31431 exploited", "to 6.12.85 or later", "a selection of")
	d.run("engine linux@6.8.0-149-generic"+then, 0, "Only Ubuntu's advisories tell")
	d.run("engine linux@6.1.0-59-amd64"+then, 0, "uname -v")
	d.run("engine linux@banana", exitUnmeasured, "what uname -r prints")
	d.run("engine moby@26.1.5 --as-of 2026-12-25", 0, "Upgrade docker to 29.5.1.")
}

func TestAReportIsDatedByItsEngines(t *testing.T) {
	d := newDesk(t)
	const then = " --as-of 2026-12-25"
	if out := d.run("engine runc@1.5.4"+then, 0, "advisories of 2026-12-25", "Patch cadence current"); strings.Contains(out, "days old") {
		t.Error(out)
	}
	d.run("engine runc@1.5.4 firecracker@1.17.0 --format json -o both.json"+then, 0, "The advisories for firecracker are of 2026-08-21, 126 days old")
	d.write("policy.yaml", "version: 1\nmax-database-age: 30\n")
	d.run("check both.json --policy policy.yaml"+then, exitGate, "126 days")

	// A fresh engine does not hide that the kernel's list is old.
	d.saveContainer("box.json", "6.12.120", "")
	d.run("engine runc@1.5.4 --format json -o runc.json"+then, 0)
	d.run("report runc.json box.json --refresh"+then, 0, "The advisories for linux are of 2026-08-21, 126 days old")
	if out := d.run("report both.json fresh-box.json", 0, "firecracker, linux"); strings.Count(out, "days old") != 1 {
		t.Errorf("merged reports need one warning:\n%s", out)
	}
	d.run("engine qemu@11.1.3 linux@6.12.120"+then, 0, "The advisories for qemu, linux are up to 126 days old")
}
