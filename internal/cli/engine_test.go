package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/render"
	"github.com/sandgauge/sandgauge/internal/test/gittest"
)

// desk runs the commands that need no sandbox, in an empty folder and with a
// database of the test's own.
type desk struct{ *testing.T }

func newDesk(t *testing.T) desk {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	for _, name := range []string{databaseVariable, advisoriesVariable, "GITHUB_TOKEN", "NVD_API_KEY"} {
		t.Setenv(name, "")
	}
	return desk{t}
}

// run checks the exit code and that the output holds each of want, however it
// is wrapped. It returns standard output.
func (d desk) run(line string, code int, want ...string) string {
	d.Helper()
	var stdout, stderr bytes.Buffer
	got := Main(strings.Fields(line), strings.NewReader(""), &stdout, &stderr)
	all := stdout.String() + stderr.String()
	if got != code {
		d.Fatalf("%s: exit %d, want %d\n%s", line, got, code, all)
	}
	for _, text := range want {
		if !strings.Contains(strings.Join(strings.Fields(all), " "), text) {
			d.Errorf("%s: no %q in\n%s", line, text, all)
		}
	}
	for text := range strings.Lines(stdout.String()) {
		if len(text) > render.Width+1 && !strings.Contains(line, "--format json") || strings.Contains(all, "\x1b") {
			d.Errorf("%s: too wide, or not plain: %q", line, text)
		}
	}
	return stdout.String()
}

func (d desk) targets(line string, code int) []report.Target {
	d.Helper()
	var r report.Report
	if err := json.Unmarshal([]byte(d.run(line+" --format json", code)), &r); err != nil {
		d.Fatal(err)
	}
	for _, t := range r.Targets {
		for _, c := range t.Checks {
			if _, ok := catalog.Lookup(c.ID); !ok || c.Result == report.Unmeasured && c.Reason == "" {
				d.Errorf("%s: %+v is not in the catalog, or gives no reason", line, c)
			}
		}
	}
	return r.Targets
}

func (d desk) write(name, content string) {
	d.Helper()
	if err := os.WriteFile(name, []byte(content), 0o755); err != nil {
		d.Fatal(err)
	}
}

func TestEngineCommand(t *testing.T) {
	d := newDesk(t)
	const then = " --as-of 2026-05-20"
	d.run("engine runc@v1.2.7"+then, 0, "Patch cadence frozen", "Upgrade to 1.2.8.", "Days unpatched 196.", "4: 4 Escape", "N 17, P50 0, P95 49", "tier 2")
	d.run("engine runsc --verbose"+then, 0, "3: 0 Escape, 2 HostLeak, 1 InternalEsc", "silent-fix-first", "CVE-2025-2713", "No version")
	d.run("engine libkrun@1.18.0"+then, 0, "structurally unmeasured")
	d.run("engine runc@1.1.7-0ubuntu1~22.04.2"+then, 0, "between current and frozen", "may have backported")
	d.run("engine runc@12.7"+then, 0, "12.7 is not among the releases of runc")

	d.write("runc", "#!/bin/sh\necho runc version 1.2.6\n")
	d.run("engine runc@./runc"+then, 0, "runc 1.2.6,")
	here, _ := os.Getwd()
	t.Setenv("PATH", here)
	d.run("engine runc@installed"+then, 0, "runc 1.2.6,")
	d.run("engine firecracker@installed", exitUnmeasured, "no binary of firecracker")

	for _, target := range d.targets("engine linux@banana runc@banana", exitUnmeasured) {
		if good := target.Checks.With(report.NotAffected, report.Current, report.Qualifies); good != nil {
			t.Errorf("%s: %v", target.Name, good.Names())
		}
	}
	d.run("engine", exitUsage, "name an engine")
	d.run("engine rnuc", exitUsage, `did you mean "runc"`)
	d.run("engine runc 1.2.8", exitUsage, "runc@1.2.8")
	d.run("engine runc@", exitUsage, "no version")
	d.run("engine runc --as-of 2999-01-01", exitUsage, "in the future")
}

func TestPinCommand(t *testing.T) {
	d := newDesk(t)
	gittest.Init(t, "mine",
		gittest.Commit{Day: "2025-01-10", Files: gittest.Files{"deploy/Dockerfile": "ARG RUNC=v1.2.4\n"}},
		gittest.Commit{Day: "2025-03-01", Files: gittest.Files{"deploy/Dockerfile": "ARG RUNC=v1.2.5\n", "odd\x1b[2J/Dockerfile": "ARG RUNC=\x1b[2J\n"}})
	const mine = `pin mine --engine runc --file Dockerfile --match RUNC=(\S+)`
	d.run(mine+" --as-of 2025-04-01", 0, "Patch cadence current", "Days since bump 31.", "Releases missed 1.", "2025-01-10", "deploy/Dockerfile:1", "instead")
	d.run(mine+" --as-of 2025-04-01 --fork", 0, "Patch cadence unmeasured", "Days since bump 31.", "fork's own")
	d.targets(mine, 0)

	d.run(mine+" --as-of 2025-04-01 --format json -o pin.json", 0)
	d.run("report pin.json --refresh --as-of 2026-03-02", 0, "Patch cadence frozen", "The pin has not moved for 366 days", "History")

	d.run("pin mine", exitUsage, "--engine, --file and --match")
	d.run("pin mine --engine runc", exitUsage, "needs all of")
	d.run("pin mine --product e2c", exitUsage, `did you mean "e2b"`)
	d.run("pin mine --engine runc --file x --match (", exitUsage, "missing closing )")
	d.run("pin mine --engine runc --file x --match y", exitUnmeasured, "no pin found")
	d.run(mine+" --as-of 2024-01-01", exitUnmeasured, "no commit as old as 2024-01-01")
	d.run("pin .", exitUsage, "not a git repository")
	d.run("pin", exitUsage, "one git clone")
}

func TestFuzzingCommand(t *testing.T) {
	d := newDesk(t)
	gittest.Init(t, "vmm", gittest.Commit{Day: "2025-01-10", Files: gittest.Files{
		"fuzz/block.rs": "\nfuzz_target!(|d| {});", ".github/workflows/ci.yml": "run: cargo fuzz build",
	}})
	d.run("fuzzing vmm", 0, "Tier 2 of 3", "builds. .github/workflows/ci.yml:1", "fuzz/block.rs:2 cargo-fuzz", "OSS-Fuzz not checked")
	if err := os.MkdirAll("oss/projects/vmm", 0o755); err != nil {
		t.Fatal(err)
	}
	d.write("oss/projects/vmm/project.yaml", "language: rust\nmain_repo: x\n")
	d.run("fuzzing vmm --oss-fuzz oss", 0, "enrolled. projects/vmm/project.yaml:2")
	d.targets("fuzzing vmm --engine firecracker", 0)
	d.run("fuzzing vmm --syzkaller oss", exitUsage, "not a checkout of google/syzkaller")
	d.run("fuzzing nowhere", exitUsage, "not a folder")
}

func TestStudyCommand(t *testing.T) {
	d := newDesk(t)
	// What the user has imported is no part of the paper.
	d.write("own.yaml", "{id: CVE-2026-9999, engine: gvisor, class: Escape, disclosed: 2026-01-01, affected: '*'}")
	d.run("db import own.yaml", 0)
	d.run("study", 0, "e2b caveats yes yes, 2 of 6 on NO, disputed", "gvisor yes caveats, 2 leaks caveats, 4 of 6 on yes, copied")
	d.run("study --as-of 2026-01-01", exitUsage, "of 2026-05-21")
	d.run("study --format json -o study.json", 0)
	d.write("mine.json", savedAudit)
	d.run("report study.json mine.json", 0, "web-1", "daytona: Measured on another host")
	if e2b := d.targets("report study.json mine.json --refresh", 0)[1]; e2b.Checks.Get("matrix/patching").Cause != "disputed" {
		t.Errorf("a refresh changed the paper's %+v", e2b.Checks.Get("matrix/patching"))
	}
}

// BenchmarkEngineCommand times the whole program, beside one that only starts.
func BenchmarkEngineCommand(b *testing.B) {
	program := filepath.Join(b.TempDir(), "sandgauge")
	if out, err := exec.Command("go", "build", "-o", program, "../../cmd/sandgauge").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	b.Setenv("XDG_DATA_HOME", b.TempDir())
	for _, line := range []string{"--version", "engine runc@1.2.7"} {
		b.Run(line, func(b *testing.B) {
			for b.Loop() {
				if err := exec.Command(program, strings.Fields(line)...).Run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
