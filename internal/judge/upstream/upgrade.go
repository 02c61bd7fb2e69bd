package upstream

import (
	"fmt"
	"slices"
	"sort"

	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// upgrade is the one release that a report names for a build: the lowest that
// leaves the fewest advisories open. It is zero if none improves on the build.
type upgrade struct {
	to   version.Version
	left int
	// build is the distribution's package that has all the fixes, if there is one.
	build string
}

func (j *judgement) bestUpgrade() (best upgrade) {
	var candidates []version.Version
	for _, r := range j.Releases {
		if !r.Version.Prerelease() && !r.Date.After(j.asOf) {
			candidates = append(candidates, r.Version)
		}
	}
	packaged := true
	var counted []*Advisory
	for _, f := range j.findings {
		if !f.absent {
			counted = append(counted, f.Advisory)
		}
		for _, r := range j.fixes(f.Advisory) {
			candidates = append(candidates, r.Version)
		}
		if f.result == report.NotAffected {
			continue
		}
		best.left++
		if packaged = packaged && f.backport != nil && f.backport.Fixed != ""; packaged {
			if order, err := version.ComparePackages(f.backport.Format, f.backport.Fixed, best.build); order > 0 || err != nil {
				best.build = f.backport.Fixed
			}
		}
	}
	if !packaged {
		best.build = ""
	}
	candidates = slices.DeleteFunc(candidates, func(v version.Version) bool { return v.Compare(j.at.span.Low) <= 0 })
	slices.SortFunc(candidates, version.Version.Compare)
	for i, open := range openAt(counted, candidates) {
		if open < best.left {
			best.to, best.left = candidates[i], open
		}
	}
	return best
}

// openAt counts the advisories that may affect each of the sorted releases. Each
// range marks only where it starts and ends, so the cost is not their product.
func openAt(advisories []*Advisory, releases []version.Version) []int {
	counts := make([]int, len(releases)+1)
	for _, a := range advisories {
		ranges := slices.Concat(a.Affected, a.Unsure)
		if !a.ranged() {
			ranges = version.Ranges{{}}
		}
		slices.SortFunc(ranges, func(a, b version.Range) int { return a.Low.Compare(b.Low) })
		counted := 0
		for _, r := range ranges {
			from, upTo := version.Range{Low: r.Low, AboveLow: r.AboveLow}, version.Range{High: r.High, BelowHigh: r.BelowHigh}
			first := max(counted, sort.Search(len(releases), func(i int) bool { return from.Covers(version.Only(releases[i])) }))
			end := sort.Search(len(releases), func(i int) bool { return !upTo.Covers(version.Only(releases[i])) })
			if first < end {
				counts[first]++
				counts[end]--
				counted = end
			}
		}
	}
	for i := range releases {
		counts[i+1] += counts[i]
	}
	return counts[:len(releases)]
}

func (j *judgement) upgradeTo(v version.Version) string {
	switch {
	case j.upgrade.build != "":
		return fmt.Sprintf("Upgrade the package to %s.", j.upgrade.build)
	case j.build.Package != nil:
		return fmt.Sprintf("Upgrade to %s, or to a distribution build with the fixes.", v)
	}
	return fmt.Sprintf("Upgrade to %s.", v)
}

// remedyFor names the build's one upgrade, unless that leaves the advisory open.
func (j *judgement) remedyFor(f finding) string {
	switch to := j.upgrade.to; {
	case j.upgrade.build != "", !to.IsZero() && !f.Affected.Has(to) && !f.Unsure.Has(to):
		return j.upgradeTo(to)
	case f.backport != nil && f.backport.Fixed != "":
		return fmt.Sprintf("Upgrade the package to %s.", f.backport.Fixed)
	case f.fix.Version.IsZero():
		return "No fixed release is known. Look in the advisory for a workaround."
	}
	return j.upgradeTo(f.fix.Version)
}

func (j *judgement) remedy(affected bool) string {
	switch u := j.upgrade; {
	case u.build != "":
	case u.to.IsZero() && affected:
		return "No fixed release is known. Look in the advisories for a workaround."
	case u.to.IsZero():
		return ""
	case u.left > 0:
		return fmt.Sprintf("%s That leaves %d with no known fix.", j.upgradeTo(u.to), u.left)
	}
	return j.upgradeTo(j.upgrade.to)
}
