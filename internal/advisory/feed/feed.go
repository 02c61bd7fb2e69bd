// Package feed reads advisories in the formats that others publish (OSV, CVE 5,
// NVD 2.0, GitHub's advisories, CISA's KEV, Red Hat's CVEs) and in the user's own,
// and adds those about a covered program to the database.
package feed

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// Importer adds records to a stored database, and counts what it met.
type Importer struct {
	DB *upstream.DB
	// Today bounds the dates that a database or the user may give.
	Today report.Date
	// Skip is told of each record that could not be read.
	Skip func(where string, err error)
	// Read counts well-formed records, Relevant those of them that are about a
	// covered engine, and Changed those that the database did not hold yet.
	Read, Relevant, Changed, Skipped int

	// passedOver is set once a record was about nothing known, and again if a flaw
	// of the kernel has since become one to follow.
	passedOver, again bool
}

func (im *Importer) skip(where string, err error) {
	im.Skipped++
	if im.Skip != nil {
		im.Skip(where, err)
	}
}

// found holds the records that one document yields for each engine.
type found map[*upstream.Project][]upstream.Record

// Document imports one JSON value: a record in any format that this package
// reads, a page of them as the APIs return it, or a sandgauge database.
func (im *Importer) Document(where string, data []byte) {
	var shape struct {
		ID               json.RawMessage   `json:"id"`
		DataType         string            `json:"dataType"`
		CVEMetadata      *struct{}         `json:"cveMetadata"`
		SourceIdentifier string            `json:"sourceIdentifier"`
		GHSA             string            `json:"ghsa_id"`
		CVE              json.RawMessage   `json:"cve"`
		Vulns            []json.RawMessage `json:"vulns"`
		Vulnerabilities  []json.RawMessage `json:"vulnerabilities"`
		Engines          []struct{}        `json:"engines"`
		Engine           json.RawMessage   `json:"engine"`
		Class            json.RawMessage   `json:"class"`
		KEV              string            `json:"cveID"`
		RedHatFixed      []struct{}        `json:"affected_release"`
		RedHatUnfixed    []struct{}        `json:"package_state"`
	}
	err := json.Unmarshal(data, &shape)
	var records found
	switch {
	case err != nil:
	case shape.Engines != nil:
		err = im.database(data)
	case shape.Engine != nil || shape.Class != nil:
		// As an OSV record it would be about nothing, and pass without a word.
		err = errors.New("this looks like an advisory of your own; name its file .yaml")
	case shape.CVEMetadata != nil || shape.DataType != "":
		records, err = fromCVE(im.DB, data)
	case shape.KEV != "":
		records, err = fromKEV(im.DB, data)
	case shape.RedHatFixed != nil || shape.RedHatUnfixed != nil:
		records, err = fromRedHat(im.DB, data)
	case shape.GHSA != "":
		records, err = fromGitHub(im.DB, nil, data)
	case shape.SourceIdentifier != "":
		records, err = fromNVD(im.DB, data)
	case shape.ID != nil:
		records, err = fromOSV(im.DB, data)
	case shape.CVE != nil:
		records, err = fromNVD(im.DB, shape.CVE)
	case shape.Vulns != nil || shape.Vulnerabilities != nil:
		for i, item := range slices.Concat(shape.Vulns, shape.Vulnerabilities) {
			im.Document(fmt.Sprintf("%s, record %d", where, i+1), item)
		}
		return
	default:
		err = errors.New("not an OSV, CVE 5, NVD or GitHub record: it has no id")
	}
	im.put(where, records, err)
	im.passedOver = im.passedOver || len(records) == 0 && shape.KEV == ""
}

// RepositoryAdvisory imports one of the GitHub advisories of p's repository.
func (im *Importer) RepositoryAdvisory(where string, p *upstream.Project, data []byte) {
	records, err := fromGitHub(im.DB, p, data)
	im.put(where, records, err)
}

func (im *Importer) put(where string, records found, err error) {
	for _, list := range records {
		for _, r := range list {
			err = errors.Join(err, r.Validate())
		}
	}
	if err != nil {
		im.skip(where, plainError(err))
		return
	}
	im.Read++
	changed := false
	for p, list := range records {
		r, known := list[0], p.Knows(list[0].ID)
		if !known && r.Kind != upstream.FromUser && !r.Disclosed.IsZero() && p.SelectedSince.After(r.Disclosed) {
			delete(records, p)
			continue
		}
		im.again = im.again || im.passedOver && !known && p.Kind == upstream.OfKernel && r.Kind != upstream.FromCVE
		changed = p.Put(list...) || changed
	}
	if len(records) > 0 {
		im.Relevant++
	}
	if changed {
		im.Changed++
	}
}

func (im *Importer) database(data []byte) error {
	other, err := upstream.Decode(data)
	if err != nil {
		return err
	}
	// One day's grace, for a machine whose clock or time zone is behind.
	if day := other.Latest(); day.DaysSince(im.Today) > 1 && day.After(im.DB.Latest()) {
		return fmt.Errorf("the database is dated %s, in the future", day)
	}
	im.DB.Absorb(other)
	im.Relevant++
	im.Changed++
	return nil
}

// plainError words a decoder's complaint without Go's type names.
func plainError(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return fmt.Errorf("a JSON %s is not a record", wrong.Value)
		}
		return fmt.Errorf("%q cannot be a JSON %s", strings.ToLower(wrong.Field), wrong.Value)
	}
	return err
}

// stamp is a time as records write it: with or without a zone, or a bare date.
// The Go database's 0001-01-01 is the zero time, as it should be.
type stamp struct{ time.Time }

func (s *stamp) UnmarshalJSON(data []byte) error {
	text := strings.Trim(string(data), `"`)
	if text == "" || text == "null" {
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			if t = t.UTC(); t.Year() > 1970 && t.Year() < 9999 {
				s.Time = t
			}
			return nil
		}
	}
	return fmt.Errorf("%.40q is not a date", text)
}

// earliest returns the first day among the stamps that are set.
func earliest(stamps ...stamp) report.Date {
	var first report.Date
	for _, s := range stamps {
		if day := report.DateOf(s.Time); !s.IsZero() && (first.IsZero() || first.After(day)) {
			first = day
		}
	}
	return first
}

// summary makes one short plain line of a stranger's text.
func summary(text string) string {
	const longest = 160
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	if len(runes) > longest {
		return string(runes[:longest-3]) + "..."
	}
	return string(runes)
}

var cvePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`CVE-\d{4}-\d{4,}$`) })

// named returns the engine that a product name, module path or repository
// address stands for, or nil. The kernel's records are read in a way of their own.
func named(db *upstream.DB, name string) *upstream.Project {
	if p := db.Project(name); p != nil && p.Kind != upstream.OfKernel {
		return p
	} else if !strings.Contains(name, "/") {
		return nil
	}
	path := strings.ToLower(strings.TrimSpace(name))
	if _, rest, ok := strings.Cut(path, "://"); ok {
		path = rest
	}
	path = strings.TrimSuffix(path, ".git") + "/"
	for _, p := range db.Engines {
		under := func(prefix string) bool { return strings.HasPrefix(path, strings.ToLower(prefix)+"/") }
		if slices.ContainsFunc(engine.ProgramNamed(p.Name).Modules, under) ||
			slices.ContainsFunc(p.Repositories(), func(repository string) bool { return under("github.com/" + repository) }) {
			return p
		}
	}
	return nil
}

// knowing returns a copy of r for each engine that already has its id. That is
// how a withdrawal, which often names no product, finds its engine.
func knowing(db *upstream.DB, r upstream.Record) found {
	records := found{}
	for _, p := range db.Engines {
		if p.Knows(r.ID) {
			records[p] = []upstream.Record{r}
		}
	}
	return records
}
