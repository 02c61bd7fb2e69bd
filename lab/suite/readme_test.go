//go:build lab

package suite

import (
	"os"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/lab/readme"
)

// TestREADME runs those of the README's commands that internal/test/e2e cannot.
func TestREADME(t *testing.T) {
	needDocker(t)
	text, err := os.ReadFile("/lab/README.md")
	if err != nil {
		t.Fatal(err)
	}
	root.sh(t, "docker tag "+image+" my-image; ln -s /lab/sandgauge /usr/local/bin; docker run -d --name readme --entrypoint sleep --no-healthcheck my-image 3600")
	defer root.sh(t, "docker rm -f readme; docker rmi my-image; rm /usr/local/bin/sandgauge")
	ran := 0
	for _, line := range readme.Commands(string(text)) {
		if !readme.NeedsTheLab(line) {
			continue
		}
		want := "runc"
		if strings.Contains(line, " harden ") {
			want = "--pids-limit"
		}
		if out := root.sh(t, line); !strings.Contains(out, want) {
			t.Errorf("%s does not say %s:\n%s", line, want, out)
		}
		ran++
	}
	if ran == 0 {
		t.Error("no command was found")
	}
}
