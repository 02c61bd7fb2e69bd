// Package catalog defines each family of checks, each check and each question
// once: what it means, which way is better, and what to do about a bad result.
// The formats, the findings and the gate all work from it.
package catalog

import (
	"cmp"
	"sync"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// families lists them in the order of a report. To add one, add it here.
func families() []Family {
	return []Family{
		matrixFamily, containmentFamily(), engineFamily, primitiveFamily(), surfaceFamily, filterFamily,
		exposureFamily, reachFamily(), limitFamily, grantFamily(), leakFamily(), leakageFamily, layerFamily, protectionFamily,
		featureFamily(), kernelFamily, kernelCVEFamily, stackCVEFamily,
		cveFamily, historyFamily(), cadenceFamily, fuzzingFamily, pinFamily, pinHistoryFamily, harnessFamily,
	}
}

// Revision counts the releases that have added checks since the first.
const Revision = 1

// Source says what a check's result rests on.
type Source int

// The sources.
const (
	// Observed is what was seen of the sandbox.
	Observed Source = iota
	// Derived sums up other checks, whose gaps explain its own.
	Derived
	// Upstream is advisories, releases and the calendar.
	Upstream
)

// Traits are what a family's checks have in common. An Entry takes from its
// family each one that it leaves unset.
type Traits struct {
	// Axis is the paper's number, or empty for a check outside its axes.
	Axis   string
	Scale  Scale
	Source Source
	// NeedsProbe marks what cannot be told of a sandbox that is found running.
	NeedsProbe bool
	// Since is the Revision that added it. A baseline from before does not hold a
	// sandbox to it.
	Since int
}

// Family is a kind of check.
type Family struct {
	Name report.Family
	Traits
	// Label heads the family's row in the tables. Without one it has no row.
	Label string
	// Quiet keeps its bad results from being findings one by one.
	Quiet bool
	// Wanted is what "policy --from" asks of the whole family, if not the last
	// of its best results.
	Wanted  report.Result
	Entries []Entry
}

// Entry describes one check.
type Entry struct {
	// ID is the check's id, or "FAMILY/*" for members that come from data.
	ID report.ID
	Traits
	Value ValueKind
	// Ranked orders the words that a Text value can be, better to worse.
	Ranked [][]string
	// Grave marks a check that can make the engine irrelevant when it is open.
	Grave bool
	// Optional marks a protection whose absence is no shortfall, though its loss is
	// a regression.
	Optional bool
	// Harm places a bad result that is not grave among the findings.
	Harm Harm
	// Question is set for a check that is answered from the others.
	Question *Question

	// What says what is measured, Why why it matters, and Limits what the
	// result does not show.
	What, Why, Limits string
	// Remedy says what to do about a bad result.
	Remedy string
	// Remedies gives it in the terms of one engine, by report.Engine's name.
	Remedies map[string]string
}

// ValueKind says what a check's value is. By default, a measured check has a
// number that is only for information.
type ValueKind int

// The other kinds of value.
const (
	LowerIsBetter ValueKind = iota + 1
	// Alarm is 1 for something to act on, else 0.
	Alarm
	// Bound is the limit that a good result sets.
	Bound
	Text
)

// IsCount reports whether a higher number is a regression.
func (v ValueKind) IsCount() bool { return v == LowerIsBetter || v == Alarm }

// FromData reports whether the entry stands for members that come from data.
func (e Entry) FromData() bool { return e.ID.Name() == "*" }

// Numeric reports whether the check has a number that a policy can bound.
func (e Entry) Numeric() bool {
	_, counts := e.Scale.Rank(report.Measured)
	return counts && e.Value != Text && !e.FromData() || e.Value == Bound
}

// RemedyFor returns what to do about a bad result on the named engine.
func (e Entry) RemedyFor(engine string) string { return cmp.Or(e.Remedies[engine], e.Remedy) }

type index struct {
	families []Family
	entries  []Entry
	byID     map[report.ID]*Entry
	byName   map[report.Family]*Family
}

func newIndex(families []Family) *index {
	x := &index{families: families, byID: map[report.ID]*Entry{}, byName: map[report.Family]*Family{}}
	for i := range families {
		f := &families[i]
		for j := range f.Entries {
			e := &f.Entries[j]
			e.Axis, e.Source, e.NeedsProbe = cmp.Or(e.Axis, f.Axis), cmp.Or(e.Source, f.Source), e.NeedsProbe || f.NeedsProbe
			e.Since = cmp.Or(e.Since, f.Since)
			if e.Scale == nil {
				e.Scale = f.Scale
			}
			x.byID[e.ID] = e
		}
		x.byName[f.Name], x.entries = f, append(x.entries, f.Entries...)
	}
	return x
}

// current is set in init, since questions look up the checks that they rest on.
var current func() *index

func init() { current = sync.OnceValue(func() *index { return newIndex(families()) }) }

// Families returns every family, in the order of a report.
func Families() []Family { return current().families }

// FamilyOf returns the family of a check, or an empty one.
func FamilyOf(id report.ID) Family {
	if f := current().byName[id.Family()]; f != nil {
		return *f
	}
	return Family{}
}

// All returns every entry, in the order of a report.
func All() []Entry { return current().entries }

// IDs lists the checks that do not come from data: those of some families, or
// with none given, all.
func IDs(of ...report.Family) (ids []report.ID) {
	for _, e := range All() {
		if !e.FromData() && (len(of) == 0 || e.ID.In(of...)) {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

// Questions returns the checks that are answered from the others.
func Questions() (questions []Entry) {
	for _, e := range All() {
		if e.Question != nil {
			questions = append(questions, e)
		}
	}
	return questions
}

// Lookup returns the entry that describes a check. For one that a later release
// added it returns false, and what the family tells of it.
func Lookup(id report.ID) (Entry, bool) {
	x := current()
	if e := x.byID[id]; e != nil {
		return *e, true
	}
	if e := x.byID[id.Family().Every()]; e != nil {
		return *e, true
	}
	e := Entry{ID: id, Traits: FamilyOf(id).Traits}
	if e.Scale == nil {
		e.Scale = measured
	}
	return e, false
}

// Describe is Lookup for a caller that treats both alike.
func Describe(id report.ID) Entry {
	e, _ := Lookup(id)
	return e
}
