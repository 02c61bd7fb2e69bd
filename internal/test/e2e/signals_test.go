package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandgauge/sandgauge/internal/host"
)

func cgroupsOf(id string) (found []string) {
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Name() == id {
			found = append(found, path)
		}
		return nil // others' cgroups come and go
	})
	return found
}

// slowRunc starts an audit of a runc container that never ends, and returns when
// that runs, with the launch's id.
func slowRunc(t *testing.T, s *shell) (*os.Process, func() result, string) {
	t.Helper()
	// Without the probe's output, sandgauge never releases it.
	writeFile(t, s.dir+"/runc", "#!/bin/sh\nexec "+host.FindProgram("runc")+` "$@" >`+s.dir+"/output\n")
	writeFile(t, s.dir+"/sandgauge.yaml", "targets: {slow: {driver: runc, path: ./runc}, stuck: {launch: sh -c 'sleep 600 & sleep 600' }}")
	var stdout, stderr bytes.Buffer
	cmd := s.command("audit", "slow", "stuck")
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	wait := func() result {
		_ = cmd.Wait()
		return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		bundles, _ := filepath.Glob(s.tmp + "/*/config.json")
		if output, _ := os.ReadFile(s.dir + "/output"); bytes.Contains(output, []byte(`"hold"`)) && len(bundles) == 1 {
			return cmd.Process, wait, filepath.Base(filepath.Dir(bundles[0]))
		}
	}
	_ = cmd.Process.Kill()
	t.Fatalf("the container never ran: %v", wait())
	return nil, nil, ""
}

func TestSignalsLeaveNothing(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			s := newShell(t).needNamespaces("runc")
			process, wait, id := slowRunc(t, s)
			probes := slices.DeleteFunc(host.AllTasks().Family(func(t host.Task) bool { return t.PID == process.Pid }),
				func(t host.Task) bool { return !strings.HasPrefix(t.Name, "sg-") })
			if len(probes) != 1 || os.Geteuid() == 0 && len(cgroupsOf(id)) == 0 {
				t.Errorf("nothing to clean up: probes %v, cgroups %v", probes, cgroupsOf(id))
			}
			if err := process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			r := wait()
			if signal == syscall.SIGKILL {
				s.audit("control") // the next run sweeps up
			} else if r.code != 3 || r.stdout != "" || !r.says("interrupted") {
				t.Error(r)
			}
			if left := append(s.marked(), slices.DeleteFunc(probes, func(t host.Task) bool { return !t.Alive() })...); len(left) > 0 || len(cgroupsOf(id)) > 0 {
				t.Errorf("left: processes %v, cgroups %v", left, cgroupsOf(id))
			}
		})
	}
}

// Current builds of runsc leave a mount in their state folder. A runtime with no
// mount namespace would leave the operator's volumes there.
func TestMountsLeftInTheFolderAreDetachedNotEmptied(t *testing.T) {
	for name, end := range map[string]string{"after the launch": "", "after SIGKILL": "kill -9 $PPID"} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t).inNamespace(`mount --make-rshared /
				mkdir -p volume/inner; mount -t tmpfs none volume/inner; touch volume/data volume/inner/data
				"$@" || true
				"$1" audit --quick -- true || true
				ls volume/data volume/inner/data
				! grep "$TMPDIR" /proc/self/mountinfo
				exit`)
			r := s.run("audit", "--quick", "--", "sh", "-ec", `at=${0%/*}/left; mkdir $at; mount --rbind volume $at; echo mounted >&2; `+end, "{}")
			if r.code != 0 || !r.says("volume/data volume/inner/data") || end == "" && !r.says("mounted") {
				t.Error(r)
			}
		})
	}
}
