package upstream

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// The kinds of source that a record can come from. A distribution's record
// speaks only of its packages.
const (
	FromOSV          = "osv"
	FromCVE          = "cve"
	FromNVD          = "nvd"
	FromGitHub       = "github"
	FromKEV          = "kev"
	FromDistribution = "distribution"
	FromUser         = "user"
)

// Record is what one source says about one flaw of one engine. Records are kept
// apart, so that a corrected one replaces what it said before.
type Record struct {
	Kind string `json:"kind"`
	// Name is the id that the record has at its source.
	Name     string    `json:"name"`
	Modified time.Time `json:"modified,omitzero"`
	Advisory
}

func (r *Record) String() string {
	if r.Kind == FromUser {
		return "your advisory"
	}
	return "the " + strings.ToUpper(r.Kind) + " record " + r.Name
}

func (r *Record) source() string { return r.Kind + " " + r.Name }

// sameSource returns the records at the head of the list that are of one document.
func sameSource(records []Record) []Record {
	n := 1
	for n < len(records) && records[n].Kind == records[0].Kind && records[n].Name == records[0].Name {
		n++
	}
	return records[:n]
}

// Put stores the records that one source document holds for the project, in
// place of an earlier revision's. It reports whether anything changed.
func (p *Project) Put(records ...Record) bool {
	if len(records) == 0 {
		return false
	}
	at, held := p.indexed().sources[records[0].source()]
	if !held {
		at, p.Records = len(p.Records), append(p.Records, records...)
	} else {
		old := sameSource(p.Records[at:])
		if !records[0].Modified.IsZero() && old[0].Modified.After(records[0].Modified) || reflect.DeepEqual(old, records) {
			return false
		}
		if p.Records = slices.Replace(p.Records, at, at+len(old), records...); len(old) != len(records) {
			p.index = nil
		}
	}
	for i := range records {
		p.indexed().add(&records[i], at)
	}
	return true
}

// AddReleases adds the rows that the table lacks, and notes that it is complete
// up to asOf.
func (p *Project) AddReleases(releases []Release, asOf report.Date) {
	for _, r := range releases {
		i, listed := p.findRelease(r.Version)
		if !listed {
			p.Releases = slices.Insert(p.Releases, i, r)
		} else if p.Releases[i].Commit == "" {
			p.Releases[i] = r
		}
	}
	if asOf.After(p.ReleasesAsOf) {
		p.ReleasesAsOf = asOf
	}
}

// Absorb adds what another stored database knows. The later review of the two
// stands, so that neither an old file nor an old binary undoes a correction.
func (db *DB) Absorb(other *DB) {
	laterReview := other.Reviewed.After(db.Reviewed)
	if laterReview {
		db.Reviewed, db.Caveat, db.Sources = other.Reviewed, other.Caveat, other.Sources
	}
	for _, theirs := range other.Engines {
		p := db.Project(theirs.Name)
		if p == nil {
			db.Engines = append(db.Engines, theirs)
			continue
		}
		if laterReview {
			p.Advisories, p.Fuzzing, p.ReadUpTo, p.index = theirs.Advisories, theirs.Fuzzing, theirs.ReadUpTo, nil
		}
		for source, day := range theirs.Fetched {
			p.Dated(source, day)
		}
		p.AddReleases(theirs.Releases, theirs.ReleasesAsOf)
		for rest := theirs.Records; len(rest) > 0; {
			document := sameSource(rest)
			p.Put(document...)
			rest = rest[len(document):]
		}
	}
}
