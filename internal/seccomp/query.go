package seccomp

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/seccomp/bdd"
)

// Call is a syscall, with conditions on some of its arguments.
type Call struct {
	Name string
	Args []Arg
}

// Arg holds if the low 32 bits of an argument, under Mask, are Value.
type Arg struct {
	Index       int
	Mask, Value uint32
}

// Equals returns the condition that an argument of type int has a value.
func Equals(index int, value uint32) Arg { return Arg{index, 0xffffffff, value} }

// Passage is a way in which a call gets through a filter.
type Passage struct {
	Arch Arch
	// Syscall differs from the call's name where a 32-bit convention has a second
	// call for the same work.
	Syscall string
	// Wide is set if it takes a bit in the upper half of an argument, which a
	// filter compares and the kernel ignores.
	Wide bool
}

// Query answers many questions about the threads of one process.
type Query struct {
	solvers []*solver
	arches  []Arch
}

// NewQuery takes one stack for each thread, and the conventions that the kernel
// accepts, the native one first.
func NewQuery(stacks []Stack, arches []Arch) (*Query, error) {
	q := &Query{arches: arches}
	for _, stack := range stacks {
		s, err := newSolver(stack)
		if err != nil {
			return nil, err
		}
		q.solvers = append(q.solvers, s)
	}
	return q, nil
}

// Through returns the plainest way in which some thread can make the call. A
// filter that is too costly to analyse is taken to let it through.
func (q *Query) Through(call Call) (Passage, bool) {
	for i, arch := range q.arches {
		if q.passes(arch, call, false) {
			return Passage{Arch: arch, Syscall: call.Name}, true
		}
		if len(call.Args) > 0 && q.passes(arch, call, true) && arch != I386 && arch != ARM {
			return Passage{Arch: arch, Syscall: call.Name, Wide: true}, true
		}
		for _, twin := range twins(call.Name) {
			if i > 0 && q.passes(arch, twin, false) {
				return Passage{Arch: arch, Syscall: twin.Name}, true
			}
		}
	}
	return Passage{}, false
}

func (q *Query) passes(arch Arch, call Call, wide bool) bool {
	number, ok := arch.Number(call.Name)
	return ok && slices.ContainsFunc(q.solvers, func(s *solver) bool {
		return s.ask(func(m *machine, in *input) bdd.Node {
			domain := syscall(arch, number)(m, in)
			for _, arg := range call.Args {
				low := wordArgs + 2*arg.Index
				if !wide {
					in[low+1] = constant(0)
				}
				domain, _ = m.split(domain, jumpEqual, m.alu(aluAnd, in[low], constant(arg.Mask)), constant(arg.Value))
			}
			return domain
		}).reach() != Never
	})
}

// The calls that socketcall(2) and ipc(2) make, by their first argument. The
// others lie in memory, where a filter cannot look.
var (
	socketCalls = []string{1: "socket", "bind", "connect", "listen", "accept", "getsockname", "getpeername", "socketpair", "send", "recv",
		"sendto", "recvfrom", "shutdown", "setsockopt", "getsockopt", "sendmsg", "recvmsg", "accept4", "recvmmsg", "sendmmsg"}
	ipcCalls = []string{1: "semop", "semget", "semctl", "semtimedop", 11: "msgsnd", "msgrcv", "msgget", "msgctl", 21: "shmat", "shmdt", "shmget", "shmctl"}
)

// twins returns the other calls by which a 32-bit convention may do the work of
// the named one.
func twins(name string) []Call {
	calls := []Call{{Name: name + "32"}, {Name: name + "64"}, {Name: name + "_time64"}}
	if name == "mmap" {
		calls = append(calls, Call{Name: "mmap2"})
	}
	if i := slices.Index(socketCalls, name); i > 0 {
		calls = append(calls, Call{"socketcall", []Arg{Equals(0, uint32(i))}})
	}
	if i := slices.Index(ipcCalls, name); i > 0 {
		calls = append(calls, Call{"ipc", []Arg{{0, 0xffff, uint32(i)}}}) // the upper half is a version
	}
	return calls
}
