package catalog_test

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

func TestAFixIsInItsLaunchersWords(t *testing.T) {
	runc, bubblewrap := report.Engine{Name: "runc", Class: report.Container}, report.Engine{Name: "bubblewrap", Class: report.Container}
	for _, tc := range []struct {
		id       report.ID
		launcher string
		engine   report.Engine
		want     string
	}{
		{"layer/no-new-privs", "docker", runc, "--security-opt no-new-privileges"},
		{"layer/no-new-privs", "kubernetes", runc, "allowPrivilegeEscalation"},
		{"layer/no-new-privs", "runc", runc, "config.json"},
		{"layer/no-new-privs", "", runc, "setpriv"},
		{"limit/memory", "devcontainer", runc, "--memory=2g to runArgs"},
		{"reach/credentials", "srt", bubblewrap, "filesystem.denyRead"},
		{"exposure/host-pid", "", bubblewrap, "--unshare-pid"},
		{"layer/seccomp", "docker", report.Engine{Name: "qemu", Class: report.MicroVM}, "-sandbox on"},
	} {
		if got := catalog.FixFor(tc.id, tc.launcher, tc.engine); !strings.Contains(got, tc.want) {
			t.Errorf("%s under %q: got %q, want %q", tc.id, tc.launcher, got, tc.want)
		}
	}
}

func TestNoLauncherGetsAnothersWords(t *testing.T) {
	owners := map[string]string{
		"config.json": "runc", "runArgs": "devcontainer", "securityContext": "kubernetes", "hostPath": "kubernetes", "--unshare": "bwrap", "--ro-bind": "bwrap",
		"--blacklist": "firejail", "srt's": "srt", "config.toml": "codex", "security_opt": "compose",
	}
	for _, id := range catalog.IDs("reach", "limit", "exposure", "layer", "primitive", "leak") {
		for launcher := range strings.FieldsSeq("docker podman compose devcontainer kubernetes bwrap firejail systemd-run runc srt claude codex unknown") {
			fix := catalog.FixFor(id, launcher, report.Engine{})
			if fix == "" || len(catalog.LauncherFix(id, launcher, report.Engine{})) > 150 {
				t.Errorf("%s under %s: want a fix that fits two lines, got %q", id, launcher, fix)
			}
			for word, owner := range owners {
				if strings.Contains(fix, word) && owner != launcher {
					t.Errorf("%s under %s: %s", id, launcher, fix)
				}
			}
		}
	}
}
