// Package upstream holds what is known about the engines' advisories, releases
// and fuzzing, and judges a build by it: the paper's axes 1.4 to 1.6.
//
// It does no I/O. The packages below it read records, packages and
// repositories.
package upstream

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Schema is the version of the database format that this build reads and
// writes. Fields may be added without changing it.
const Schema = 1

// DB is the advisory database.
type DB struct {
	Schema int `json:"schema"`
	// Updated is the day on which every source was last searched.
	Updated report.Date `json:"date"`
	// Reviewed is the day on which the engines' Advisories and Fuzzing were.
	Reviewed report.Date `json:"reviewed"`
	Caveat   string      `json:"caveat,omitempty"`
	Sources  []string    `json:"sources,omitempty"`
	Engines  []*Project  `json:"engines"`
}

// Project is one engine's upstream.
type Project struct {
	Name  string       `json:"name"`
	Class report.Class `json:"class"`
	// Repository is OWNER/NAME on GitHub.
	Repository string  `json:"repository"`
	Fuzzing    Fuzzing `json:"fuzzing"`
	// Advisories holds the reviewed advisories, and after Resolve all of them.
	Advisories []Advisory `json:"advisories,omitempty"`
	// Records holds what was imported, one for each source and flaw.
	Records []Record `json:"records,omitempty"`
	// ReleasesAsOf is the day up to which Releases is complete.
	ReleasesAsOf report.Date `json:"releases_as_of"`
	// Releases is in order of version.
	Releases []Release `json:"releases"`
}

// Release is one tag, stored as "VERSION DATE [COMMIT]".
type Release struct {
	Version version.Version
	Date    report.Date
	Commit  string
}

// MarshalText implements encoding.TextMarshaler.
func (r Release) MarshalText() ([]byte, error) {
	return bytes.TrimSpace(fmt.Appendf(nil, "%s %s %s", r.Version, r.Date, r.Commit)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Release) UnmarshalText(text []byte) error {
	name, rest, _ := bytes.Cut(text, []byte(" "))
	day, commit, _ := bytes.Cut(rest, []byte(" "))
	r.Commit = string(commit)
	return errors.Join(r.Version.UnmarshalText(name), r.Date.UnmarshalText(day))
}

//go:embed embedded.json
var embedded []byte

// Embedded returns the database built into this binary. It is shared: Clone it
// before changing it.
func Embedded() (*DB, error) { return loadEmbedded() }

var loadEmbedded = sync.OnceValues(func() (*DB, error) {
	db, err := Seed()
	if err != nil {
		return nil, err
	}
	return db.Resolve(), nil
})

// Seed returns a copy of the built-in database as it is stored, for records to
// be added to.
func Seed() (*DB, error) { return Decode(embedded) }

// Decode reads a stored database.
func Decode(data []byte) (*DB, error) {
	var db DB
	err := json.Unmarshal(data, &db)
	switch {
	case db.Schema > Schema:
		return nil, fmt.Errorf("database format %d is newer than this sandgauge, which reads %d", db.Schema, Schema)
	case err != nil:
		return nil, fmt.Errorf("not a sandgauge database: %w", err)
	case db.Schema < 1 || db.Updated.IsZero() || len(db.Engines) == 0:
		return nil, errors.New(`not a sandgauge database: it needs "schema", "date" and "engines"`)
	}
	for _, p := range db.Engines {
		if p == nil || p.Name == "" {
			return nil, errors.New("an engine has no name")
		}
		for _, a := range p.Advisories {
			if err := a.Validate(); err != nil {
				return nil, fmt.Errorf("%s: %w", p.Name, err)
			}
		}
		for _, r := range p.Records {
			if err := r.Validate(); err != nil {
				return nil, fmt.Errorf("%s: %w", p.Name, err)
			}
		}
		p.sort()
	}
	return &db, nil
}

// Encode returns the stored form, one fact a line so that it diffs well.
func (db *DB) Encode() ([]byte, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", " ")
	err := enc.Encode(db)
	return out.Bytes(), err
}

func (p *Project) sort() {
	slices.SortStableFunc(p.Releases, func(a, b Release) int { return a.Version.Compare(b.Version) })
	slices.SortStableFunc(p.Advisories, func(a, b Advisory) int {
		if days := a.Disclosed.DaysSince(b.Disclosed); days != 0 {
			return days
		}
		return strings.Compare(a.ID, b.ID)
	})
}

// Clone returns a copy that can be changed without changing db.
func (db *DB) Clone() *DB {
	out := *db
	out.Engines = make([]*Project, len(db.Engines))
	for i, p := range db.Engines {
		own := *p
		own.Advisories, own.Records, own.Releases = slices.Clone(p.Advisories), slices.Clone(p.Records), slices.Clone(p.Releases)
		out.Engines[i] = &own
	}
	return &out
}

// Date returns the day on which every source was last searched.
func (db *DB) Date() report.Date { return db.Updated }

// Names returns the engines that the database covers.
func (db *DB) Names() []string {
	names := make([]string, len(db.Engines))
	for i, p := range db.Engines {
		names[i] = p.Name
	}
	return names
}

// Project returns the engine with the given name, or nil if it is not covered.
func (db *DB) Project(name string) *Project {
	name = engine.Canonical(name)
	if i := slices.IndexFunc(db.Engines, func(p *Project) bool { return p.Name == name }); i >= 0 {
		return db.Engines[i]
	}
	return nil
}

// Release returns the row of the release table for v.
func (p *Project) Release(v version.Version) (Release, bool) {
	i, ok := p.findRelease(v)
	if !ok {
		return Release{}, false
	}
	return p.Releases[i], true
}

func (p *Project) findRelease(v version.Version) (int, bool) {
	return slices.BinarySearchFunc(p.Releases, v, func(r Release, v version.Version) int { return r.Version.Compare(v) })
}
