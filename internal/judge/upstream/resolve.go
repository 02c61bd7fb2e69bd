package upstream

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine/linux"
	"github.com/sandgauge/sandgauge/internal/engine/version"
)

// Resolve returns the database to judge with: a copy in which the records are
// merged, by alias, into the advisories.
func (db *DB) Resolve() *DB {
	out := db.Clone()
	for _, p := range out.Engines {
		if len(p.Records) > 0 {
			p.sort()
			flaws := p.flaws()
			p.Advisories = make([]Advisory, len(flaws))
			for i, f := range flaws {
				p.Advisories[i] = p.merge(f)
			}
			p.sort()
		}
		p.indexed() // now, since many may read it at once
	}
	return out
}

// flaw gathers all that is said under one set of aliases.
type flaw struct {
	ids      []string
	reviewed *Advisory
	records  []*Record
	// joined is set once it has become part of another.
	joined bool
}

// flawSet holds flaws in the order in which they were last added to, and by id.
type flawSet struct {
	all  []*flaw
	byID map[string][]*flaw
}

func (s *flawSet) add(f *flaw) {
	s.all = append(s.all, f)
	for _, id := range f.ids {
		key := strings.ToUpper(id)
		s.byID[key] = append(slices.DeleteFunc(s.byID[key], func(other *flaw) bool { return other.joined || other == f }), f)
	}
}

// sharing returns the flaws that go by one of the ids.
func (s *flawSet) sharing(ids []string) (found []*flaw) {
	for _, id := range ids {
		found = append(found, s.byID[strings.ToUpper(id)]...)
	}
	return found
}

func (p *Project) flaws() []*flaw {
	flaws := &flawSet{byID: map[string][]*flaw{}}
	for i, a := range p.Advisories {
		flaws.add(&flaw{ids: a.IDs(), reviewed: &p.Advisories[i]})
	}
	var late []*Record
	for i := range p.Records {
		r := &p.Records[i]
		if r.Kind == FromDistribution || r.Withdrawn && r.Kind != FromUser {
			late = append(late, r)
			continue
		}
		for _, ids := range byCVE(r) {
			flaws.join(&flaw{ids: ids, records: []*Record{r}})
		}
	}
	// A withdrawn record's aliases may be the very mistake. A distribution's
	// record also lists flaws of the libraries in its package, so it never opens
	// an advisory.
	for _, r := range late {
		if known := flaws.sharing(r.IDs()); len(known) > 0 {
			known[0].records = append(known[0].records, r)
		} else if r.Kind != FromDistribution {
			flaws.add(&flaw{ids: []string{r.ID}, records: []*Record{r}})
		}
	}
	return slices.DeleteFunc(flaws.all, func(f *flaw) bool { return f.joined })
}

// byCVE returns the record's ids. One that names several CVEs speaks of each,
// and does not make them one flaw.
func byCVE(r *Record) [][]string {
	var each [][]string
	for _, id := range r.IDs() {
		if isCVE(id) {
			each = append(each, []string{id})
		}
	}
	if len(each) > 1 {
		return each
	}
	return [][]string{r.IDs()}
}

func isCVE(id string) bool { return strings.HasPrefix(id, "CVE-") }

func (f *flaw) cve() string {
	if i := slices.IndexFunc(f.ids, isCVE); i >= 0 {
		return f.ids[i]
	}
	return ""
}

// join adds f, made one with those that share an id with it.
func (s *flawSet) join(f *flaw) {
	for _, other := range s.sharing(f.ids) {
		if other.joined || f.reviewed != nil && other.reviewed != nil || f.cve() != "" && other.cve() != "" && f.cve() != other.cve() {
			continue
		}
		f.ids, f.records = slices.Concat(other.ids, f.ids), slices.Concat(other.records, f.records)
		f.reviewed, other.joined = cmp.Or(other.reviewed, f.reviewed), true
	}
	s.add(f)
}

func (p *Project) merge(f *flaw) Advisory {
	var a Advisory
	if f.reviewed != nil {
		if a = *f.reviewed; len(f.records) == 0 {
			return a
		}
	}
	a.ID = cmp.Or(f.cve(), f.ids[0])
	a.Aliases = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(f.ids))), func(id string) bool { return id == a.ID })
	a.Backports = backports(f.records)

	var live []*Record
	var own, rejected *Record
	for _, r := range f.records {
		switch {
		case r.Kind == FromUser:
			own = r
		case r.Withdrawn && (r.Kind == FromCVE || r.Kind == FromNVD):
			rejected = r
		case r.Kind != FromDistribution && !r.Withdrawn:
			live = append(live, r)
		}
	}
	if p.Kind == OfKernel {
		a.takeKernel(live)
	} else {
		a.take(combine(live), f.reviewed != nil && !a.Unconfirmed)
	}
	if f.reviewed == nil {
		a.Withdrawn = rejected != nil || len(live) == 0 && own == nil
	} else if rejected != nil && !a.Withdrawn {
		a.Conflicts = append(a.Conflicts, fmt.Sprintf("%s is rejected", rejected))
	}
	if own != nil {
		if own.ranged() && f.reviewed != nil {
			a.Conflicts = append(a.Conflicts, p.conflict("the reviewed advisory", f.reviewed, &own.Advisory)...)
		}
		a.obey(own)
	}
	for _, r := range live {
		if r.Note != "" {
			a.Conflicts = append(a.Conflicts, fmt.Sprintf("%s %s", r, r.Note))
		}
		if !a.Withdrawn {
			a.Conflicts = append(a.Conflicts, p.conflict(r.String(), &r.Advisory, &a)...)
		}
	}
	return a
}

// combine takes a version as affected if any record says so and none names it
// as a fix.
func combine(records []*Record) Advisory {
	var all Advisory
	definite := false
	for _, r := range records {
		all.Summary, all.Fix = cmp.Or(all.Summary, r.Summary), laterFix(all.Fix, r.Fix)
		if !r.Disclosed.IsZero() && (all.Disclosed.IsZero() || all.Disclosed.After(r.Disclosed)) {
			all.Disclosed = r.Disclosed
		}
		all.Affected, all.Fixed = slices.Concat(all.Affected, r.Affected), slices.Concat(all.Fixed, r.Fixed)
		all.Unsure = slices.Concat(all.Unsure, r.Unsure)
		definite = definite || len(r.Affected) > 0 && len(r.Unsure) == 0
	}
	slices.SortFunc(all.Fixed, version.Version.Compare)
	all.Fixed = slices.CompactFunc(all.Fixed, version.Version.Equal)
	all.Affected = all.Affected.Without(all.Fixed)
	if definite {
		all.Unsure = nil
	}
	return all
}

func laterFix(a, b Fix) Fix {
	if a.Commit == "" || b.Date.After(a.Date) {
		return b
	}
	return a
}

// take fills in what the records say. A reviewed range stands, except that one
// with no end is closed by a fix that came out since.
func (a *Advisory) take(records Advisory, reviewed bool) {
	a.Summary = cmp.Or(a.Summary, records.Summary)
	if a.Fix.Commit == "" {
		a.Fix = records.Fix
	}
	if !records.Disclosed.IsZero() && (a.Disclosed.IsZero() || !reviewed && a.Disclosed.After(records.Disclosed)) {
		a.Disclosed = records.Disclosed
	}
	endless := func(r version.Range) bool { return r.High.IsZero() }
	switch {
	case !reviewed && records.ranged():
		a.Affected, a.Unsure, a.Fixed, a.Unconfirmed = records.Affected, records.Unsure, records.Fixed, false
	case len(a.Fixed) == 0 && len(records.Fixed) > 0 && slices.ContainsFunc(slices.Concat(a.Affected, a.Unsure), endless):
		a.Fixed = records.Fixed
		a.Affected, a.Unsure = slices.Concat(a.Affected, records.Affected).Without(a.Fixed), a.Unsure.Without(a.Fixed)
	}
}

// takeKernel adds what the records say of a flaw of the kernel. Those gain branches
// for months, as the flaw and its fix are backported, so all of them count.
func (a *Advisory) takeKernel(records []*Record) {
	for _, r := range records {
		a.Summary, a.Exploited, a.Disclosed = cmp.Or(a.Summary, r.Summary), earlier(a.Exploited, r.Exploited), earlier(a.Disclosed, r.Disclosed)
		switch {
		case len(r.Affected) > 0 && len(a.Affected) > 0:
			a.Fixed = linux.LastFixes(slices.Concat(a.Fixed, r.Fixed))
			a.Affected, a.Unsure = slices.Concat(a.Affected, r.Affected).Without(a.Fixed), r.Unsure
		case len(r.Affected) > 0, !a.ranged() && r.ranged():
			a.Affected, a.Unsure, a.Fixed = r.Affected, r.Unsure, r.Fixed
		}
	}
}

// obey applies the user's own word, which wins over every other.
func (a *Advisory) obey(own *Record) {
	a.Summary, a.Withdrawn = cmp.Or(own.Summary, a.Summary), own.Withdrawn
	if own.Class != "" {
		a.Class, a.Extent, a.ClassSource = own.Class, own.Extent, FromUser
	}
	if !own.Disclosed.IsZero() && (a.Disclosed.IsZero() || a.Disclosed.After(own.Disclosed)) {
		a.Disclosed = own.Disclosed
	}
	if own.ranged() {
		a.Affected, a.Unsure, a.Fixed, a.Unconfirmed, a.Own = own.Affected, own.Unsure, own.Fixed, false, true
	}
	if len(own.Needs)+len(own.Calls) > 0 {
		a.Needs, a.Calls = own.Needs, own.Calls
	}
}

// conflict names the first release on which a source differs from the range
// that stands.
func (p *Project) conflict(source string, theirs, stands *Advisory) []string {
	if len(theirs.Affected) == 0 || p.Kind == OfKernel { // its records only add to each other
		return nil
	}
	versions := slices.Concat(theirs.Fixed, stands.Fixed)
	for _, r := range p.Releases {
		versions = append(versions, r.Version)
	}
	for _, v := range versions {
		if flagged := theirs.Affected.Has(v); flagged != stands.Affected.Has(v) && !theirs.Unsure.Has(v) && !stands.Unsure.Has(v) {
			verb := map[bool]string{true: "takes in", false: "leaves out"}[flagged]
			return []string{fmt.Sprintf("%s gives %q, which %s %s; %q stands", source, theirs.Affected, verb, v, stands.Affected)}
		}
	}
	return nil
}

// backports returns the distributions' word in the order in which it decides:
// the latest fix first, then a refusal, then no fix yet.
func backports(records []*Record) []Backport {
	var all []Backport
	for _, r := range records {
		if !r.Withdrawn {
			all = append(all, r.Backports...)
		}
	}
	rank := func(b Backport) int {
		if b.Fixed != "" {
			return 0
		}
		return map[bool]int{true: 1, false: 2}[b.WontFix]
	}
	slices.SortStableFunc(all, func(a, b Backport) int {
		if c := cmp.Or(rank(a)-rank(b), strings.Compare(a.Format, b.Format)); c != 0 || a.Fixed == "" {
			return c
		}
		later, _ := version.ComparePackages(a.Format, b.Fixed, a.Fixed)
		return later
	})
	return all
}
