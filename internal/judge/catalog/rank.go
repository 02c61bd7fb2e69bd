package catalog

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// This file alone says how bad a result is.

// Scale lists a check's results, better to worse. Results in one inner list
// are equally good.
type Scale [][]report.Result

var (
	measured     = Scale{{report.Measured}}
	closedOrOpen = Scale{{report.Closed}, {report.Open}}
)

// Rank returns the place of r on the scale, 0 for the best. It is false for a
// result that has no place, such as unmeasured or skipped.
func (s Scale) Rank(r report.Result) (int, bool) {
	i := slices.IndexFunc(s, func(level []report.Result) bool { return slices.Contains(level, r) })
	return i, i >= 0
}

func (s Scale) has(r report.Result) bool {
	_, ok := s.Rank(r)
	return ok
}

// GraveWord is a policy's word for an open check that is grave, so that allowing
// "open" never allows that by accident.
const GraveWord = "grave"

// Words returns all that Word can say of a check, better to worse. Those of one
// inner list are equally good.
func Words(id report.ID) [][]string {
	e := Describe(id)
	if e.Ranked != nil {
		return e.Ranked
	}
	var words [][]string
	for _, level := range e.Scale {
		var same []string
		for _, r := range level {
			same = append(same, string(r))
		}
		words = append(words, same)
	}
	switch {
	case FamilyOf(id).CanBeGrave():
		words = append(words, []string{GraveWord})
	case e.Scale.has(report.Applied):
		words = append(words, []string{string(report.Skipped)})
	}
	return words
}

// CanBeGrave reports whether any of the family's checks can.
func (f Family) CanBeGrave() bool {
	return slices.ContainsFunc(f.Entries, func(e Entry) bool { return e.Grave })
}

// Word returns a check's outcome in one word.
func Word(c report.Check) string {
	switch {
	case c.Result == report.Open && c.Grave:
		return GraveWord
	case c.Result == report.Measured && Describe(c.ID).Ranked != nil:
		return c.Text()
	}
	return string(c.Result)
}

// Rank places a check's outcome, 0 for the best. It is false for one that says
// nothing: unmeasured, or a word that this build does not know.
func Rank(c report.Check) (int, bool) {
	e := Describe(c.ID)
	n, ok := e.Scale.Rank(c.Result)
	switch {
	case c.Result == report.Skipped && e.Scale.has(report.Applied):
		return e.Scale.Rank(report.Off) // it protects no more than a layer that is off
	case ok && e.Ranked != nil:
		n = slices.IndexFunc(e.Ranked, func(level []string) bool { return slices.Contains(level, c.Text()) })
	case c.Result == report.Open && c.Grave && ok:
		n++
	}
	return max(n, 0), n >= 0
}

// Informational reports whether no value of the check is worse than another.
func Informational(id report.ID) bool {
	e := Describe(id)
	return len(e.Scale) == 1 && !e.Value.IsCount() && e.Ranked == nil
}

// Severity orders the outcomes of any checks.
type Severity int

// The severities. What is not known is above what is good, and below all that
// is bad.
const (
	Good Severity = iota
	NotKnown
	// Inherent is a shortfall that comes with the kind of engine.
	Inherent
	Bad
	Grave
)

// SeverityOf grades a check. A count is not bad in itself: the checks that it
// counts are.
func SeverityOf(c report.Check) Severity {
	rank, known := Rank(c)
	n, _ := c.Int()
	switch {
	case !known:
		return NotKnown
	case n > 0 && Describe(c.ID).Value == Alarm:
		return Bad
	case rank == 0, c.Result == report.Skipped, c.Result == report.Unreachable, Describe(c.ID).Optional, c.ID == EngineClass && c.Text() == string(report.Container):
		return Good
	case c.Grave, c.Result == report.DoesNotQualify, c.Result == report.Affected && c.FullEscape(), c.ID == EngineClass:
		return Grave
	case c.Result == report.Reachable && c.Kernel != report.HostKernel, c.Cause == CauseSharedKernel, c.ID == EngineKernel:
		return Inherent
	}
	return Bad
}

// FallsShort reports whether a check was measured, and is worse than the best.
func FallsShort(c report.Check) bool { return SeverityOf(c) > NotKnown }

// IsWorst reports whether a check has the worst result of its scale.
func IsWorst(c report.Check) bool {
	scale := Describe(c.ID).Scale
	rank, _ := scale.Rank(c.Result)
	return rank > 0 && rank == len(scale)-1
}

// Harm orders findings: the higher, the sooner it needs attention.
type Harm int

// The harms. A bad result has HarmOpen unless its entry says otherwise.
const (
	HarmMissingLayer Harm = iota - 2
	HarmLeak
	HarmOpen
	HarmUnpatched
	HarmUnfiltered
	HarmEscape
	HarmProject
	HarmSecret
	HarmGrave
	HarmNoSandbox
)

// IsFinding reports whether a check that falls short is a finding by itself.
func IsFinding(id report.ID) bool {
	e := Describe(id)
	return e.Question == nil && !FamilyOf(id).Quiet || e.Value == Alarm
}

// HarmOf places a check that falls short among the findings.
func HarmOf(c report.Check) Harm {
	if c.Grave {
		return HarmGrave
	}
	if len(c.Items.WithRisk(report.HoldsKeys)) > 0 {
		return HarmSecret
	}
	return Describe(c.ID).Harm
}
