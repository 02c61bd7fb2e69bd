package upstream

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// consult corrects a finding about upstream's source by what the distribution
// did to it. The distribution's advisories decide, else the changelog.
func (f *finding) consult(pkg *report.Package, asOf report.Date) {
	for i := range f.Backports {
		b := &f.Backports[i]
		if !b.covers(pkg) {
			continue
		}
		if b.Fixed == "" {
			if f.Is(pkg.Fixes...) {
				break // the record is older than the package
			}
			f.result, f.backport = report.Affected, b
			f.reason = fmt.Sprintf("%s lists no fixed package.", b.Record)
			if b.WontFix {
				f.reason = fmt.Sprintf("The distribution will not fix it (%s).", b.Record)
			}
			return
		}
		order, err := version.ComparePackages(pkg.Format, pkg.Version, b.Fixed)
		if err != nil {
			continue
		}
		f.result, f.reason = report.NotAffected, fmt.Sprintf("Fixed in package %s (%s).", b.Fixed, b.Record)
		if order < 0 {
			f.result, f.reason = report.Affected, fmt.Sprintf("Older than the fixed package %s (%s).", b.Fixed, b.Record)
			if !b.Date.After(asOf) {
				f.backport = b
			}
		}
		return
	}
	switch {
	case f.Is(pkg.Fixes...):
		f.result, f.reason = report.NotAffected, "The package's changelog records the fix."
	case f.result == report.Unknown:
	case pkg.Changelog:
		f.reason += " The package's changelog records no fix."
	default:
		f.result = report.Unknown
		f.reason = "Upstream is affected, and the distribution may have backported the fix. Import its advisories with sandgauge db import."
	}
}

// enterpriseLinux lists the distributions that share Red Hat's version numbers.
var enterpriseLinux = []string{"el", "almalinux", "rocky", "rhel"}

// covers reports whether the record speaks of this package on this release of
// this distribution.
func (b *Backport) covers(pkg *report.Package) bool {
	if b.Package != "" && (b.Format != pkg.Format || pkg.Name != "" && pkg.Name != b.Package) {
		return false
	}
	id, release, _ := strings.Cut(b.Distribution, ":")
	ownID, ownRelease, _ := strings.Cut(pkg.Distribution, ":")
	if pkg.Distribution == "" {
		return b.Fixed != "" && pkg.Version == b.Fixed
	}
	// A version that was typed in says only "el9", and the rebuilds of
	// Enterprise Linux keep its version numbers.
	rebuild := ownID == "el" && slices.Contains(enterpriseLinux, id)
	return (id == ownID || rebuild) && (ownRelease == release || strings.HasPrefix(ownRelease, release+"."))
}
