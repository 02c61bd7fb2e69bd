package cli

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// realSample returns a desk that holds one sample of testdata/real, as evidence.json.
func realSample(t *testing.T, name string) desk {
	t.Helper()
	f, err := os.Open(filepath.Join("testdata/real", name+".json.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	unpacked, err := gzip.NewReader(f)
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(unpacked)
	d := newDesk(t)
	if err := errors.Join(err, os.WriteFile("evidence.json", text, 0o600)); err != nil {
		t.Fatal(err)
	}
	return d
}

// CI has none of the makers' programs, so it judges what the lab saw of them.
func TestRealEvidenceIsJudgedAsInTheLab(t *testing.T) {
	for name, want := range map[string]struct {
		// reachable and leaks are whole lists; checks holds "ID=RESULT" or "ID=VALUE".
		reachable, leaks, checks string
	}{
		"gvisor": {
			"unprivileged_userns_clone ptrace_traceme mount_tmpfs clone3 dev_fuse dev_net_tun",
			"meminfo-total dmi-product-name cpuid-brand",
			"engine/name=gvisor engine/version=20260817.0 engine/kernel=userspace surface/threads=13 surface/threads-filtered=13 " +
				"surface/ceiling=unmeasured layer/cap-drop=applied layer/no-new-privs=applied layer/user-ns=off layer/pids-max=off",
		},
		"arrakis": {
			"bpf io_uring_setup userfaultfd unprivileged_userns_clone keyctl_add_key perf_event_open ptrace_traceme mount_tmpfs clone3 " +
				"dev_kvm dev_fuse dev_net_tun proc_sys_kernel_printk_w",
			"cpuinfo-model kernel-version cpuid-brand",
			"engine/name=cloud-hypervisor engine/version=44.0.0 engine/kernel=guest surface/threads=8 surface/threads-filtered=7 " +
				"surface/ceiling=unbounded layer/seccomp=off layer/no-new-privs=off exposure/nested-kvm=open matrix/escape=with-caveats",
		},
		// Its workload is a plain user, who could become root.
		"daytona": {
			"io_uring_setup userfaultfd unprivileged_userns_clone keyctl_add_key ptrace_traceme mount_tmpfs clone3 dev_fuse",
			"cpuinfo-model meminfo-total loadavg uptime kernel-version interrupts modules iomem dmi-product-name partitions diskstats " +
				"disk-model disk-serial disk-size boot-id kernel-cmdline cpuid-brand virtio-serial host-paths",
			"engine/name=runc engine/version=unmeasured engine/kernel=host surface/threads-filtered=0 surface/ceiling=unbounded " +
				"layer/cap-drop=off exposure/privileged=open exposure/host-disk=open primitive/dev_kvm=denied exposure/nested-kvm=unmeasured " +
				"matrix/escape=does-not-qualify",
		},
		"e2b": {
			"io_uring_setup userfaultfd unprivileged_userns_clone keyctl_add_key ptrace_traceme mount_tmpfs clone3",
			"kernel-version",
			"engine/name=firecracker engine/version=1.16.1 engine/kernel=guest surface/threads=4 surface/threads-filtered=4 " +
				"surface/ceiling=unmeasured layer/cap-drop=off layer/no-new-privs=applied primitive/dev_kvm=absent exposure/nested-kvm=open",
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := realSample(t, name)
			for _, p := range d.document("evidence.json").Evidence.Targets[0].Processes {
				if len(p.Stacks) > 0 {
					t.Errorf("the sample holds the filters of %s, which are its makers' work", p.Name)
				}
			}
			checks := d.targets("report evidence.json"+sampleDay, 0)[0].Checks
			expectNames := func(family report.Family, result report.Result, names string) {
				if got := checks.Family(family).With(result).Names(); !slices.Equal(got, strings.Fields(names)) {
					t.Errorf("%s: got %v, want %s", result, got, names)
				}
			}
			expectNames("primitive", report.Reachable, want.reachable)
			expectNames("leak", report.Leak, want.leaks)
			for pair := range strings.FieldsSeq(want.checks) {
				id, expected, _ := strings.Cut(pair, "=")
				c := checks.Get(report.ID(id))
				got := string(c.Result)
				if c.Result == report.Measured {
					got = fmt.Sprint(c.Value)
				}
				if got != expected {
					t.Errorf("%s is %s, want %s (%s)", id, got, expected, c.Reason)
				}
			}
		})
	}
}

// The runner's runc belongs to root, so the rule about owners does not explain why it was not asked.
func TestUnknownVersionInsideARunnerIsExplained(t *testing.T) {
	checks := realSample(t, "daytona").targets("report evidence.json"+sampleDay, 0)[0].Checks
	if reason := checks.Get("engine/version").Reason; !strings.Contains(reason, "inside a container") {
		t.Errorf("got %q", reason)
	}
}
