//go:build lab

package suite

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// harden returns a target as harden judged it.
func (u user) harden(t *testing.T, line string) audited {
	t.Helper()
	o := u.sandgauge(t, slices.Concat([]string{"harden", "--format", "json", "--timeout", (4 * patience).String()}, strings.Fields(line))...)
	var r report.Report
	if err := json.Unmarshal([]byte(o.stdout), &r); err != nil || o.code != 0 {
		t.Fatalf("exit %d (%v)\n%s", o.code, err, o.stderr)
	}
	return audited{r.Targets[0], o}
}

// paste runs the recipe's shell snippets in dir, and returns the one of the
// given kind.
func (a audited) paste(t *testing.T, dir, kind string) (text string) {
	t.Helper()
	if a.Recipe == nil {
		t.Fatalf("nothing to paste: %v", a.Checks.Family("layer"))
	}
	for _, s := range a.Recipe.Snippets {
		switch s.Kind {
		case "shell":
			root.sh(t, "cd "+dir+"\n"+s.Text)
		case kind:
			text = s.Text
		}
	}
	return text
}

func (a audited) expectApplied(t *testing.T, layers []string) {
	t.Helper()
	for _, layer := range layers {
		a.expect(t, want{"layer/" + layer: "applied"})
	}
}

// These run one after another: two of them load the pasted profile, and the last
// looks for what the trials left.
func TestHarden(t *testing.T) {
	t.Parallel()
	t.Run("docker", func(t *testing.T) {
		needDocker(t)
		const line = "docker run --security-opt seccomp=unconfined --security-opt apparmor=unconfined --cap-add SYS_ADMIN"
		a := root.harden(t, "-- "+line+" "+image)
		a.expect(t, want{
			"layer/seccomp": "stackable", "layer/apparmor": "stackable", "layer/cap-drop": "stackable", "layer/no-new-privs": "stackable",
			"layer/pids-max": "stackable", "layer/user-ns": "stack-redeploy", "layer/selinux": "skipped", "matrix/hardening": "qualifies",
			"surface/syscalls-startup": "unmeasured",
		})
		if a.number(t, "surface/syscalls-light") < 3 {
			t.Error("a container that the daemon started was not traced")
		}
		dir := t.TempDir()
		flags := strings.TrimSpace(a.paste(t, dir, "flags"))
		out := root.sh(t, "cd "+dir+"; sandgauge audit --quick --format json --timeout 5m -- "+strings.TrimSuffix(line, "--cap-add SYS_ADMIN")+flags+" "+image)
		decode(t, outcome{stdout: out}).expectApplied(t, a.Recipe.Layers)
	})

	t.Run("a unit", func(t *testing.T) {
		const launcher = "/usr/bin/unshare --user --net"
		a := root.harden(t, "-- "+launcher)
		if a.Recipe == nil || len(a.Recipe.Layers) != 6 {
			t.Fatalf("want every layer but SELinux: %v", a.Checks.Family("layer"))
		}
		dir := t.TempDir()
		unit := "[Unit]\nDefaultDependencies=no\nSuccessAction=exit-force\nFailureAction=exit-force\n" + a.paste(t, dir, "systemd") +
			"StandardInput=file:" + dir + "/in\nStandardOutput=file:" + dir + "/out\nStandardError=inherit\n"
		// A real systemd, as the first process of namespaces of its own.
		script := `cd ` + dir + `; mkfifo in out; echo "ExecStart=` + launcher + ` $1" >>trial.service
			exec 5<&0 3<>in 4<>out; cat <&5 >&3 & cat <&4 &
			mkdir /sys/fs/cgroup/unit
			echo 'umount /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup; mount -t tmpfs none /run
				export container=lab SYSTEMD_UNIT_PATH=$PWD SYSTEMD_GENERATOR_PATH=/none
				exec /usr/lib/systemd/systemd --system --unit=trial.service' >init
			exec unshare --pid --fork --kill-child --mount-proc --net sh -ec '
				echo $$ >/sys/fs/cgroup/unit/cgroup.procs; exec unshare --cgroup sh -e init' >&2`
		if err := os.WriteFile(filepath.Join(dir, "trial.service"), []byte(unit), 0o644); err != nil {
			t.Fatal(err)
		}
		pasted := root.audit(t, "--quick", "--", "sh", "-ec", script, "sh")
		pasted.expectApplied(t, a.Recipe.Layers)
		if limit := pasted.Checks.Get("layer/pids-max"); !strings.Contains(limit.Reason, "1024 tasks") {
			t.Error(limit.Reason)
		}
	})

	t.Run("gVisor ignores AppArmor", func(t *testing.T) {
		needDocker(t)
		a := root.harden(t, "-- docker run --runtime runsc --pids-limit 2000 "+image)
		a.expect(t, want{"engine/name": "gvisor", "layer/apparmor": "ignored", "layer/seccomp": "applied", "matrix/hardening": "with-caveats"})
	})

	t.Run("rootless Podman cannot ask for AppArmor", func(t *testing.T) {
		needRootlessPodman(t)
		plain.harden(t, "-- podman run --security-opt no-new-privileges "+image).expect(t, want{"layer/apparmor": "not-exposed", "layer/user-ns": "applied"})
	})

	t.Run("a launcher that needs its capabilities", func(t *testing.T) {
		root.harden(t, "-- unshare --net").expect(t, want{"layer/cap-drop": "breaks", "layer/apparmor": "stackable"})
	})

	t.Run("nothing is left", func(t *testing.T) {
		left := root.sh(t, `grep -E 'sandgauge-[a-z2-7]{16}' /sys/kernel/security/apparmor/profiles || true`)
		if left != "" {
			t.Errorf("trial profiles: %s", left)
		}
	})
}
