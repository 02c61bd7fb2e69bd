package seccomp

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/seccomp/bdd"
)

// Primitive says whether a filter stands in the way of one of the study's 14
// kernel primitives. Something else, such as a missing capability, still may.
type Primitive struct {
	Name string `json:"name"`
	// Through lists the architectures on which it gets through, or on which a
	// filter was too costly to rule that out.
	Through []Arch `json:"through"`
	// ByPath marks one that is reached by opening a file. A filter cannot see
	// which file.
	ByPath bool `json:"by_path,omitempty"`
}

// entryCall is a syscall that reaches a primitive if its first argument, under
// mask, is value.
type entryCall struct {
	syscall     string
	mask, value uint32
}

const cloneNewUser = 0x10000000

var openCalls = []entryCall{{syscall: "open"}, {syscall: "openat"}, {syscall: "openat2"}, {syscall: "creat"}, {syscall: "open_by_handle_at"}, {syscall: "io_uring_enter"}}

var primitiveCalls = []struct {
	name  string
	calls []entryCall // nil for openCalls
}{
	{"bpf", []entryCall{{syscall: "bpf"}}},
	{"io_uring_setup", []entryCall{{syscall: "io_uring_setup"}}},
	{"userfaultfd", []entryCall{{syscall: "userfaultfd"}}},
	// clone3 takes its flags in memory, where a filter cannot look.
	{"unprivileged_userns_clone", []entryCall{{"unshare", cloneNewUser, cloneNewUser}, {"clone", cloneNewUser, cloneNewUser}, {syscall: "clone3"}}},
	{"keyctl_add_key", []entryCall{{syscall: "add_key"}}},
	{"perf_event_open", []entryCall{{syscall: "perf_event_open"}}},
	{"ptrace_traceme", []entryCall{{"ptrace", 0xffffffff, 0}}},
	{"mount_tmpfs", []entryCall{{syscall: "mount"}, {syscall: "fsopen"}}},
	{"clone3", []entryCall{{syscall: "clone3"}}},
	{"dev_kvm", nil},
	{"dev_fuse", nil},
	{"dev_net_tun", nil},
	{"cgroup_v1_release_agent_w", nil},
	{"proc_sys_kernel_printk_w", nil},
}

func (s *solver) primitives(native Arch) []Primitive {
	byPath := s.through(native, openCalls)
	var all []Primitive
	for _, p := range primitiveCalls {
		if p.calls == nil {
			all = append(all, Primitive{Name: p.name, Through: byPath, ByPath: true})
		} else {
			all = append(all, Primitive{Name: p.name, Through: s.through(native, p.calls)})
		}
	}
	return all
}

func (s *solver) through(native Arch, calls []entryCall) []Arch {
	return slices.DeleteFunc(native.Family(), func(arch Arch) bool {
		return !slices.ContainsFunc(calls, func(r entryCall) bool {
			number, ok := arch.Number(r.syscall)
			return ok && s.ask(func(m *machine, in *input) bdd.Node {
				masked := m.alu(aluAnd, in[wordArgs], constant(r.mask))
				domain, _ := m.split(syscall(arch, number)(m, in), jumpEqual, masked, constant(r.value))
				return domain
			}).reach() != Never
		})
	})
}

// PassesEveryPrimitive reports whether a stack leaves some way to each primitive.
func PassesEveryPrimitive(stack Stack, native Arch) bool {
	s, err := newSolver(stack)
	return err == nil && !slices.ContainsFunc(s.primitives(native), func(p Primitive) bool { return len(p.Through) == 0 })
}
