package host

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/text/cgroupfile"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

const (
	hostileStat = "7 (a) Z 1 (b) S 3 4 5 0 -1 0 0 0 0 0 0 0 0 0 20 0 2 0 999 0"
	wholeStatus = "Name:\tx\nUid:\t1\t2\t3\t4\nCapInh:\t0\nCapPrm:\t20\nCapBnd:\tff\nNoNewPrivs:\t1\nSeccomp:\t2\nSeccomp_filters:\t3\n"
)

func TestANameCannotForgeTheFieldsAfterIt(t *testing.T) {
	got, err := parseStat(7, []byte(hostileStat))
	if want := (Task{PID: 7, Parent: 3, Session: 5, Name: "a) Z 1 (b", Start: 999}); err != nil || got != want {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestStatusWithoutCapabilitiesIsAnError(t *testing.T) {
	if got, err := parseStatus(wholeStatus); err != nil || got.CapPermitted != 0x20 || got.Filters != 3 || !got.NoNewPrivs || len(got.UIDs) != 4 {
		t.Errorf("%+v, %v", got, err)
	}
	if _, err := parseStatus("Name:\tx\nUid:\t0\n"); err == nil {
		t.Error("missing capabilities were read as none")
	}
}

func FuzzProcText(f *testing.F) {
	f.Add(hostileStat)
	f.Add(wholeStatus)
	f.Fuzz(func(t *testing.T, text string) {
		if task, err := parseStat(1, []byte(text)); err == nil && len(task.Name) >= len(text) {
			t.Errorf("name %q", task.Name)
		}
		if thread, err := parseStatus(text); err == nil && len(thread.UIDs) == 0 {
			t.Error("a thread with no user")
		}
	})
}

func TestARecycledPidIsNoticed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
	cmd := exec.Command("sleep", "60")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	task, err := ReadTask(cmd.Process.Pid)
	if _, inspectErr := Inspect(task, Holdings(task, evidence.Workload)); err != nil || inspectErr != nil {
		t.Fatal(err, inspectErr)
	}
	task.Start-- // an earlier owner of the id
	if _, err := Inspect(task, Holdings(task, evidence.Workload)); err == nil {
		t.Error("another process was read in its place")
	}
}

func TestTightestCgroupLimit(t *testing.T) {
	top := t.TempDir()
	for dir, limit := range map[string]string{"a": "100", "a/b": "max", "a/b/c": "500", "free": "max"} {
		if err := os.MkdirAll(filepath.Join(top, dir), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(top, dir, "pids.max"), []byte(limit+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, tc := range []struct {
		kind, root, membership string
		want                   evidence.CgroupLimit
	}{
		{"cgroup2", "/", "0::/a/b/c\n", evidence.CgroupLimit{Known: true, Cgroup: "/a", Max: 100}},
		{"cgroup2", "/", "0::/free/undelegated\n", evidence.CgroupLimit{Known: true}},
		{"cgroup", "/", "3:cpu:/a\n2:pids,misc:/free\n0::/a\n", evidence.CgroupLimit{Known: true}},
		{"cgroup", "/ci", "2:pids:/ci/a\n", evidence.CgroupLimit{Known: true, Cgroup: "/ci/a", Max: 100}},
		{"cgroup", "/ci", "2:pids:/cia\n", evidence.CgroupLimit{}},
		{"cgroup2", "/", "0::/../elsewhere\n", evidence.CgroupLimit{}},
	} {
		var got evidence.CgroupLimit
		mount := mountinfo.Mount{Type: tc.kind, Root: tc.root, Point: top}
		if dir, ok := cgroupIn(mount, "pids", tc.membership); ok {
			got = tightestLimit(mount, dir, cgroupfile.Pids)
		}
		if got != tc.want {
			t.Errorf("%q: %+v, want %+v", tc.membership, got, tc.want)
		}
	}
}

func TestOnlyRootCanChange(t *testing.T) {
	mine := filepath.Join(t.TempDir(), "open", "runc")
	if err := errors.Join(os.Mkdir(filepath.Dir(mine), 0o755), os.Chmod(filepath.Dir(mine), 0o777), os.WriteFile(mine, nil, 0o755)); err != nil {
		t.Fatal(err)
	}
	if OnlyRootCanChange(mine) || OnlyRootCanChange("runc") || OnlyRootCanChange("/usr/bin/env (deleted)") || !OnlyRootCanChange("/usr/bin") {
		t.Error("wrong about who can change a program")
	}
}
