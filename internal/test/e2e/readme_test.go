package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/lab/readme"
)

const firstAudit = "sandgauge audit srt"

// TestREADMEShowsARealReport compares the first answer and the findings. The other
// answers depend on the machine or the date.
func TestREADMEShowsARealReport(t *testing.T) {
	text := string(contentOf(t, "../../../README.md"))
	_, sample, _ := strings.Cut(text, "```text\n")
	sample, _, _ = strings.Cut(sample, "```")
	_, findings, found := strings.Cut(sample, "\n\n")
	if !found || !slices.Contains(readme.Commands(text), firstAudit) {
		t.Fatalf("the README does not show the report of %s", firstAudit)
	}
	s := agentShell(t, "61000", "srt")
	s.prefix = append(s.prefix, "sh", "-ec", `mkdir ~/.aws; echo KEY=fake | tee .env ~/.aws/credentials >~/.ssh/id_ed25519; exec "$@"`, "sh")
	r := s.run(strings.Fields(firstAudit)[1:]...)
	for _, want := range []string{strings.Split(sample, "\n")[1], findings} {
		if !strings.Contains(r.stdout, want) {
			t.Errorf("the report lacks:\n%s\n%v", want, r)
		}
	}
}

// TestREADME runs the README's commands as they stand: Go's in a clone, and
// sandgauge's as a plain user. Those with docker or sudo run in the lab.
func TestREADME(t *testing.T) {
	s := newShell(t).needLocalEngines().needNamespaces("git")
	text, err := os.ReadFile(checkout(t) + "/README.md")
	if err != nil {
		t.Fatal(err)
	}
	if r := s.script(`git clone --quiet "file://$TOP" .`, "TOP="+checkout(t)); r.code != 0 {
		t.Fatal(r)
	}
	bin := tempDir(t)
	outcomes := map[string]struct {
		code int
		says string
	}{
		"sandgauge audit":                                         {0, "THE HOST KERNEL"},
		"CGO_ENABLED=0 go install ./cmd/sandgauge":                {0, ""},
		"sandgauge fleet --help":                                  {0, "RuntimeClass"},
		"sandgauge engine runc@1.2.7":                             {0, "CVE-2025-52881"},
		"sandgauge audit runc --policy starter:container":         {1, "layer/seccomp"},
		"sandgauge audit runc runsc --format html -o report.html": {0, ""},
		"sandgauge explain reach/credentials":                     {0, "key"},
		"sandgauge doctor":                                        {0, "runsc works"},
	}
	for _, line := range readme.Commands(string(text)) {
		want, known := outcomes[line]
		delete(outcomes, line)
		var r result
		switch {
		case line == "go test ./..." || line == firstAudit || readme.NeedsTheLab(line): // the first is what runs now
			continue
		case !known:
			t.Fatalf("say here how this ends: %s", line)
		case strings.Contains(line, " go install "):
			// The flag lets it share the build cache with other clones.
			r = s.script(line, "GOBIN="+bin, "GOFLAGS=-trimpath")
		default:
			user := newShell(t).asPlainUser()
			user.program = bin + "/sandgauge"
			user.env = append(user.env, "DOCKER_HOST=unix://"+s.dir+"/no-daemon.sock")
			r = user.run(strings.Fields(line)[1:]...)
		}
		if r.code != want.code || !r.says(want.says) {
			t.Errorf("%s: want exit %d and %q, got %v", line, want.code, want.says, r)
		}
	}
	for line := range outcomes {
		t.Errorf("the README no longer has: %s", line)
	}
}
