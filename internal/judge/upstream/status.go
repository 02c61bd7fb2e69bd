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
	Name         string      `json:"name"`
	Records      int         `json:"records"`
	Releases     int         `json:"releases"`
	ReleasesAsOf report.Date `json:"releases_as_of"`
	Advisories   []Standing  `json:"advisories"`
}

// Standing is the state of one advisory that has not been withdrawn.
type Standing struct {
	ID          string   `json:"id"`
	Class       string   `json:"class"`
	ClassSource string   `json:"class_source,omitempty"`
	Affected    string   `json:"affected,omitempty"`
	Own         bool     `json:"own,omitempty"`
	Unconfirmed bool     `json:"unconfirmed,omitempty"`
	Conflicts   []string `json:"conflicts,omitempty"`
}

// Status sums up a resolved database.
func (db *DB) Status(today report.Date) Status {
	s := Status{Schema: db.Schema, Date: db.Updated, AgeDays: max(today.DaysSince(db.Updated), 0), Caveat: db.Caveat, Sources: db.Sources}
	for _, p := range db.Engines {
		e := EngineStatus{Name: p.Name, Records: len(p.Records), Releases: len(p.Releases), ReleasesAsOf: p.ReleasesAsOf, Advisories: []Standing{}}
		for _, a := range p.Advisories {
			if !a.Withdrawn {
				e.Advisories = append(e.Advisories, Standing{
					ID: a.ID, Class: cmp.Or(a.Class, Unclassified), ClassSource: a.ClassSource, Affected: a.Affected.String(),
					Own: a.Own, Unconfirmed: a.Unconfirmed, Conflicts: a.Conflicts,
				})
			}
		}
		s.Engines = append(s.Engines, e)
	}
	return s
}
