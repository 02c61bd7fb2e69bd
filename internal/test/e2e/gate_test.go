package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"golang.org/x/text/encoding/unicode"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

var allFormats = []string{"text", "json", "markdown", "html", "sarif", "junit"}

// namedBox is a sandbox with a host name of its own, on a host whose name is
// known to be worth hiding.
var namedBox = bwrap("--hostname", "guest")

func newGateShell(t *testing.T) *shell {
	t.Helper()
	return newShell(t).needNamespaces("bwrap", "hostname").inNamespace("hostname planted-host-7")
}

// saveAudit saves a quick audit, which must end with the given code.
func (s *shell) saveAudit(code int, file string, args ...string) {
	s.t.Helper()
	if r := s.run(slices.Concat([]string{"audit", "--quick", "--format", "json", "--output", file}, args)...); r.code != code {
		s.t.Fatal(r)
	}
}

// inEveryFormat wants the same exit code from each, and the texts on standard
// output.
func (s *shell) inEveryFormat(code int, args []string, texts ...string) {
	s.t.Helper()
	for _, format := range allFormats {
		r := s.run(slices.Concat(args[:1], []string{"--format", format}, args[1:])...)
		if r.code != code || slices.ContainsFunc(texts, func(text string) bool { return !result{stdout: r.stdout}.says(text) }) {
			s.t.Errorf("%q as %s: want exit %d and %q, got %.2000s", args, format, code, texts, r)
		}
		if format == "text" {
			expectWidth(s.t.(*testing.T), r.stdout)
		}
	}
}

func TestBaselineGate(t *testing.T) {
	s := newGateShell(t)
	s.saveAudit(0, "base.json", namedBox...)
	gated := []string{"audit", "--quick", "--baseline", "base.json", "--name", "bwrap"}

	if r := s.report(0, gated[0], slices.Concat(gated[1:], namedBox)...); r.Gate.Status != report.Passed || len(r.Diff.Changes)+len(r.Diff.Causes) > 0 {
		t.Errorf("a sandbox differs from itself: %+v", r.Diff)
	}
	s.inEveryFormat(0, []string{"diff", "base.json", "base.json"})

	s.inEveryFormat(1, slices.Concat(gated, bwrap()), "leak/hostname-cmd")
	s.saveAudit(0, "head.json", bwrap()...)
	s.inEveryFormat(1, []string{"diff", "base.json", "head.json"}, "leak/hostname-cmd")
	s.inEveryFormat(1, []string{"check", "head.json", "--baseline", "base.json", "--scope", "config"}, "leak/hostname-cmd")
	if r := s.run("diff", "base.json", "head.json", "--scope", "upstream"); r.code != 0 || !r.says("outside it") {
		t.Error(r)
	}

	// The launch fails, which alone is 3, and the gate's 1 wins.
	s.inEveryFormat(1, slices.Concat(gated, bwrap("--no-such-flag")), "gate/target")
	s.saveAudit(3, "broken.json", bwrap("--no-such-flag")...)
	s.inEveryFormat(3, []string{"check", "broken.json", "--policy", "starter:minimal"}, "gate/target")
	s.inEveryFormat(3, []string{"diff", "broken.json", "broken.json"}, "gate/target")

	s.withFilter(filter(t, seccomp.Errno|1, "io_uring_setup", "bpf", "keyctl", "add_key"))
	s.saveAudit(0, "layered.json", bwrap("--hostname", "guest", "--seccomp", "3")...)
	s.inEveryFormat(0, []string{"diff", "base.json", "layered.json"}, "layer/seccomp", "better")
	if d := s.report(0, "diff", "base.json", "layered.json").Diff; !slices.ContainsFunc(d.Changes, func(c report.Change) bool {
		return c.Check == "layer/seccomp" && c.Kind == report.Better
	}) {
		t.Errorf("%+v", d)
	}
}

func TestAuditsAWeekApartAgree(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap")
	s.saveAudit(0, "then.json", "bwrap", "--as-of", "2026-12-18")
	s.saveAudit(0, "now.json", "bwrap", "--as-of", "2026-12-25")
	if r := s.run("diff", "then.json", "now.json"); r.code != 0 || !r.says("No change.") {
		t.Error(r)
	}
}

func TestGVisorTurningIntoRunc(t *testing.T) {
	needRoot(t)
	need(t, "runc", "runsc")
	s := newShell(t)
	for _, driver := range []string{"runsc", "runc"} {
		writeFile(t, s.dir+"/sandgauge.yaml", "# ours\ntargets:\n  prod: {driver: "+driver+"}\n")
		s.saveAudit(0, driver+".json", "prod")
	}
	if r := s.run("diff", "runsc.json", "runc.json", "--scope", "config"); r.code != 1 || !r.says("WORSE prod engine/kernel: userspace -> host") || !r.says("- engine gvisor") {
		t.Error(r)
	}
	if r := s.run("diff", "runsc.json", "runc.json", "--format", "sarif"); !r.says(`"uri": "sandgauge.yaml" }, "region": { "startLine": 3`) {
		t.Errorf("the alerts are not on the target's line: %.1500s", r)
	}
}

func TestPolicyGate(t *testing.T) {
	s := newShell(t).asPlainUser().needNamespaces("bwrap")
	s.saveAudit(0, "good.json", "bwrap", "--policy", "starter:minimal")
	if r := s.run("policy", "--from", "good.json", "-o", "own.yaml"); r.code != 0 {
		t.Fatal(r)
	}
	s.inEveryFormat(0, []string{"audit", "--quick", "bwrap", "--policy", "own.yaml"})
	s.inEveryFormat(1, slices.Concat([]string{"audit", "--quick", "--policy", "own.yaml"}, bwrap("--share-net")), "exposure/host-net")
	s.inEveryFormat(1, []string{"check", "good.json", "--policy", "starter:untrusted"}, "engine/kernel", "gVisor or in a microVM")

	const untraced = "limits: {surface/syscalls-heavy: 100}\n"
	writeFile(t, s.dir+"/missing.yaml", untraced)
	s.inEveryFormat(3, []string{"check", "good.json", "--policy", "missing.yaml"}, "surface/syscalls-heavy")
	writeFile(t, s.dir+"/expired.yaml", untraced+"waivers: [{check: layer/*, reason: soon, expires: 2026-01-31}]")
	s.inEveryFormat(1, []string{"check", "good.json", "--policy", "expired.yaml"}, "expired on 2026-01-31")
	if r := s.run("check", "good.json", "--policy", "expired.yaml", "--as-of", "2026-01-31", "--format", "junit"); r.code != 3 || !strings.Contains(r.stderr, "covers no failure") {
		t.Error(r)
	}

	// A saved verdict is shown again, and is no gate.
	s.saveAudit(1, "failed.json", "bwrap", "--policy", "starter:untrusted")
	s.inEveryFormat(0, []string{"report", "failed.json"}, "engine/kernel")
	s.inEveryFormat(0, []string{"check", "failed.json", "--policy", "starter:minimal"})
}

func TestBadInputToAGate(t *testing.T) {
	s := newShell(t)
	s.run("engine", "runc@1.1.5", "--format", "json", "-o", "r.json")
	data, err := os.ReadFile(s.dir + "/r.json")
	if err != nil {
		t.Fatal(err)
	}
	whole := string(data)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(whole, "\n", "\r\n"))
	for name, text := range map[string]string{
		"wide.json": wide, "empty.json": "", "cut.json": whole[:len(whole)/2], "newer.json": strings.Replace(whole, `"schema": 1`, `"schema": 2`, 1),
		"twice.json": `{"schema":1,"targets":[{"name":"a"},{"name":"a"}]}`, "typo.yaml": "checks: {layer/secomp: applied}", "kept.txt": "old",
	} {
		writeFile(t, filepath.Join(s.dir, name), text)
	}
	if r := s.run("diff", "wide.json", "r.json"); r.code != 0 || !r.says("No change.") {
		t.Error(r)
	}
	for line, want := range map[string]string{
		"diff empty.json r.json":                         "empty.json: the file is empty",
		"diff r.json cut.json":                           "cut.json: the file is cut short",
		"check newer.json --policy starter:minimal":      "upgrade sandgauge",
		"diff twice.json r.json":                         "two targets are called",
		"diff r.json":                                    "name two saved reports",
		"diff - -":                                       "only one report",
		"diff r.json r.json --scope conf":                `did you mean "config"`,
		"check r.json":                                   "nothing to check against",
		"check r.json --policy= --baseline r.json":       "name is empty",
		"check r.json --policy a --policy b":             "was given two",
		"check r.json --policy starter:minimum":          `did you mean "minimal"`,
		"check r.json --policy typo.yaml --scope config": "there is no --baseline",
		"audit --policy typo.yaml -- touch launched":     `typo.yaml:1: checks.layer/secomp`,
		"audit --baseline absent.json -- touch launched": "absent.json: no such file",
		"audit --baseline kept.txt -- touch launched":    "would replace kept.txt",
	} {
		args := strings.Fields(line)
		if r := s.run(slices.Concat(args[:1], []string{"--output", "kept.txt"}, args[1:])...); r.code != 2 || !r.says(want) {
			t.Errorf("%s: want %q, got %v", line, want, r)
		}
	}
	kept, _ := os.ReadFile(s.dir + "/kept.txt")
	if _, err := os.Stat(s.dir + "/launched"); err == nil || string(kept) != "old" {
		t.Errorf("bad input started a launch, or changed the output to %q", kept)
	}
}

func TestRealReportsFitTheSchemaAndEveryFormat(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap")
	var schema jsonschema.Schema
	if err := json.Unmarshal([]byte(s.run("schema", "report").stdout), &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{"audit bwrap control --policy starter:container", "audit --quick -- false", "engine runc@1.1.5 libkrun", "study"} {
		args := strings.Fields(line)
		text := s.run(slices.Concat(args[:1], []string{"--format", "json"}, args[1:])...).stdout
		var doc any
		if err := json.Unmarshal([]byte(text), &doc); err != nil {
			t.Fatal(line, err)
		}
		if err := resolved.Validate(doc); err != nil {
			t.Errorf("%s: %v", line, err)
		}
		s.inEveryFormat(0, []string{"report", writeFile(t, s.dir+"/r.json", text)})
	}
}

func TestExplainAndHelp(t *testing.T) {
	s := newShell(t)
	ids := strings.Fields(s.run("explain").stdout)
	all := s.run(append([]string{"explain"}, ids...)...)
	if expectWidth(t, all.stdout); all.code != 0 || len(ids) < 100 || strings.Count(all.stdout, "  Measures ") < len(ids) {
		t.Errorf("%d ids: %.500s", len(ids), all)
	}
	for id, want := range map[string]string{
		"seccomp": "On bwrap Pass a compiled filter", "exposure": "exposure/nested-kvm", "cve-2024-21626": "Fixed in 1.1.12",
		"layer/secomp": `did you mean "layer/seccomp"`, "CVE-1999-0001": "not among the advisories",
	} {
		if r := s.run("explain", id); !r.says(want) || (r.code == 0) != (r.stderr == "") {
			t.Errorf("%s: %v", id, r)
		}
	}
	for _, command := range []string{"check", "diff", "policy", "explain", "schema", "manual"} {
		expectWidth(t, s.run(command, "--help").stdout)
	}
	expectWidth(t, s.run("policy").stdout)
}
