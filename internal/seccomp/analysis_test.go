package seccomp

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/net/bpf"
)

type ins = bpf.RawInstruction

func load(word uint32) ins                { return ins{Op: 0x20, K: 4 * word} }
func ret(a Action) ins                    { return ins{Op: 0x06, K: uint32(a)} }
func ifEqual(k uint32, yes, no uint8) ins { return ins{Op: 0x15, K: k, Jt: yes, Jf: no} }
func assemble(code ...ins) Stack          { return Stack{Encode(code)} }

const (
	eperm    = Errno | 1
	nrRead   = 0
	nrWrite  = 1
	nrSocket = 41
	nrClone  = 56
	nrPtrace = 101
)

// checked runs code on the syscall number, and kills other architectures.
func checked(code ...ins) Stack {
	return assemble(slices.Concat([]ins{load(1), ifEqual(0xc000003e, 1, 0), ret(KillProcess), load(0)}, code)...)
}

// only runs code for one syscall, allows read and refuses the rest.
func only(number uint32, code ...ins) Stack {
	return checked(slices.Concat([]ins{ifEqual(number, 3, 0), ifEqual(nrRead, 0, 1), ret(Allow), ret(eperm)}, code)...)
}

func analyze(t *testing.T, stack Stack) *Analysis {
	t.Helper()
	a, err := Analyze(stack, AMD64)
	if err != nil {
		t.Fatal(err)
	}
	quick, err := CeilingOf([]Stack{stack, stack}, AMD64)
	if diff := cmp.Diff(Union(a), quick); err != nil || diff != "" {
		t.Errorf("CeilingOf differs from Analyze: %v\n%s", err, diff)
	}
	return a
}

func TestUnbounded(t *testing.T) {
	x32Is := func(a Action) []ins { return []ins{{Op: 0x35, K: X32Bit, Jf: 1}, ret(a)} }
	allowRead := []ins{ifEqual(nrRead, 0, 1), ret(Allow), ret(eperm)}
	denyPtrace := []ins{ifEqual(nrPtrace, 0, 1), ret(eperm), ret(Allow)}
	for name, tc := range map[string]struct {
		stack   Stack
		want    []Cause
		refuses bool
	}{
		"allow list":           {checked(allowRead...), nil, true},
		"strict mode":          {Strict(AMD64), nil, true},
		"no filter":            {nil, []Cause{Unfiltered}, false},
		"deny list":            {checked(denyPtrace...), []Cause{AllowsByDefault, X32Open}, true},
		"deny list, x32 shut":  {checked(append(x32Is(KillThread), denyPtrace...)...), []Cause{AllowsByDefault}, true},
		"only x32 shut":        {checked(append(x32Is(KillThread), ret(Allow))...), []Cause{AllowsByDefault}, false},
		"x32 open":             {checked(append(x32Is(Allow), allowRead...)...), []Cause{X32Open}, true},
		"no check":             {assemble(append([]ins{load(0)}, allowRead...)...), []Cause{NoArchCheck}, true},
		"i386 open":            {assemble(append([]ins{load(1), ifEqual(0x40000003, 0, 1), ret(Allow), ret(Trap)}, ret(Trap))...), []Cause{I386Open}, true},
		"others let through":   {assemble(append([]ins{load(1), ifEqual(AMD64.Audit(), 1, 0), ret(Allow), load(0)}, allowRead...)...), []Cause{I386Open}, true},
		"tested to no effect":  {assemble(append([]ins{load(1), ifEqual(AMD64.Audit(), 0, 0), load(0)}, allowRead...)...), []Cause{NoArchCheck}, true},
		"one of two tests it":  {slices.Concat(assemble(append([]ins{load(0)}, allowRead...)...), assemble(load(1), ifEqual(AMD64.Audit(), 0, 1), ret(eperm), ret(Allow))), []Cause{NoArchCheck}, true},
		"logs by default":      {assemble(ret(Log)), []Cause{AllowsByDefault, X32Open, I386Open, NoArchCheck}, false},
		"open for one cookie":  {checked(load(14), ifEqual(0xc00c1e, 0, 1), ret(Allow), ret(eperm)), []Cause{AllowsByDefault, X32Open}, true},
		"closed by the second": {slices.Concat(assemble(ret(Allow)), checked(allowRead...)), nil, true},
	} {
		if got := analyze(t, tc.stack).Unbounded; !slices.Equal(got, tc.want) {
			t.Errorf("%s: unbounded by %v, want %v", name, got, tc.want)
		}
		if got, err := Refuses(tc.stack, AMD64); err != nil || got != tc.refuses {
			t.Errorf("%s: Refuses = %v, %v", name, got, err)
		}
	}
}

func TestEveryAction(t *testing.T) {
	for action, want := range map[Action]int{Allow: 2, Log: 2, Trace | 7: 2, UserNotif: 2, eperm: 1, Errno: 1, Trap: 1, KillThread: 1, KillProcess: 1, 0x7ffe0000: 1} {
		if least, most := Union(analyze(t, only(nrWrite, ret(action)))).Bounds(); least != want || most != want {
			t.Errorf("%#x: ceiling %d to %d, want %d", uint32(action), least, most, want)
		}
	}
	// An unknown action ranks by its number, so LOG wins over this one.
	stack := slices.Concat(only(nrWrite, ret(0x7ffe0000)), only(nrWrite, ret(Log)))
	if got := Union(analyze(t, stack)).Names; !slices.Contains(got, "write") {
		t.Errorf("write is missing from %v", got)
	}
}

func TestThreadsUniteAndFiltersIntersect(t *testing.T) {
	write, newer := only(nrWrite, ret(Allow)), only(600, ret(Allow))
	c, err := CeilingOf([]Stack{write, newer}, AMD64)
	if want := []string{"read", "syscall_600", "write"}; err != nil || !slices.Equal(c.Names, want) || c.Unbounded != nil {
		t.Errorf("two threads: got %v, %v", c, err)
	}
	socketFor := func(family uint32) Stack {
		return only(nrSocket, load(4), ifEqual(family, 0, 1), ret(Allow), ret(eperm))
	}
	if got := Union(analyze(t, slices.Concat(socketFor(1), socketFor(2)))).Names; !slices.Equal(got, []string{"read"}) {
		t.Errorf("filters that agree on no argument let through %v", got)
	}
}

func TestConditions(t *testing.T) {
	yes, no := ret(Allow), ret(eperm)
	for want, code := range map[string][]ins{
		"unless arg0 is 40":                                             {load(5), ifEqual(0, 0, 3), load(4), ifEqual(40, 0, 1), no, yes},
		"if low32(arg1) is 2 or 0x5401":                                 {load(6), ifEqual(0x5401, 1, 0), ifEqual(2, 0, 1), yes, no},
		"if arg0 & 0x7e020000 is 0":                                     {load(4), {Op: 0x45, K: 0x7e020000, Jf: 1}, no, yes},
		"if low32(arg2) is 5 to 9":                                      {load(8), {Op: 0x14, K: 5}, {Op: 0x25, K: 4, Jt: 1}, yes, no},
		"if low32(arg0) is 1 and low32(arg5) is 2":                      {load(14), ifEqual(2, 0, 3), load(4), ifEqual(1, 0, 1), yes, no},
		"if low32(the instruction pointer) is 7":                        {load(2), ifEqual(7, 0, 1), yes, no},
		"for some values of arg0 and arg3":                              {load(4), {Op: 0x07}, load(10), {Op: 0x1d, Jf: 1}, yes, no},
		"unless low32(arg0) is 0":                                       {load(4), {Op: 0x07}, {Op: 0x00, K: 0}, {Op: 0x3c}, yes},
		"if arg0 & 0xffff0000 is 0x7fff0000":                            {load(4), ifEqual(0, 0, 0), {Op: 0x35, K: 0x7fff0000, Jt: 1}, no, {Op: 0x16}},
		"if low32(arg0) is 1; or low32(arg0) is 2 and low32(arg1) is 3": {load(4), ifEqual(1, 3, 0), ifEqual(2, 0, 3), load(6), ifEqual(3, 0, 1), yes, no},
	} {
		calls := analyze(t, only(nrSocket, code...)).Surfaces[0].Syscalls
		if got := calls[len(calls)-1]; got != (Syscall{"socket", Sometimes, want}) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// No order of variables makes the product of two words small.
func TestCostlyFilterGivesBounds(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	product := []ins{load(4), {Op: 0x07}, load(6), {Op: 0x2c}, ifEqual(0x12345677, 0, 1), ret(Allow), ret(eperm)}
	want := Ceiling{Names: []string{"read"}, Undecided: []string{"socket"}}
	if got, err := CeilingOf([]Stack{only(nrSocket, product...)}, AMD64); err != nil || !cmp.Equal(got, want) {
		t.Errorf("on one syscall: got %v, %v", got, err)
	}
	got, err := CeilingOf([]Stack{checked(product...)}, AMD64)
	if least, most := got.Bounds(); err != nil || least != 0 || most != AMD64.Syscalls() || !slices.Equal(got.Unbounded, []Cause{TooCostly}) {
		t.Errorf("on all: got %d to %d, %v, %v", least, most, got.Unbounded, err)
	}
}

func TestPrimitives(t *testing.T) {
	for _, tc := range []struct {
		stack Stack
		want  []string
	}{
		{only(nrClone, ret(Allow)), []string{"unprivileged_userns_clone"}},
		{only(nrClone, load(4), ins{Op: 0x45, K: 0x10000000, Jf: 1}, ret(eperm), ret(Allow)), nil},
		{only(nrPtrace, load(4), ifEqual(0, 0, 1), ret(Allow), ret(eperm)), []string{"ptrace_traceme"}},
		{only(nrPtrace, load(4), ifEqual(16, 0, 1), ret(Allow), ret(eperm)), nil},
		{only(X32Bit|321, ret(Allow)), []string{"bpf"}},
		{only(257, ret(Allow)), []string{"dev_kvm", "dev_fuse", "dev_net_tun", "cgroup_v1_release_agent_w", "proc_sys_kernel_printk_w"}},
	} {
		var got []string
		all := analyze(t, tc.stack).Primitives
		for _, p := range all {
			if len(p.Through) > 0 {
				got = append(got, p.Name)
			}
		}
		if len(all) != 14 || !slices.Equal(got, tc.want) {
			t.Errorf("got %v of %d, want %v", got, len(all), tc.want)
		}
	}
}

func TestDecide(t *testing.T) {
	nullOnly := only(nrWrite, load(6), ifEqual(0, 0, 3), load(7), ifEqual(0, 0, 1), ret(Allow), ret(Errno|13))
	for _, tc := range []struct {
		arch Arch
		args []uint64
		want Decision
	}{
		{AMD64, []uint64{1, 0}, Decision{Always, Allow}},
		{AMD64, []uint64{1, 1 << 32}, Decision{Never, Errno | 13}},
		{AMD64, []uint64{1}, Decision{Sometimes, Errno | 13}},
		{I386, []uint64{1, 0}, Decision{Never, KillProcess}},
	} {
		if got, err := Decide(nullOnly, tc.arch, "write", tc.args...); err != nil || got != tc.want {
			t.Errorf("%s %v: got %v, %v; want %v", tc.arch, tc.args, got, err, tc.want)
		}
	}
	if _, err := Decide(nil, ARM64, "open"); err == nil {
		t.Error("aarch64 has no open, and Decide did not say so")
	}
}

func TestFaults(t *testing.T) {
	longest := Encode(slices.Repeat([]ins{ret(Allow)}, MaxInstructions))
	for want, stack := range map[string]Stack{
		"instruction 0 (byte 0): the filter is empty":                   {nil},
		"instruction 1 (byte 8): truncated after 3":                     {longest[:11]},
		"instruction 1 (byte 8): jumps past the end, to instruction 3":  assemble(load(0), ifEqual(0, 0, 1), ret(Allow)),
		"instruction 0 (byte 0): the last instruction is not a return":  assemble(load(0)),
		"filter 2, instruction 0 (byte 0): opcode 0x0094":               slices.Concat(assemble(ret(Allow)), assemble(ins{Op: 0x94, K: 2}, ret(Allow))),
		"filter 9, instruction 0 (byte 0): the stack exceeds the kerne": slices.Repeat(Stack{longest}, 9),
	} {
		_, err := Analyze(stack, AMD64)
		if _, ok := errors.AsType[*Fault](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNames(t *testing.T) {
	for _, tc := range []struct {
		arch   Arch
		number uint32
		name   string
	}{
		{AMD64, 59, "execve"}, {AMD64, 435, "clone3"}, {X32, X32Bit | 520, "execve"}, {I386, 11, "execve"},
		{ARM64, 221, "execve"}, {ARM64, 79, "newfstatat"}, {ARM, 0xf0005, "set_tls"},
	} {
		if number, _ := tc.arch.Number(tc.name); number != tc.number || tc.arch.Name(tc.number) != tc.name {
			t.Errorf("%v: got %d and %q", tc, number, tc.arch.Name(tc.number))
		}
	}
}
