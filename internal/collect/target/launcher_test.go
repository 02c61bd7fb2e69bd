package target

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
)

func TestWhoseWordsALineIsIn(t *testing.T) {
	for line, want := range map[string]string{
		"/usr/bin/bwrap --ro-bind /opt/codex /c":          "bwrap",
		"env -i bwrap":                                    "bwrap",
		"runuser -u codex -- firejail":                    "firejail",
		"systemd-run --user --scope -p MemoryMax=2G srt":  "srt",
		"systemd-run --pipe --wait -p PrivateNetwork=yes": "systemd-run",
		"./start.sh codex":                                "",
	} {
		var got audit.Target
		if recogniseLauncher(&got, strings.Fields(line)); got.Launcher != want {
			t.Errorf("%s: got %q, want %q", line, got.Launcher, want)
		}
	}
}
