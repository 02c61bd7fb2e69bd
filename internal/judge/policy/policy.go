// Package policy reads what an operator requires of their sandboxes, and holds
// a report to it. It is pure. docs/policy.md describes the file.
package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

const (
	// Version is that of the file format.
	Version = 1
	// MaxSize is the largest file that is read.
	MaxSize = 4 << 20
	// Any lifts a rule that a wider one would set.
	Any = "any"
)

// Policy is the content of a policy file.
type Policy struct {
	Name string
	// sections holds the top level first, then the overrides for targets.
	sections    []section
	databaseAge *limit
	waivers     []waiver
}

// section is a set of rules, and the targets that it is for.
type section struct {
	targets  string
	line     int
	optional bool
	results  []allowance
	limits   []limit
	engine   *engineRule
}

// rule is what every rule on checks has.
type rule struct {
	pattern string
	line    int
	lifted  bool
}

// allowance says which results a check may have.
type allowance struct {
	rule
	words []string
	// orBetter is set for a single word, which stands for all up to it.
	orBetter bool
}

// limit bounds a number.
type limit struct {
	rule
	min, max *int
}

type engineRule struct {
	line int
	// builds is empty if any engine will do.
	builds []build
}

type build struct {
	name  string
	least version.Version
}

type waiver struct {
	report.Waiver
	checks, targets []string
	line            int
}

// match is path.Match for a pattern that is known to be well formed. A lone
// star matches a name with a slash too, such as a pod's.
func match[Name ~string](pattern string, name Name) bool {
	ok, _ := path.Match(pattern, string(name))
	return ok || pattern == "*" || pattern == string(name)
}

func matchAny[Name ~string](patterns []string, name Name) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return match(pattern, name) })
}

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// narrowness orders patterns: a name beats any glob, and of two alike the longer
// wins.
func narrowness(pattern string) int {
	if !isGlob(pattern) {
		return MaxSize + len(pattern)
	}
	return len(pattern) - strings.Count(pattern, "*")
}

// allowed returns the words that the rule accepts for one check.
func (a allowance) allowed(id report.ID) []string {
	if _, known := catalog.Lookup(id); !known {
		return nil
	}
	levels := catalog.Words(id)
	all := slices.Concat(levels...)
	if !a.orBetter {
		return slices.DeleteFunc(all, func(w string) bool { return !slices.Contains(a.words, w) })
	}
	i := slices.Index(all, a.words[0])
	if i < 0 {
		return nil
	}
	if catalog.Describe(id).Ranked == nil { // "guest" is no way to ask for gVisor
		i = max(i, len(levels[0])-1)
	}
	return all[:i+1]
}

// either joins words as "a, b or c".
func either(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}
