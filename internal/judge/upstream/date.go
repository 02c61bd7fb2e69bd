package upstream

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// FromTags is the source of release dates. It has a date of its own, ReleasesAsOf.
const FromTags = "tags"

// Sources returns where the project's advisories and releases are fetched from.
func (p *Project) Sources() []string {
	if p.Feeds != nil {
		return p.Feeds
	}
	return []string{FromTags, FromOSV, FromGitHub, FromNVD}
}

// SourceDate returns the day up to which one source has been read for the project.
func (p *Project) SourceDate(source string) report.Date { return later(p.ReadUpTo, p.Fetched[source]) }

// Date returns the day up to which every source of the project's advisories has
// been read.
func (p *Project) Date() (day report.Date) {
	for _, source := range p.Sources() {
		if source != FromTags {
			day = earlier(day, p.SourceDate(source))
		}
	}
	return day
}

// Dated notes that a source has been read whole, on the given day.
func (p *Project) Dated(source string, day report.Date) {
	if p.Fetched == nil {
		p.Fetched = map[string]report.Date{}
	}
	p.Fetched[source] = later(p.Fetched[source], day)
}

// Date returns the oldest of the engines' dates.
func (db *DB) Date() (day report.Date) {
	for _, p := range db.Engines {
		if p.Kind == OfEngine {
			day = earlier(day, p.Date())
		}
	}
	return day
}

// Latest returns the last day of which the database claims to know.
func (db *DB) Latest() report.Date {
	day := db.Updated
	for _, p := range db.Engines {
		for _, source := range p.Sources() {
			day = later(day, p.SourceDate(source))
		}
	}
	return day
}

// date notes on each build of a target how far its advisories have been read.
func (db *DB) date(t *report.Target) {
	dated := func(e report.Engine) report.Engine {
		if p := db.Project(e.Name); p != nil {
			e.AdvisoriesDate = p.Date()
		}
		return e
	}
	t.Engine, t.Stack = dated(t.Engine), slices.Clone(t.Stack)
	for i, e := range t.Stack {
		t.Stack[i] = dated(e)
	}
}

func later(a, b report.Date) report.Date {
	if b.After(a) {
		return b
	}
	return a
}

// earlier passes over a date that is not known.
func earlier(a, b report.Date) report.Date {
	if a.IsZero() || !b.IsZero() && a.After(b) {
		return b
	}
	return a
}
