package upstream

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// tagDelay is the most days by which a tag is taken to trail its commit.
const tagDelay = 14

// place is where a build stands among a project's releases.
type place struct {
	// span is one version for a release, and wider for a commit between two.
	span   version.Range
	commit string
	day    report.Date
}

// Place returns the releases between which a build lies, or why it cannot be
// compared with them.
func (p *Project) Place(text string) (version.Range, error) {
	at, err := p.place(text)
	return at.span, err
}

func (p *Project) place(text string) (place, error) {
	b, err := version.ParseBuild(text)
	if err != nil {
		return place{}, err
	}
	at := place{span: b.Span(), commit: b.Commit}
	if !b.Day.IsZero() {
		at.day = report.DateOf(b.Day)
	}
	for _, r := range p.Releases {
		if sameCommit(r.Commit, b.Commit) {
			return place{span: version.Only(r.Version)}, nil
		}
	}
	for i := 0; b.Commit != "" && i < len(p.Advisories); i++ {
		if fix := p.Advisories[i].Fix; sameCommit(fix.Commit, b.Commit) {
			at.day = fix.Date
		}
	}
	switch {
	case b.Version.IsZero() && at.day.IsZero():
		return place{}, fmt.Errorf("commit %s is no known release or fix of %s", b.Commit, p.Name)
	case b.Version.IsZero():
		at.span = p.around(at.day)
	case !p.Numbers(b.Version):
		return place{}, fmt.Errorf("%s is not how %s numbers its releases", b.Version, p.Name)
	case b.Position == version.After && p.rolling():
		at.span.High = p.next(b.Version, report.Date{})
	case b.Position == version.After && at.span.High.IsZero() && !at.day.IsZero():
		at.span.High = p.around(at.day).High
		if at.span.High.Compare(b.Version) < 0 {
			at.span.High = version.Version{}
		}
	}
	return at, nil
}

// Unlisted returns a caution if text names a release that neither the table nor
// an advisory knows: a typing error, a fork's number, or one newer than the
// database.
func (p *Project) Unlisted(text string) string {
	span, err := p.Place(text)
	if _, listed := p.Release(span.Low); err != nil || listed || !p.SelectedSince.IsZero() || !span.Low.Equal(span.High) {
		return ""
	}
	for _, a := range p.Advisories {
		if slices.ContainsFunc(a.Fixed, span.Low.Equal) {
			return ""
		}
	}
	return fmt.Sprintf("%s is not among the releases of %s up to %s. It was judged by its number alone.", span.Low, p.Name, p.ReleasesAsOf)
}

// Numbers reports whether v follows the project's way of numbering releases.
func (p *Project) Numbers(v version.Version) bool { return v.Dated() == p.rolling() }

// rolling reports whether releases are dated snapshots of one branch.
func (p *Project) rolling() bool {
	return len(p.Releases) > 0 && p.Releases[len(p.Releases)-1].Version.Dated()
}

// around returns the releases that enclose a main-branch commit of that day.
func (p *Project) around(day report.Date) version.Range {
	var span version.Range
	for _, r := range p.Releases {
		if day.After(r.Date) {
			span.Low = r.Version
		}
	}
	span.High = p.next(span.Low, shift(day, tagDelay))
	if p.rolling() { // the calendar also bounds it where the table has no rows
		if low := dated(shift(day, -tagDelay)); low.Compare(span.Low) > 0 {
			span.Low = low
		}
		span.High = dated(shift(day, tagDelay))
	}
	return span
}

// next returns the lowest release above v that was tagged after day.
func (p *Project) next(v version.Version, day report.Date) version.Version {
	for _, r := range p.Releases {
		if r.Version.Compare(v) > 0 && r.Date.After(day) {
			return r.Version
		}
	}
	return version.Version{}
}

func dated(day report.Date) version.Version {
	v, _ := version.Parse(day.Time().Format("20060102") + ".0")
	return v
}

func shift(day report.Date, days int) report.Date {
	return report.DateOf(day.Time().AddDate(0, 0, days))
}

func sameCommit(a, b string) bool {
	return a != "" && b != "" && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a))
}

// affects judges upstream's source at one place, backports aside.
func (p *Project) affects(a *Advisory, at place) (report.Result, string) {
	switch {
	case sameCommit(a.Fix.Commit, at.commit):
		return report.NotAffected, "This commit is the fix."
	case !a.ranged():
		return report.Unknown, "No record gives the affected versions."
	case !a.Affected.Overlaps(at.span) && !a.Unsure.Overlaps(at.span):
		return report.NotAffected, fmt.Sprintf("Outside the affected range (%s).", a.Affected)
	case a.Unconfirmed:
		return report.Unknown, "Only third parties describe it; sandgauge db update can confirm it."
	case a.Affected.Covers(at.span):
		return report.Affected, fmt.Sprintf("In the affected range (%s).", a.Affected)
	case !a.Affected.Overlaps(at.span):
		return report.Unknown, "No record says whether this version has the fix."
	}
	if !at.day.IsZero() && !a.Fix.Date.IsZero() {
		if a.Fix.Date.After(at.day) && a.Affected.Has(at.span.Low) {
			return report.Affected, fmt.Sprintf("This commit is older than the fix of %s.", a.Fix.Date)
		}
		if p.rolling() && at.day.After(a.Fix.Date) {
			return report.NotAffected, fmt.Sprintf("This commit is newer than the fix of %s.", a.Fix.Date)
		}
	}
	return report.Unknown, fmt.Sprintf("This build lies between releases, at an edge of the affected range (%s).", a.Affected)
}
