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

func (r *Record) sameSource(other Record) bool { return r.Kind == other.Kind && r.Name == other.Name }

// Put stores the records that one source document holds for the project, in
// place of an earlier revision's. It reports whether anything changed.
func (p *Project) Put(records ...Record) bool {
	if len(records) == 0 {
		return false
	}
	var old []Record
	for _, r := range p.Records {
		if r.sameSource(records[0]) {
			old = append(old, r)
		}
	}
	if len(old) > 0 && !records[0].Modified.IsZero() && old[0].Modified.After(records[0].Modified) || reflect.DeepEqual(old, records) {
		return false
	}
	p.Records = append(slices.DeleteFunc(p.Records, records[0].sameSource), records...)
	slices.SortStableFunc(p.Records, func(a, b Record) int { return strings.Compare(a.Kind+" "+a.Name, b.Kind+" "+b.Name) })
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
	if other.Updated.After(db.Updated) {
		db.Updated = other.Updated
	}
	for _, theirs := range other.Engines {
		p := db.Project(theirs.Name)
		if p == nil {
			db.Engines = append(db.Engines, theirs)
			continue
		}
		if laterReview {
			p.Advisories, p.Fuzzing = theirs.Advisories, theirs.Fuzzing
		}
		p.AddReleases(theirs.Releases, theirs.ReleasesAsOf)
		if len(p.Records) == 0 {
			p.Records = slices.Clone(theirs.Records)
			continue
		}
		for rest := theirs.Records; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].sameSource(rest[0]) {
				n++
			}
			p.Put(rest[:n]...)
			rest = rest[n:]
		}
	}
}
