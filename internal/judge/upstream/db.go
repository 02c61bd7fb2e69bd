// Package upstream holds what is known about the engines' advisories, releases
// and fuzzing, and judges a build by it: the paper's axes 1.4 to 1.6.
//
// It does no I/O. The packages below it read records, packages and
// repositories.
package upstream

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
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
	// Updated is the oldest of the engines' dates, as it was stored. Each has its own.
	Updated report.Date `json:"date"`
	// Reviewed is the day on which the engines' Advisories and Fuzzing were.
	Reviewed report.Date `json:"reviewed"`
	Caveat   string      `json:"caveat,omitempty"`
	Sources  []string    `json:"sources,omitempty"`
	Engines  []*Project  `json:"engines"`
}

// Kind says what part a project plays in a sandbox.
type Kind string

// The kinds. Each has a family of checks of its own.
const (
	OfEngine Kind = ""
	OfKernel Kind = "kernel"
	// OfStack is a program that stands around an engine.
	OfStack Kind = "stack"
)

// Project is the upstream of one engine, or of another Kind of program.
type Project struct {
	Name  string       `json:"name"`
	Kind  Kind         `json:"kind,omitempty"`
	Class report.Class `json:"class,omitempty"`
	// Repository is OWNER/NAME on GitHub, and Formerly where it used to be.
	Repository string   `json:"repository,omitempty"`
	Formerly   []string `json:"formerly,omitempty"`
	// Feeds replaces the usual Sources.
	Feeds []string `json:"feeds,omitempty"`
	// ReadUpTo is the day up to which its sources were read for the review, and
	// Fetched that on which each was last read whole since.
	ReadUpTo report.Date            `json:"read_up_to,omitzero"`
	Fetched  map[string]report.Date `json:"fetched,omitempty"`
	// SelectedSince is set if the advisories are known not to be all. Records of
	// flaws from before that day are passed over.
	SelectedSince report.Date `json:"selected_since,omitzero"`
	Fuzzing       Fuzzing     `json:"fuzzing,omitzero"`
	// Advisories holds the reviewed advisories, and after Resolve all of them.
	Advisories []Advisory `json:"advisories,omitempty"`
	// Records holds what was imported, one for each source and flaw.
	Records []Record `json:"records,omitempty"`
	// ReleasesAsOf is the day up to which Releases is complete.
	ReleasesAsOf report.Date `json:"releases_as_of,omitzero"`
	// Releases is in order of version.
	Releases []Release `json:"releases,omitempty"`

	index *index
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
		// A file from before each engine had a date was stamped with the day of its
		// review. Only an update moved the date of the releases too.
		if p.ReadUpTo.IsZero() && p.Fetched == nil {
			for _, source := range []string{FromOSV, FromGitHub, FromNVD} {
				p.Dated(source, earlier(db.Updated, p.ReleasesAsOf))
			}
		}
		p.sort()
	}
	return &db, nil
}

// Encode returns the stored form, one fact a line so that it diffs well.
func (db *DB) Encode() ([]byte, error) {
	db.Updated = db.Date()
	for _, p := range db.Engines {
		p.sort()
	}
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", " ")
	err := enc.Encode(db)
	return out.Bytes(), err
}

func (p *Project) sort() {
	p.index = nil
	slices.SortStableFunc(p.Records, func(a, b Record) int { return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name)) })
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
		own.Fetched, own.index = maps.Clone(p.Fetched), nil
		out.Engines[i] = &own
	}
	return &out
}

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
	name = engine.CanonicalProgram(name)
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

// Repositories returns where the project is on GitHub, and then where it was.
func (p *Project) Repositories() []string {
	if p.Repository == "" {
		return nil
	}
	return append([]string{p.Repository}, p.Formerly...)
}
