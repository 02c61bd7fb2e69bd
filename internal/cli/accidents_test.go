package cli

import (
	"bytes"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestNoOutputReplacesAnInput(t *testing.T) {
	d := storedSamples(t)
	d.write("patch.json", "{}")
	d.write("run.sh", "exit 1")
	d.write("pod.yaml", "{kind: Pod, spec: {containers: [{name: a}]}}")
	d.write("profile.json", `{"defaultAction": "SCMP_ACT_ALLOW"}`)
	d.write("own.yaml", "targets: {p: {driver: runc, path: /bin/true, patch: patch.json}}")
	d.write("compose.yaml", "{services: {a: {image: i, security_opt: [seccomp=profile.json], secrets: [s]}}, secrets: {s: {file: run.sh}}}")
	d.write(".srt-settings.json", "{}")
	t.Setenv("HOME", ".")
	t.Setenv(databaseVariable, "db.json")
	t.Setenv(advisoriesVariable, "advisories.yaml")
	for line, input := range map[string]string{
		"audit --baseline evidence.json --evidence OUT -- true": "evidence.json",
		"audit --policy policy.yaml --evidence OUT -- true":     "policy.yaml",
		"audit --evidence OUT -- true":                          "sandgauge.yaml",
		"audit --quick --evidence OUT -- true":                  "advisories.yaml",
		"audit --config own.yaml p -o OUT":                      "patch.json",
		"audit -o OUT -- sh run.sh":                             "run.sh",
		"audit -o OUT -- true --opt=seccomp=profile.json":       "profile.json",
		"audit qemu --kernel run.sh -o OUT":                     "run.sh",
		"audit compose.yaml --dry-run -o OUT":                   "profile.json",
		"audit compose.yaml:a --dry-run -o OUT":                 "run.sh",
		"audit --dry-run -o OUT -- srt --":                      ".srt-settings.json",
		"engine runc@1.1.5 -o OUT":                              "db.json",
		"report baseline.json report.json -o OUT":               "report.json",
		"check report.json --policy policy.yaml -o OUT":         "report.json",
		"diff baseline.json report.json -o OUT":                 "baseline.json",
		"policy --from report.json -o OUT":                      "report.json",
		"fleet --dry-run --manifest pod.yaml -o OUT":            "pod.yaml",
		"seccomp profile.json -o OUT":                           "profile.json",
	} {
		was := d.read(input)
		os.Remove("link")
		if err := os.Symlink(input, "link"); err != nil {
			t.Fatal(err)
		}
		for _, out := range []string{input, "link"} {
			d.run(strings.Replace(line, "OUT", out, 1), exitUsage, "would replace", input)
			if !bytes.Equal(d.read(input), was) {
				t.Fatalf("%s changed %s", line, input)
			}
		}
	}
	d.run("audit --evidence new.json -o ./new.json -- true", exitUsage, "name the same file")
	d.run("report report.json -o /dev/null", 0)
}

func TestADryRunSaysThatItIsNoGate(t *testing.T) {
	newDesk(t).run("audit --dry-run --policy starter:minimal -- true", 0, "the gate was not applied")
}

func TestUnreadPlacesStopAGate(t *testing.T) {
	d := newDesk(t)
	d.write("sandgauge.yml", "# places: none\ntargets: {}")
	d.run("audit --dry-run --policy starter:minimal -- true", 0, "--config sandgauge.yml")
	d.write("sandgauge.yml", "places: {credentials: /srv/keys}")
	d.run("audit --dry-run -- true", 0, "--config sandgauge.yml")
	d.run("audit --dry-run --policy starter:minimal -- true", exitUsage, "a gate could pass")
	d.run("inspect 4194304 --policy starter:running", exitUsage, "a gate could pass")
}

func TestAMissingDatabaseStopsAGate(t *testing.T) {
	d := storedSamples(t)
	t.Setenv(databaseVariable, "lost.json")
	for _, line := range []string{"audit --policy starter:minimal -- touch launched", "diff baseline.json baseline.json", "fleet --dry-run --baseline baseline.json"} {
		d.run(line, exitUsage, "SANDGAUGE_DB names lost.json, which does not exist")
	}
	d.run("engine runc@1.1.5", 0, "using the built-in database")
}

// signalling is an input that never ends, and sends a signal when it is read.
type signalling struct{ end chan struct{} }

func (s signalling) Read([]byte) (int, error) {
	if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
		return 0, err
	}
	<-s.end
	return 0, io.EOF
}

func TestASignalEndsACommandThatIsStuck(t *testing.T) {
	stdin := signalling{make(chan struct{})}
	defer close(stdin.end)
	var stderr strings.Builder
	if code := Main([]string{"report", "-"}, stdin, io.Discard, &stderr); code != exitUnmeasured || !strings.Contains(stderr.String(), "interrupted") {
		t.Errorf("exit %d: %s", code, &stderr)
	}
}

func TestAReportOfAMissingDatabasePassesNoGate(t *testing.T) {
	d := newDesk(t)
	d.run("engine runc@1.1.5 --format json -o whole.json", 0)
	t.Setenv(databaseVariable, "lost.json")
	d.run("engine crun@1.8.1 --format json -o short.json", 0)
	t.Setenv(databaseVariable, "")
	d.run("report whole.json short.json --format json -o both.json", 0)
	d.run("diff both.json both.json", exitUnmeasured, "SANDGAUGE_DB named no file")
	d.run("report both.json --refresh --format json -o fresh.json", 0)
	d.run("diff both.json fresh.json", 0)
}

func TestMergedTargetsKeepTheirRules(t *testing.T) {
	d := newDesk(t)
	for file, result := range map[string]string{"a.json": "open", "b.json": "closed"} {
		d.write(file, `{"schema": 1, "as_of": "2026-08-01", "targets": [{"name": "agent", "checks": [
			{"id": "exposure/host-pid", "result": "closed"}, {"id": "exposure/home", "result": "`+result+`"}]}]}`)
	}
	d.run("report a.json b.json --format json -o once.json", 0)
	d.run("report once.json once.json once.json --format json -o twice.json", 0)
	const rules = "checks: {exposure/host-pid: closed}\ntargets:\n  agent: {optional: true, checks: {exposure/home: closed}}\n"
	d.write("p.yaml", rules)
	d.run("check once.json --policy p.yaml", exitGate, "agent@a")
	d.run("check twice.json --policy p.yaml", exitGate, "agent@a@once.3")

	d.write("waived.yaml", rules+"waivers: [{check: exposure/home, target: agent, reason: known, expires: 2999-01-01}]")
	d.run("check once.json --policy waived.yaml", 0)
	d.write("lifted.yaml", strings.Replace(rules, "targets:", "targets:\n  agent@a: {checks: {exposure/home: any}}", 1))
	d.run("check once.json --policy lifted.yaml", 0)

	d.write("old.json", strings.ReplaceAll(string(d.read("once.json")), "original_name", "unknown"))
	d.run("check old.json --policy p.yaml", 0, "the rules for agent apply to no target")
}
