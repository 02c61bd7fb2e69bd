package upstream

import (
	"cmp"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Status sums up a database. It is what "db status --format json" prints, so
// fields may be added and none changed.
type Status struct {
	Schema  int         `json:"schema"`
	Date    report.Date `json:"date"`
	AgeDays int         `json:"age_days"`
	// File is empty if there is only the built-in database.
	File    string         `json:"file,omitempty"`
	Caveat  string         `json:"caveat,omitempty"`
	Sources []string       `json:"sources,omitempty"`
	Engines []EngineStatus `json:"engines"`
}

// EngineStatus sums up what is known of one engine.
type EngineStatus struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind,omitempty"`
	// Date is the earliest of Sources, the days up to which each was read.
	Date    report.Date            `json:"date"`
	Sources map[string]report.Date `json:"sources"`
	// Selection is set if the advisories are known not to be all.
	Selection    bool        `json:"selection,omitempty"`
	Records      int         `json:"records"`
	Releases     int         `json:"releases"`
	ReleasesAsOf report.Date `json:"releases_as_of,omitzero"`
	Advisories   []Standing  `json:"advisories"`
}

// Standing is the state of one advisory that has not been withdrawn.
type Standing struct {
	ID          string `json:"id"`
	Class       string `json:"class"`
	ClassSource string `json:"class_source,omitempty"`
	Affected    string `json:"affected,omitempty"`
	Own         bool   `json:"own,omitempty"`
	Unconfirmed bool   `json:"unconfirmed,omitempty"`
	// Unreviewed marks a flaw of the kernel of which nobody has said what it needs.
	Unreviewed bool     `json:"unreviewed,omitempty"`
	Conflicts  []string `json:"conflicts,omitempty"`
}

// Status sums up a resolved database.
func (db *DB) Status(today report.Date) Status {
	s := Status{Schema: db.Schema, Date: db.Date(), AgeDays: max(today.DaysSince(db.Date()), 0), Caveat: db.Caveat, Sources: db.Sources}
	for _, p := range db.Engines {
		e := EngineStatus{
			Name: p.Name, Kind: p.Kind, Date: p.Date(), Sources: map[string]report.Date{}, Selection: !p.SelectedSince.IsZero() || p.Kind == OfKernel,
			Records: len(p.Records), Releases: len(p.Releases), ReleasesAsOf: p.ReleasesAsOf, Advisories: []Standing{},
		}
		for _, source := range p.Sources() {
			if source != FromTags {
				e.Sources[source] = p.SourceDate(source)
			}
		}
		for _, a := range p.Advisories {
			if !a.Withdrawn {
				e.Advisories = append(e.Advisories, Standing{
					ID: a.ID, Class: cmp.Or(a.Class, Unclassified), ClassSource: a.ClassSource, Affected: a.Affected.String(),
					Own: a.Own, Unconfirmed: a.Unconfirmed, Unreviewed: p.Kind == OfKernel && len(a.Needs)+len(a.Calls) == 0, Conflicts: a.Conflicts,
				})
			}
		}
		s.Engines = append(s.Engines, e)
	}
	return s
}
