package report

import (
	"fmt"
	"slices"
	"strings"
)

// Unreachable is the result of a kernel-cve/* check whose fix is missing, or may
// be, and whose feature the workload cannot reach.
const Unreachable Result = "unreachable"

// Linux is the running kernel of a target's host. With the target's feature/*
// checks it is enough to judge the target again with a later database.
type Linux struct {
	// Release is what uname -r prints.
	Release string `json:"release"`
	// Upstream is the release of kernel.org that it is built on. It is empty if
	// that cannot be told.
	Upstream string `json:"upstream,omitempty"`
	// Vendor is "debian", "ubuntu", "el", "amzn" or "other", and empty for a kernel
	// that is upstream's own.
	Vendor string `json:"vendor,omitempty"`
	// Floor is set if the kernel has all the fixes of Upstream, and its number does
	// not tell which others, or which later code.
	Floor bool `json:"floor,omitempty"`
	// Package is the vendor's. Its Name is that of the source package. Of the fixes
	// that came with upstream's releases, it lists only those that were judged.
	Package *Package `json:"package,omitempty"`
	// Newer is a later kernel that is installed, and not running.
	Newer string `json:"newer,omitempty"`
	// Parts lists options of the kernel's configuration, less CONFIG_, by their
	// state. Of one that is not listed nothing is known.
	Parts map[PartState][]string `json:"parts,omitempty"`
	// CompatCalls lists the system calls that the workload's filters refuse, and that
	// this kernel still takes from it as 32-bit or x32 calls.
	CompatCalls []string `json:"compat_calls,omitempty"`
	Holes       *Holes   `json:"holes,omitempty"`
}

// PartState says whether a kernel can run the code behind a build option.
type PartState string

// The states of a part.
const (
	BuiltIn  PartState = "built-in"
	Loaded   PartState = "loaded"
	Loadable PartState = "loadable"
	// Blocked is a module that is not loaded, and that the host will not load.
	Blocked  PartState = "blocked"
	NotBuilt PartState = "not-built"
)

// Part returns the state of an option, or "" if it is not known.
func (l *Linux) Part(option string) PartState {
	for state, options := range l.Parts {
		if slices.Contains(options, option) {
			return state
		}
	}
	return ""
}

// Lacks says, as a clause, why the kernel can run none of the options' code. It is
// "" if it may run some.
func (l *Linux) Lacks(options ...string) string {
	reason := ""
	for _, option := range options {
		switch state := l.Part(option); {
		case state == Blocked:
			reason = "the host will not load the module of CONFIG_" + option
		case state != NotBuilt:
			return ""
		case reason == "":
			reason = "the kernel is built without CONFIG_" + strings.Join(options, " or CONFIG_")
		}
	}
	return reason
}

// Holes sums up a target's kernel-cve/* checks.
type Holes struct {
	// Listed counts the advisories that were judged. They are a selection, and Date
	// is the day up to which its sources were read.
	Listed int  `json:"listed"`
	Date   Date `json:"date"`
	// Settings holds those that put a hole out of reach, the one that closes most
	// first.
	Settings []Setting `json:"settings,omitempty"`
	// UpdateOnly lists the holes in reach that no one setting closes.
	UpdateOnly []string `json:"update_only,omitempty"`
	// Update says which one closes them all, and how many need it.
	Update string `json:"update,omitempty"`
	// NotAffected lists the advisories that do not affect this kernel. They have no
	// checks of their own.
	NotAffected []string `json:"not_affected,omitempty"`
}

// Setting is one change that puts holes of the kernel out of a sandbox's reach.
type Setting struct {
	// Name completes a sentence, as "refusing AF_ALG sockets" does.
	Name   string   `json:"name"`
	Closes []string `json:"closes"`
	// How says what to write where.
	How string `json:"how,omitempty"`
}

// Sentence says how many of the holes in reach the setting closes.
func (s Setting) Sentence(inReach int) string {
	return fmt.Sprintf("%s closes %d of %d.", strings.ToUpper(s.Name[:min(1, len(s.Name))])+s.Name[min(1, len(s.Name)):], len(s.Closes), inReach)
}
