package feed

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// osvRecord follows https://ossf.github.io/osv-schema/.
type osvRecord struct {
	ID                             string
	Aliases, Related, Upstream     []string
	Summary, Details               string
	Published, Modified, Withdrawn stamp
	Affected                       []osvAffected
	Specific                       struct {
		NVDPublished stamp `json:"nvd_published_at"`
	} `json:"database_specific"`
}

type osvAffected struct {
	Package  struct{ Ecosystem, Name string }
	Ranges   []osvRange
	Versions []string
	// Specific is free-form, so it is decoded only for a distribution.
	Specific json.RawMessage `json:"ecosystem_specific"`
}

type osvRange struct {
	Type, Repo string
	Events     []osvEvent
}

type osvEvent struct {
	Introduced, Fixed, Limit string
	LastAffected             string `json:"last_affected"`
}

func fromOSV(db *upstream.DB, data []byte) (found, error) {
	var in osvRecord
	if err := json.Unmarshal(data, &in); err != nil {
		return nil, err
	}
	if in.ID == "" {
		return nil, errors.New("the record has no id")
	}
	base := upstream.Record{Kind: upstream.FromOSV, Name: in.ID, Modified: in.Modified.Time, Advisory: upstream.Advisory{
		ID: in.ID, Summary: summary(cmp.Or(in.Summary, in.Details)),
		Disclosed: earliest(in.Published, in.Specific.NVDPublished), Withdrawn: !in.Withdrawn.IsZero(),
	}}
	base.Aliases = append(base.Aliases, in.Aliases...)

	c := collect(base)
	backports := map[*upstream.Project][]upstream.Backport{}
	var kernels []upstream.Backport
	for _, affected := range in.Affected {
		if b, ok := kernelBackport(&in, affected); ok {
			kernels = append(kernels, b)
			continue
		}
		p := named(db, affected.Package.Name)
		if id, format := distribution(affected.Package.Ecosystem); id != "" {
			if p != nil {
				backports[p] = append(backports[p], affected.backports(&in, id, format)...)
			}
			continue
		}
		// A namesake on npm or PyPI is not the engine. A module path has none.
		ecosystem := strings.ToLower(strings.TrimSpace(affected.Package.Ecosystem))
		if !slices.Contains([]string{"", "go", "git", "crates.io", "oss-fuzz"}, ecosystem) && !strings.Contains(affected.Package.Name, "/") {
			continue
		}
		for _, r := range affected.Ranges {
			p = cmp.Or(p, named(db, r.Repo))
		}
		if p != nil {
			c.of(p).osv(affected)
		}
	}
	records := c.found()
	for p, list := range backports {
		if r, ok := records[p]; ok {
			r[0].Backports = list
		} else if each := in.perCVE(list); each != nil {
			records[p] = each
		}
	}
	if kernels != nil {
		followed := slices.DeleteFunc(in.perCVE(slices.Compact(kernels)), func(r upstream.Record) bool { return !db.Kernel().Knows(r.ID) })
		if len(followed) > 0 {
			records[db.Kernel()] = followed
		}
	}
	if len(records) == 0 && base.Withdrawn {
		return knowing(db, base), nil
	}
	return records, nil
}

func (r *ranges) osv(affected osvAffected) {
	// Where there are version numbers, commits add nothing but doubt.
	numbered := slices.ContainsFunc(affected.Ranges, func(r osvRange) bool { return r.Type != "GIT" })
	for _, span := range affected.Ranges {
		if span.Type != "GIT" || !numbered {
			r.events(span.Events)
		}
	}
	for _, text := range affected.Versions {
		if v, ok := r.release(text); ok && !r.record.Affected.Has(v) {
			r.only(text)
		}
	}
}

func (r *ranges) events(events []osvEvent) {
	// The schema lets events come in any order.
	position := func(e osvEvent) (version.Version, bool) {
		text := cmp.Or(e.Introduced, e.Fixed, e.LastAffected, e.Limit)
		span, err := r.project.Place(text)
		return span.Low, err == nil || open(text)
	}
	if !slices.ContainsFunc(events, func(e osvEvent) bool { _, ok := position(e); return !ok }) {
		slices.SortStableFunc(events, func(a, b osvEvent) int {
			va, _ := position(a)
			vb, _ := position(b)
			return va.Compare(vb)
		})
	}
	low, running := "", false
	for _, e := range events {
		switch {
		case e.Introduced != "" && !running:
			low, running = e.Introduced, true
		case e.Fixed != "" || e.LastAffected != "":
			r.between(low, cmp.Or(e.Fixed, e.LastAffected), e.Fixed == "")
			running = false
		}
	}
	if running {
		r.between(low, "", false)
	}
}

var releasePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`:(\d+(?:\.\d+)?)(?::|$)`) })

// Distribution reports whether an OSV ecosystem is one release of a
// distribution whose records can be matched to a package.
func Distribution(ecosystem string) bool {
	id, _ := distribution(ecosystem)
	cpe, redHat := strings.CutPrefix(ecosystem, "Red Hat:")
	return id != "" || redHat && redHatRelease(cpe) != "" // an extended stream has kernels of its own
}

// distribution turns an ecosystem such as "Ubuntu:Pro:18.04:LTS" into the
// ID:VERSION_ID of os-release and a package format.
func distribution(ecosystem string) (id, format string) {
	name, _, _ := strings.Cut(ecosystem, ":")
	known, ok := map[string][2]string{
		"Debian": {"debian", version.Deb}, "Ubuntu": {"ubuntu", version.Deb},
		"AlmaLinux": {"almalinux", version.RPM}, "Rocky Linux": {"rocky", version.RPM}, "Red Hat": {"rhel", version.RPM},
	}[name]
	release := releasePattern().FindStringSubmatch(ecosystem)
	// Red Hat's other products and its extended-support streams number their
	// packages apart from the main one.
	if !ok || release == nil || name == "Red Hat" && !strings.HasPrefix(ecosystem, "Red Hat:enterprise_linux:") {
		return "", ""
	}
	return known[0] + ":" + release[1], known[1]
}

func (a osvAffected) backports(in *osvRecord, id, format string) []upstream.Backport {
	var specific struct {
		Binaries []struct {
			Name string `json:"binary_name"`
		}
	}
	_ = json.Unmarshal(a.Specific, &specific) // any other shape says nothing that is needed
	name := a.Package.Name
	if e := engine.ProgramNamed(engine.CanonicalProgram(name)); e.Sources != nil {
		name = e.Packages[0]
	}
	// Ubuntu has a source package "runc" that builds only the Go library.
	ships := len(specific.Binaries) == 0
	for _, binary := range specific.Binaries {
		ships = ships || binary.Name == name || binary.Name == ""
	}
	if !ships {
		return nil
	}
	return []upstream.Backport{a.backport(in, id, format, name)}
}

func (a osvAffected) backport(in *osvRecord, id, format, name string) upstream.Backport {
	b := upstream.Backport{Distribution: id, Format: format, Package: name, Record: in.ID, Date: earliest(in.Published)}
	for _, r := range a.Ranges {
		for _, e := range r.Events {
			b.Fixed = cmp.Or(summary(e.Fixed), b.Fixed)
		}
	}
	if b.Fixed == "" {
		var specific struct{ Urgency string }
		_ = json.Unmarshal(a.Specific, &specific)
		b.WontFix = specific.Urgency == "end-of-life"
	}
	return b
}

// perCVE returns a record for each CVE that a distribution's advisory is about.
// AlmaLinux lists them as "related", and Ubuntu as "upstream" with a prefix.
func (in *osvRecord) perCVE(backports []upstream.Backport) []upstream.Record {
	cves := func(ids []string) (out []string) {
		for _, id := range ids {
			if cve := cvePattern().FindString(id); cve != "" {
				out = append(out, cve)
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(out)))
	}
	// Where a record says what it is about, "related" is only that.
	ids := cves(slices.Concat([]string{in.ID}, in.Aliases, in.Upstream))
	if len(ids) == 0 {
		ids = cves(in.Related)
	}
	var records []upstream.Record
	for _, id := range ids {
		records = append(records, upstream.Record{
			Kind: upstream.FromDistribution, Name: in.ID, Modified: in.Modified.Time,
			Advisory: upstream.Advisory{ID: id, Backports: backports, Withdrawn: !in.Withdrawn.IsZero()},
		})
	}
	return records
}
