package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestBadUsage(t *testing.T) {
	s := newShell(t)
	writeFile(t, s.dir+"/bad.yaml", "targets:\n  prod:\n    driver: runc\n    flag: [--debug]\n")
	writeFile(t, s.dir+"/empty.json", "")
	writeFile(t, s.dir+"/cut.json", `{"schema": 1, "targets": [{"na`)
	writeFile(t, s.dir+"/new.json", `{"schema": 99}`)
	for args, want := range map[string]string{
		"audti":                            `did you mean "audit"`,
		"audit rnuc":                       `did you mean "runc"`,
		"audit gvisor":                     `did you mean "runsc"`,
		"audit --qiuck":                    "did you mean --quick",
		"audit --format jsn":               `did you mean "json"`,
		"audit --as-of 25.12.2026":         "YYYY-MM-DD",
		"audit --as-of 2999-01-01":         "in the future",
		"audit --timeout 5":                "must be a duration",
		"audit --timeout 0s":               "longer than zero",
		"audit --":                         "no launch line",
		"audit --name x":                   "none after --",
		"audit qemu --kernel nothing":      "no file nothing",
		"audit --output no/report.json":    "no folder no",
		"audit --config absent.yaml":       "absent.yaml: no such file",
		"audit --config bad.yaml":          `bad.yaml:4: targets.prod.flag: unknown key; did you mean "flags"`,
		"audit -- nerdctl run my-image":    "image's own program",
		"audit -- sudo kubectl run my-pod": "image's own program",
		"report":                           "at least one",
		"report empty.json":                "empty.json: the file is empty",
		"report cut.json":                  "cut.json: the file is cut short",
		"report new.json":                  "schema 99",
		"report bad.yaml":                  "not a JSON report",
	} {
		if r := s.run(strings.Fields(args)...); r.code != 2 || r.stdout != "" || !r.says(want) {
			t.Errorf("%s: want exit 2 and %q, got %v", args, want, r)
		}
	}
}

func expectWidth(t *testing.T, text string) {
	t.Helper()
	for line := range strings.Lines(text) {
		if n := len([]rune(strings.TrimSuffix(line, "\n"))); n > 80 || strings.Contains(line, "\x1b") {
			t.Errorf("%d columns: %q", n, line)
		}
	}
}

func TestHelpVersionAndCompletion(t *testing.T) {
	s := newShell(t)
	for _, command := range []string{"", "audit", "report", "doctor"} {
		r := s.run(append(strings.Fields(command), "--help")...)
		if expectWidth(t, r.stdout); r.code != 0 || !r.says("Examples: sandgauge") || r.says("true|false") {
			t.Errorf("%s --help: %v", command, r)
		}
	}
	if r := s.run("--version"); !strings.HasPrefix(r.stdout, "sandgauge 0.") {
		t.Error(r)
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		if r := s.run("completion", shell); r.code != 0 || !r.says("__complete") {
			t.Errorf("%s: %v", shell, r)
		}
	}
	writeFile(t, s.dir+"/sandgauge.yaml", "targets: {prod: {driver: runc}}")
	if r := s.run("__complete", "audit", ""); !r.says("runsc") || !r.says("prod") {
		t.Error(r)
	}
}

func TestDryRunStartsNothing(t *testing.T) {
	s := newShell(t).needNamespaces("runc")
	r := s.run("audit", "--dry-run", "runc", "--", "touch", "started", "{}")
	if _, err := os.Stat(s.dir + "/started"); err == nil || r.code != 0 || !r.says("run --bundle "+s.tmp) || !r.says("touch started "+s.tmp) {
		t.Error(r)
	}
}

func TestLaunchLinesOfTheFileRunOnlyWhenNamed(t *testing.T) {
	s := newShell(t).needNamespaces()
	path := writeFile(t, s.dir+"/sandgauge.yaml", "targets: {mine: {launch: touch started}}")
	if r := s.run("audit", "--dry-run"); r.code != 0 || r.says("touch") {
		t.Error(r)
	}
	if r := s.run("audit", "--dry-run", "mine"); !r.says("touch started") {
		t.Error(r)
	}
	needRoot(t)
	if err := os.Chown(path, 61000, 61000); err != nil {
		t.Fatal(err)
	}
	if r := s.run("audit", "mine"); r.code != 2 || !r.says("belongs to another user") {
		t.Error(r)
	}
	writeFile(t, path, "dial: 127.0.0.1:9")
	if r := s.run("audit", "--dry-run", "--policy", "starter:minimal", "--", "true"); r.code != 2 || !r.says("a gate could pass") {
		t.Error(r)
	}
}

func TestSavedFilesGiveTheSameReport(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap")
	if r := s.run("audit", "control", "bwrap", "--format", "json", "-o", "a.json", "--evidence", "raw.json"); r.code != 0 || r.stdout != "" {
		t.Fatal(r)
	}
	saved, _ := os.ReadFile(s.dir + "/a.json")
	for _, file := range []string{"a.json", "raw.json"} {
		if diff := cmp.Diff(string(saved), s.run("report", file, "--format", "json").stdout); diff != "" {
			t.Errorf("%s:\n%s", file, diff)
		}
	}

	writeFile(t, s.dir+"/b.json", "\ufeff"+strings.ReplaceAll(string(saved), "\n", "\r\n"))
	for _, files := range []string{"a.json", "a.json b.json raw.json a.json"} {
		r := s.run(strings.Fields("report --verbose " + files)...)
		expectWidth(t, r.stdout)
		if matrix := strings.Index(r.stdout, "THE HOST KERNEL"); matrix < 0 || matrix > 600 || !strings.HasSuffix(r.stdout, "channels.\n") {
			t.Errorf("the report must open with the matrix, and end with what was not checked:\n%v", r)
		}
	}
	var names []string
	for _, target := range s.report(0, "report", "a.json", "b.json").Targets {
		names = append(names, target.Name)
	}
	if diff := cmp.Diff([]string{"control@a", "bwrap@a", "control@b", "bwrap@b"}, names); diff != "" {
		t.Error(diff)
	}
}

func TestDoctor(t *testing.T) {
	s := newShell(t).asPlainUser().needNamespaces()
	s.env = append(s.env, "PATH=/nowhere")
	r := s.run("doctor")
	expectWidth(t, r.stdout)
	if r.code != 0 || !r.says("control works") || !r.says("bwrap absent bwrap is not installed; install the package bubblewrap") || !r.says("Only root can") {
		t.Error(r)
	}
}
