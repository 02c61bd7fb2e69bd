package version

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
)

// Position says where a build stands beside the version that it names.
type Position int

// The positions.
const (
	// At is the release itself.
	At Position = iota
	// After is a commit that follows the release.
	After
	// Before is a commit of the cycle that leads to the release, as
	// Firecracker's 1.7.0-dev is.
	Before
)

// Build is what a version string tells about the source of a binary. Any part
// may be missing: a bare commit has no Version.
type Build struct {
	Version  Version
	Position Position
	Commit   string
	// Day is the date of the commit.
	Day time.Time
	// Package is set when the string was a distribution's version.
	Package *Package
}

var buildPatterns = sync.OnceValue(func() (p struct{ pseudo, describe, suffix, commit *regexp.Regexp }) {
	// https://go.dev/ref/mod#pseudo-versions
	p.pseudo = regexp.MustCompile(`^(.+?)(-0\.|\.0\.|-)(\d{8})\d{6}-([0-9a-f]{12})(?:\+\w+)?$`)
	p.describe = regexp.MustCompile(`^(.+)-(\d+)-g([0-9a-f]{7,40})$`)
	p.suffix = regexp.MustCompile(`^(.+)[_+][0-9a-f]{7,40}$`)
	p.commit = regexp.MustCompile(`^[0-9a-f]{7,40}$`)
	return p
})

// ParseBuild reads anything that may identify a build: a release, a vendor's
// build of one (v1.12.1_210cbac), a Go pseudo-version, the output of git
// describe, a commit, a date, or a Debian or RPM version.
func ParseBuild(text string) (Build, error) {
	if len(text) <= maxLength {
		s := strings.TrimSuffix(trimPrefix(text), "-dirty")
		if b, ok := parseSource(s); ok {
			return b, nil
		}
		if b, ok := parsePackage(s); ok {
			return b, nil
		}
	}
	return Build{}, fmt.Errorf("%q is not a version, a commit or a date", clip(text))
}

func parseSource(s string) (Build, bool) {
	if day, err := time.Parse(time.DateOnly, s); err == nil {
		return Build{Day: day}, true
	}
	v, err := Parse(s)
	if err == nil && (len(s) < 7 || len(v.numbers) > 1 || v.Dated()) {
		return Build{Version: v}, true
	}
	p := buildPatterns()
	if p.commit.MatchString(s) {
		return Build{Commit: s}, true
	}
	if m := p.pseudo.FindStringSubmatch(s); m != nil {
		return parsePseudo(m[1], m[2], m[3], m[4])
	}
	var b Build
	if m := p.describe.FindStringSubmatch(s); m != nil {
		s, b.Commit = m[1], m[3]
		if m[2] != "0" {
			b.Position = After
		}
	} else if m := p.suffix.FindStringSubmatch(s); m != nil {
		s = m[1] // the suffix is a commit of the vendor's fork, and says nothing of upstream
	}
	if base, ok := strings.CutSuffix(s, "-dev"); ok {
		s, b.Position = base, Before
	} else if base, ok := strings.CutSuffix(s, "+dev"); ok {
		s, b.Position = base, After
	}
	b.Version, err = Parse(s)
	return b, err == nil
}

func parsePseudo(base, separator, day, commit string) (Build, bool) {
	v, badBase := Parse(base)
	when, badDay := time.Parse("20060102", day)
	b := Build{Commit: commit, Day: when}
	switch {
	case separator == ".0.":
		b.Version, b.Position = v, After
	case separator == "-0." && v.part(2) > 0: // Go has added one to the patch number
		b.Version, b.Position = join(v.part(0), v.part(1), v.part(2)-1), After
	}
	return b, cmp.Or(badBase, badDay) == nil
}

// Span returns the versions among which the build lies, going by its number
// alone. It is every version if the build has no number.
func (b Build) Span() Range {
	v := b.Version
	major, minor, patch := v.part(0), v.part(1), v.part(2)
	switch {
	case b.Position == At:
		return Only(v)
	case b.Position == Before && patch > 0:
		return Range{Low: join(major, minor, patch-1), High: v}
	case b.Position == Before && minor > 0:
		return Range{Low: join(major, minor-1, 0), High: v}
	case b.Position == Before:
		return Range{Low: join(max(major-1, 0), 0, 0), High: v}
	case patch > 0:
		return Range{Low: v, High: join(major, minor, patch+1)}
	}
	// What follows the first release of a series may be the main branch, which
	// can be any distance ahead.
	return Range{Low: v}
}
