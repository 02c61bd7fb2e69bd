package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestNoWordOfTheUsersReachesAReport(t *testing.T) {
	const secret = "fake-77"
	s := newShell(t).needNamespaces("bwrap")
	for _, args := range [][]string{
		slices.Insert(bwrap(), 1, "API_KEY="+secret),
		bwrap("--setenv", "TOKEN", secret),
		bwrap("--token=" + secret),
		{"--", "./run.sh --token " + secret},
		{"--", "sudo", "KEY=" + secret, "no-such-launcher"},
		{"--", "sh", "-c", `echo "bad ${0#-p}" >&2; exit 1`, "-p" + secret},
		{"--", "sh", "-c", `echo "$0" | tr a-z A-Z >&2; exit 1`, secret},
		append([]string{"--workload", "'/run.sh --token " + secret + "'"}, bwrap()...),
	} {
		if args[0] == "--" {
			args = append([]string{"--quick"}, args...)
		}
		r := s.run(append([]string{"audit", "--format", "json"}, args...)...)
		if !strings.Contains(r.stdout, `"checks"`) || strings.Contains(strings.ToLower(r.stdout), secret) {
			t.Errorf("%q: %.1500s", args, r)
		}
	}
	if launch := s.audit(bwrap("--setenv", "TOKEN", secret)...).Launch; !slices.Contains(launch, "--unshare-all") {
		t.Errorf("the harmless flags are gone too: %q", launch)
	}
	if r := s.run(append([]string{"audit", "--workload", "K=" + secret + " true"}, bwrap()...)...); r.code != 2 || r.stdout != "" || !r.says("env K=") {
		t.Error(r)
	}

	// A variable before the launcher is set, and not even the evidence has its value.
	target := s.audit("--evidence", "raw.json", "--", "KEY="+secret, "sh", "-c", `test "$KEY" = `+secret+` && exec bwrap --unshare-all --ro-bind {} /p /p`)
	if raw, err := os.ReadFile(s.dir + "/raw.json"); target.Name != "sh" || err != nil || strings.Contains(string(raw), secret) {
		t.Errorf("the target is called %q, or its evidence holds the secret: %v", target.Name, err)
	}
}

func TestAHomeInALaunchLineIsMeasured(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap")
	for _, word := range []string{`"$HOME"`, "~"} {
		writeFile(t, s.dir+"/sandgauge.yaml", "targets:\n  p:\n    launch: bwrap --unshare-all --bind-try "+word+" /h --ro-bind {} /p /p")
		expect(t, s.audit("p"), "exposure/home=open")
	}
}

func TestAKilledTrialBlamesNoLayer(t *testing.T) {
	for name, tc := range map[string]struct{ sabotage, want string }{
		"every time":       {`[ $n -gt 1 ] && kill -9 $$`, "off"},
		"every other time": {`[ $((n % 2)) = 0 ] && exit 1`, "stackable"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t).needNamespaces("bwrap")
			if err := os.Chmod(writeFile(t, s.dir+"/launches", ""), 0o666); err != nil {
				t.Fatal(err)
			}
			script := `echo >>launches; n=$(wc -l <launches); ` + tc.sabotage + `; exec bwrap --unshare-all --ro-bind {} /p --proc /proc /p`
			expect(t, s.report(0, "audit", "--", "sh", "-c", script).Targets[0], "layer/seccomp="+tc.want)
		})
	}
}
