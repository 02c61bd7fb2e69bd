package wire

import (
	"slices"
	"strings"
	"unicode"
)

// Process tells what the workload's process was started with, beside its files.
const Process Op = "process"

// The items of a Process record.
const (
	// Variables and EarlierVariables hold names, one to a line, and no value.
	Variables        = "variables"
	EarlierVariables = "earlier variables"
	// Typing is TIOCSTI on no descriptor.
	Typing = "typing"
	// Abstract is a connection to the host's own listener, and Signal the null
	// signal to the host's own process.
	Abstract = "abstract"
	Signal   = "signal"
	// MadeDisk is access(2) on a node that was made for a disk of the host.
	MadeDisk = "made disk"
	// LandlockDepth has the number of rule sets as its Value.
	LandlockDepth = "landlock"
)

// The attempts on a socket that the survey found.
const (
	Datagram = "datagram"
	Stream   = "stream"
)

// These name items of a Survey record. Each is there, with an errno, if its search
// was not whole.
const (
	LinkSearch = "hard links"
	HomeSearch = "homes"
)

// NamePrefix starts the name of a probe's process, and of its sockets.
const NamePrefix = "sg-"

// VariableNames returns the names of the variables that have a value. It keeps only
// what can be a name, since a program may overwrite its environment with anything.
func VariableNames(environ []string) (names []string) {
	odd := func(r rune) bool {
		return r > 'z' || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.-", r)
	}
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); value != "" && name != "" && len(name) <= 80 && !strings.ContainsFunc(name, odd) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// OfKernel reports whether the file is one of the kernel's own interfaces.
func (n Node) OfKernel() bool { return n.FS == ProcFS || n.FS == SysFS || n.OfCgroup() }

// OfCgroup reports whether the file is of either version of cgroups.
func (n Node) OfCgroup() bool { return n.FS == CgroupFS || n.FS == Cgroup2FS }

// Harmless reports whether it is one of the devices that every sandbox has: null,
// zero, full, random, urandom, tty and ptmx.
func (n Node) Harmless() bool {
	return n.Type == Char && slices.Contains([]string{"1:3", "1:5", "1:7", "1:8", "1:9", "5:0", "5:2"}, n.Device)
}
