package upstream

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Unclassified is the class of an advisory that nobody has classed yet.
const Unclassified = "unclassified"

// Classes lists what an advisory can be classed as: gVisor's scheme, which the
// paper uses, and "other" for a flaw that is no attack from the sandbox.
var Classes = []string{report.ClassEscape, "HostLeak", "HostDoS", "PeerDoS", "InternalEsc", "other"}

// Extents lists the ways in which an Escape can be less than a full one.
var Extents = []string{"limited", "potential"}

// Advisory is one flaw of one engine, merged from all its records.
type Advisory struct {
	// ID is the CVE number where there is one.
	ID      string   `json:"id"`
	Aliases []string `json:"aliases,omitempty"`
	Summary string   `json:"summary,omitempty"`
	// Disclosed is the earliest public mention that is known.
	Disclosed report.Date `json:"disclosed,omitzero"`
	// Class is one of Classes, or empty.
	Class       string `json:"class,omitempty"`
	Extent      string `json:"extent,omitempty"`
	ClassSource string `json:"class_source,omitempty"`
	// Affected holds the versions that have the flaw, and Unsure those that
	// may. With neither, every version may.
	Affected version.Ranges `json:"affected,omitempty"`
	Unsure   version.Ranges `json:"unsure,omitempty"`
	// Fixed holds the first fixed release of each branch.
	Fixed     []version.Version `json:"fixed,omitempty"`
	Fix       Fix               `json:"fix,omitzero"`
	Backports []Backport        `json:"backports,omitempty"`
	Note      string            `json:"note,omitempty"`
	// Exploited is the day on which CISA listed it as exploited in the wild.
	Exploited report.Date `json:"exploited,omitzero"`

	// Needs and Calls lead to the flaw, and one is enough. The first names features
	// of the kernel, or holds patterns for a VMM's devices. The second names system
	// calls. With neither, nobody has said what it needs.
	Needs []string `json:"needs,omitempty"`
	Calls []string `json:"calls,omitempty"`
	// Parts are the build options, of linux.Parts, that a kernel must all have for
	// it. "A|B" is either, and "!A" one that it must lack.
	Parts []string `json:"parts,omitempty"`
	// Only names the vendor whose own changes brought it in.
	Only string `json:"only,omitempty"`

	// Unconfirmed marks an advisory known only through third parties.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	Withdrawn   bool `json:"withdrawn,omitempty"`

	// Conflicts says where its records disagree, and Own that the user wrote
	// its range. Resolve works both out.
	Conflicts []string `json:"-"`
	Own       bool     `json:"-"`
}

// Fix is the commit that fixed a flaw.
type Fix struct {
	Commit string      `json:"commit"`
	Date   report.Date `json:"date,omitzero"`
	// Shipped is the first release that holds the commit. It is given for
	// silent fixes, whose advisories may name a later one.
	Shipped version.Version `json:"shipped,omitzero"`
	// CreditsFuzzer is nil if the commit's message has not been read.
	CreditsFuzzer *bool `json:"credits_fuzzer,omitempty"`
}

// Backport is what a distribution's own advisory says about its package.
type Backport struct {
	// Distribution is ID:VERSION_ID, as in os-release.
	Distribution string `json:"distribution"`
	// Package is empty for whichever package holds the engine.
	Package string `json:"package,omitempty"`
	Format  string `json:"format,omitempty"`
	// Fixed is the first package version with the fix, empty if there is none.
	Fixed   string `json:"fixed,omitempty"`
	WontFix bool   `json:"wont_fix,omitempty"`
	// NotAffected is set if the package never had the flaw.
	NotAffected bool        `json:"not_affected,omitempty"`
	Record      string      `json:"record"`
	Date        report.Date `json:"date,omitzero"`
}

// ranged reports whether anything is known of the affected versions.
func (a *Advisory) ranged() bool { return len(a.Affected)+len(a.Unsure) > 0 }

// IDs returns the advisory's id and its aliases.
func (a *Advisory) IDs() []string { return append([]string{a.ID}, a.Aliases...) }

// Is reports whether the advisory goes by one of ids, in any case.
func (a *Advisory) Is(ids ...string) bool {
	return slices.ContainsFunc(ids, func(id string) bool {
		same := func(own string) bool { return strings.EqualFold(own, id) }
		return same(a.ID) || slices.ContainsFunc(a.Aliases, same)
	})
}

var idPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][\w.:-]+$`) })

// Validate reports the first field that could not be judged.
func (a *Advisory) Validate() error {
	for _, id := range a.IDs() {
		if len(id) > 64 || !idPattern().MatchString(id) {
			return fmt.Errorf("%.64q is not an advisory id such as CVE-2026-12345", id)
		}
	}
	switch {
	case a.Class != "" && !slices.Contains(Classes, a.Class):
		return fmt.Errorf("%s: unknown class %.64q", a.ID, a.Class)
	case a.Extent != "" && !slices.Contains(Extents, a.Extent):
		return fmt.Errorf("%s: unknown extent %.64q", a.ID, a.Extent)
	}
	return nil
}

// Known returns the advisories that were public on asOf, oldest first. One with
// no date may have been, so it is among them.
func (p *Project) Known(asOf report.Date) []*Advisory {
	var known []*Advisory
	for i := range p.Advisories {
		if a := &p.Advisories[i]; !a.Withdrawn && !a.Disclosed.After(asOf) {
			known = append(known, a)
		}
	}
	return known
}

// describe returns what a report says of the advisory, whatever the build.
func (a *Advisory) describe() *report.Advisory {
	return &report.Advisory{
		Class: cmp.Or(a.Class, Unclassified), Extent: a.Extent, ClassSource: a.ClassSource,
		Summary: a.Summary, Aliases: a.Aliases, Disclosed: a.Disclosed, Exploited: a.Exploited,
	}
}
