// Package catalog defines each check once: what it means, which way is better,
// and what to do about a bad result.
package catalog

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Direction says which way a measured number is better.
type Direction int

// The directions. A change in an Informational value is never a regression.
const (
	Informational Direction = iota
	LowerIsBetter
)

// Scale lists a check's results, better to worse. Results in one inner list
// are equally good.
type Scale [][]report.Result

// Rank returns the place of r on the scale, 0 for the best. It is false for a
// result that has no place, such as unmeasured or skipped.
func (s Scale) Rank(r report.Result) (int, bool) {
	i := slices.IndexFunc(s, func(level []report.Result) bool { return slices.Contains(level, r) })
	return i, i >= 0
}

var measured = Scale{{report.Measured}}

// Entry describes one check.
type Entry struct {
	// ID is the check's id, or "FAMILY/*" for a family whose members come from
	// data.
	ID string
	// Axis is the paper's number, or empty for a check outside its axes.
	Axis      string
	Scale     Scale
	Direction Direction
	// Grave marks an exposure that can make the engine irrelevant.
	Grave bool
	// What says what is measured, Why why it matters, and Limits what the
	// result does not show.
	What, Why, Limits string
	// Remedy says what to do about a bad result.
	Remedy string
	// Remedies gives it in the terms of one engine, by report.Engine's name.
	Remedies map[string]string
}

// RemedyFor returns what to do about a bad result on the named engine.
func (e Entry) RemedyFor(engine string) string { return cmp.Or(e.Remedies[engine], e.Remedy) }

// All returns every entry, in the order of a report.
var All = sync.OnceValue(func() []Entry {
	return slices.Concat(matrixEntries, engineEntries, surfaceEntries(), exposureEntries, leakEntries(), layerEntries, upstreamEntries)
})

// Lookup returns the entry that describes the check with the given id.
func Lookup(id string) (Entry, bool) {
	entries := byID()
	if e, ok := entries[id]; ok {
		return e, true
	}
	family, _, _ := strings.Cut(id, "/")
	e, ok := entries[family+"/*"]
	return e, ok
}

var byID = sync.OnceValue(func() map[string]Entry {
	entries := map[string]Entry{}
	for _, e := range All() {
		entries[e.ID] = e
	}
	return entries
})
