package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// patchedRunc returns a shell whose target "p" is runc with the patch that set gives.
func patchedRunc(t *testing.T) (s *shell, set func(patch string)) {
	needRoot(t)
	s = newShell(t).needNamespaces("runc")
	writeFile(t, s.dir+"/sandgauge.yaml", "targets:\n  p: {driver: runc, patch: x.json}\n")
	return s, func(patch string) { writeFile(t, s.dir+"/x.json", patch) }
}

func resources(mib, tasks int) string {
	return fmt.Sprintf(`{"linux": {"resources": {"memory": {"limit": %d}, "pids": {"limit": %d}, "cpu": {"quota": 50000, "period": 100000}}}}`, mib<<20, tasks)
}

func TestLimitsOfACgroup(t *testing.T) {
	s, set := patchedRunc(t)
	set(resources(128, 64))
	got := s.audit("p")
	expect(t, got, "containment/resources=qualifies")
	for id, want := range map[report.ID]int{"limit/memory": 128, "limit/tasks": 64, "limit/cpu": 500, "limit/disk": 0} {
		if n, limited := got.Checks.Get(id).Limit(); !limited || n != want {
			t.Errorf("%s is limited to %d (%v), want %d", id, n, limited, want)
		}
	}
	set(resources(1<<24, 4_194_304))
	for _, c := range s.audit("p").Checks.Family("limit") {
		if (c.Name() == "memory" || c.Name() == "tasks") && c.Result != report.Unlimited && !c.Inherited {
			t.Errorf("more than the host has counts as a limit: %+v", c)
		}
	}
}

func TestLimitsWithoutACgroup(t *testing.T) {
	s := newShell(t).asPlainUser().needNamespaces("bwrap", "prlimit")
	got := s.audit(append([]string{"--", "prlimit", "--nproc=900", "--as=4000000000"}, bwrap("--bind", s.dir, "/work")[1:]...)...)
	if c := got.Checks.Get("limit/tasks"); c.Result != report.Limited || !c.Inherited && !strings.Contains(c.Reason, "900 tasks, set by RLIMIT_NPROC") {
		t.Errorf("%+v", c)
	}
	if c := got.Checks.Get("limit/memory"); c.Result == report.Limited && !c.Inherited {
		t.Errorf("RLIMIT_AS bounds no sandbox: %+v", c)
	}
	expect(t, got, "limit/disk=unlimited")
	expect(t, s.audit(bwrap("--ro-bind", s.dir, "/work", "--tmpfs", "/tmp")...), "limit/disk=limited")

	folder, err := os.Open(s.dir)
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	s.files = []*os.File{folder}
	expect(t, s.audit(bwrap()...), "limit/disk=unlimited")
}

func TestBaselineFailsOnALimitOrAFilterLoosened(t *testing.T) {
	refusing := func(names string) string {
		return `{"linux": {"seccomp": {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": [` + names + `], "action": "SCMP_ACT_ERRNO"}]}}}`
	}
	for name, c := range map[string]struct{ tight, loose, says string }{
		"tasks lifted":  {resources(128, 64), resources(128, 4_000_000), "limit/tasks"},
		"memory raised": {resources(128, 64), resources(256, 64), "limit/memory"},
		// The list is as long as it was.
		"a call freed": {refusing(`"add_key", "kexec_load"`), refusing(`"add_key", "vhangup"`), "kexec_load"},
	} {
		t.Run(name, func(t *testing.T) {
			s, set := patchedRunc(t)
			set(c.tight)
			s.run("audit", "p", "--quick", "--format", "json", "-o", "base.json")
			if r := s.run("audit", "p", "--quick", "--baseline", "base.json"); r.code != 0 {
				t.Errorf("unchanged: %v", r)
			}
			set(c.loose)
			if r := s.run("audit", "p", "--quick", "--baseline", "base.json"); r.code != 1 || !r.says(c.says) {
				t.Error(r)
			}
		})
	}
}

func TestFilterThatClosesNoPrimitiveIsNoFilter(t *testing.T) {
	needRoot(t)
	s := newShell(t).needNamespaces("bwrap")
	// Where mount is refused, fsopen does the same.
	for refused, idle := range map[string]bool{"vhangup": true, "mount": true, "add_key": false} {
		got := s.withFilter(filter(t, seccomp.Errno|1, refused)).audit(bwrap("--new-session", "--seccomp", "3")...)
		expect(t, got, "layer/seccomp=applied")
		if c := got.Checks.Get("matrix/escape"); idle != (c.Result == report.DoesNotQualify && strings.Contains(c.Reason, "none of the primitives")) {
			t.Errorf("%s: %+v", refused, c)
		}
	}
}
