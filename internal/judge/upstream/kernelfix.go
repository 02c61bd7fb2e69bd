package upstream

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine/linux"
	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// This file tells whether a kernel lacks the fix for a flaw, whoever can reach it.

// kernelFix is what one advisory means for a build of the kernel.
type kernelFix struct {
	result report.Result
	reason string
	// in is the first build with the fix that the host could update to.
	in string
}

// kernelBuild is a kernel, made ready to be held against many advisories.
type kernelBuild struct {
	*report.Linux
	// upstream is zero if the build cannot be placed.
	upstream version.Version
	patched  map[string]bool
}

func newKernelBuild(l *report.Linux) kernelBuild {
	k := kernelBuild{Linux: l, patched: map[string]bool{}}
	k.upstream, _ = version.Parse(l.Upstream)
	if l.Package != nil {
		for _, id := range l.Package.Fixes {
			k.patched[id] = true
		}
	}
	return k
}

// HowToPlace says how to supply what a kernel's number does not tell, or is "" if
// the number is enough.
func HowToPlace(l *report.Linux) string {
	switch {
	case l.Upstream == "":
		return "The release is not numbered as Linux is. Ask about the one that it is built on: sandgauge engine linux@X.Y.Z."
	case !l.Floor:
		return ""
	case l.Vendor == linux.Debian:
		return "This release does not say which fixes it has. Give the version that uname -v prints, as in linux@6.1.195-1."
	case l.Vendor == linux.Ubuntu:
		return "Only Ubuntu's advisories tell. Add them with sandgauge db update --distribution, or db import."
	case l.Vendor == linux.EL:
		return "Only the vendor's advisories tell. Add Red Hat's, AlmaLinux's or Rocky's with sandgauge db update --distribution, or db import."
	}
	return "Only the vendor's advisories tell. Write its first fixed build, as uname -r prints it, under \"fixed\" in an advisory of your own."
}

func (k kernelBuild) fix(a *Advisory) kernelFix {
	switch {
	case a.Only != "" && a.Only != k.Vendor && k.Vendor != linux.Other && !k.upstream.IsZero():
		return kernelFix{result: report.NotAffected, reason: "Only " + a.Only + "'s kernels have the flaw."}
	case slices.ContainsFunc(a.IDs(), func(id string) bool { return k.patched[id] }):
		return kernelFix{result: report.NotAffected, reason: "The package's changelog records the fix."}
	case k.upstream.IsZero():
		return kernelFix{result: report.Unknown, reason: HowToPlace(k.Linux)}
	}
	vendor, spoke := k.vendorsWord(a)
	if spoke && (k.Floor || vendor.result == report.NotAffected) {
		return vendor
	}
	if k.Floor {
		return k.aboveFloor(a)
	}
	return k.byVersion(a)
}

// fixOnBranch returns the fix that an update along v's branch would bring, or else
// the next one there is.
func fixOnBranch(a *Advisory, v version.Version) (fix version.Version) {
	for _, f := range a.Fixed {
		if f.Compare(v) > 0 && (fix.IsZero() || f.Compare(fix) < 0) {
			fix = f
		}
	}
	return fix
}

func (k kernelBuild) byVersion(a *Advisory) kernelFix {
	v, fix := k.upstream, fixOnBranch(a, k.upstream)
	flawed := a.Affected.Has(v)
	switch {
	case !a.ranged():
		return kernelFix{result: report.Unknown, reason: "No record gives the affected versions. Import the kernel's own record of it with sandgauge db update."}
	case v.Prerelease() && undecidedCandidate(a, v):
		return kernelFix{report.Unknown, fmt.Sprintf("The record does not say in which release candidate of %s it changed.", linux.Branch(k.Upstream)), fix.String()}
	case !flawed && a.Unsure.Has(v):
		return kernelFix{report.Unknown, fmt.Sprintf("No record says whether %s has the fix.", v), fix.String()}
	case !flawed:
		return kernelFix{result: report.NotAffected, reason: fmt.Sprintf("Linux %s does not have the flaw.", v)}
	}
	reason := fmt.Sprintf("Linux %s lacks the fix, which came in %s.", v, fix)
	if fix.IsZero() || !linux.SameBranch(fix, v) {
		reason = fmt.Sprintf("Linux %s has the flaw, and no fix is known on its branch.", v)
	}
	if k.Vendor == linux.Debian && (k.Package == nil || !k.Package.Changelog) {
		reason += " Debian may have fixed it early; its changelog was not at hand."
	}
	return kernelFix{report.Affected, reason, fix.String()}
}

// undecidedCandidate reports whether a flaw came or went in the cycle of a release
// candidate, and the record names only the final release.
func undecidedCandidate(a *Advisory, candidate version.Version) bool {
	final, _ := version.Parse(linux.Branch(candidate.String()))
	return a.Affected.Has(candidate) != a.Affected.Has(final) &&
		slices.ContainsFunc(a.Affected, func(r version.Range) bool { return r.Low.Equal(final) || r.High.Equal(final) })
}

// aboveFloor judges a kernel of which only the oldest that it can be is known.
func (k kernelBuild) aboveFloor(a *Advisory) kernelFix {
	v := k.upstream
	flawed := slices.Concat(a.Affected, a.Unsure)
	inherited := slices.ContainsFunc(a.Fixed, func(f version.Version) bool {
		return f.Compare(v) <= 0 && (linux.Mainline(f) || linux.SameBranch(f, v))
	})
	// Vendors bring later code into their kernels, so a flaw that is younger than
	// the branch clears it only with their word. Debian brings none.
	heard := k.Vendor == linux.Debian || slices.ContainsFunc(a.Backports, func(b Backport) bool { return k.Vendor == linux.Ubuntu && vendorOf(b.Distribution) == k.Vendor })
	switch {
	case inherited && !flawed.Has(v):
		return kernelFix{result: report.NotAffected, reason: fmt.Sprintf("It is built on Linux %s, which has the fix.", v)}
	case heard && a.ranged() && !flawed.Overlaps(linux.BranchOf(v)):
		return kernelFix{result: report.NotAffected, reason: "Its branch never had the flaw, and the vendor does not list it."}
	case len(a.Fixed) == 0 && len(a.Backports) == 0 && a.Affected.Has(v):
		return kernelFix{result: report.Affected, reason: "No fix is known, for any kernel."}
	}
	return kernelFix{result: report.Unknown, reason: HowToPlace(k.Linux)}
}

// vendorOf returns the vendor of report.Linux that a distribution's kernels have.
func vendorOf(distribution string) string {
	id, _, _ := strings.Cut(distribution, ":")
	if slices.Contains(enterpriseLinux, id) {
		return linux.EL
	}
	return id
}

// vendorsWord returns what the vendor's advisories say of the build, if anything.
func (k kernelBuild) vendorsWord(a *Advisory) (kernelFix, bool) {
	pkg := k.Package
	if pkg == nil {
		return kernelFix{}, false
	}
	var best *Backport
	nearest := 0
	for i := range a.Backports { // the latest fix comes first
		if b := &a.Backports[i]; vendorOf(b.Distribution) == k.Vendor && k.nearness(b) > nearest {
			best, nearest = b, k.nearness(b)
		}
	}
	switch {
	case best == nil:
		return kernelFix{}, false
	case best.NotAffected:
		return kernelFix{result: report.NotAffected, reason: fmt.Sprintf("The vendor says that it is not affected (%s).", best.Record)}, true
	case best.Fixed == "":
		return kernelFix{result: report.Affected, reason: fmt.Sprintf("The vendor lists no fixed build (%s).", best.Record)}, true
	}
	own, fixed := pkg.Version, best.Fixed
	if k.Vendor == linux.Ubuntu { // uname -r gives only the first number of the revision, which every upload raises
		own, fixed = stream(own), stream(fixed)
	}
	order, err := version.ComparePackages(cmp.Or(best.Format, pkg.Format), own, fixed)
	if order < 0 {
		return kernelFix{report.Affected, fmt.Sprintf("It is older than the vendor's fixed build, %s (%s).", best.Fixed, best.Record), best.Fixed}, err == nil
	}
	return kernelFix{result: report.NotAffected, reason: fmt.Sprintf("The vendor fixed it in %s (%s).", best.Fixed, best.Record)}, err == nil
}

// stream returns a package's version up to the first number of its revision, less
// its epoch: 5.14.0-427 of 0:5.14.0-427.31.1.el9_4.
func stream(packageVersion string) string {
	base, revision, _ := strings.Cut(packageVersion[strings.Index(packageVersion, ":")+1:], "-")
	if end := strings.IndexFunc(revision, func(r rune) bool { return r < '0' || r > '9' }); end >= 0 {
		revision = revision[:end]
	}
	return base + "-" + revision
}

// nearness says how well a line of the vendor's advisory fits the build. At 0 it
// says nothing of it.
func (k kernelBuild) nearness(b *Backport) int {
	pkg := k.Package
	_, release, _ := strings.Cut(b.Distribution, ":")
	_, ownRelease, _ := strings.Cut(pkg.Distribution, ":")
	base, number, _ := strings.Cut(stream(b.Fixed), "-")
	ownBase, ownNumber, _ := strings.Cut(stream(pkg.Version), "-")
	sameBranch := b.Fixed != "" && linux.Branch(base) == linux.Branch(ownBase)
	if k.Vendor != linux.EL {
		switch {
		case (b.Package == pkg.Name || b.Package == "") && release == ownRelease && release != "" && (sameBranch || b.Fixed == "" || k.Vendor == linux.Ubuntu):
			return 2
		case sameBranch && flavour(b.Package) == flavour(pkg.Name): // the same builds go to several releases
			return 1
		}
		return 0
	}
	// Each minor release of Enterprise Linux is a stream of its own, with its own
	// fixes. One in a main stream is in the later ones too, unless they have theirs.
	major, minor, extended := strings.Cut(release, ".")
	n, _ := strconv.Atoi(number)
	own, _ := strconv.Atoi(ownNumber)
	switch {
	case major != ownRelease:
		return 0
	case b.Fixed == "" && !extended:
		return 1
	case n == own, b.Fixed == "" && strings.HasSuffix(pkg.Version, "_"+minor):
		return 4
	case n > own:
		return 3
	case b.Fixed != "" && !extended && !isStreamBuild(pkg.Version):
		return 2
	}
	return 0
}

// isStreamBuild reports whether a kernel is numbered as CentOS Stream's are, as
// 5.14.0-620.el9 is. It runs ahead of Red Hat's numbers, and may get a fix later.
func isStreamBuild(packageVersion string) bool {
	return strings.HasPrefix(packageVersion, stream(packageVersion)+".el") && !strings.Contains(packageVersion, "_")
}

// flavour returns what is left of a source package's name without the marks of a
// rebuild: linux of linux-hwe-6.8, and linux-aws of linux-aws-6.8.
func flavour(name string) string {
	if i := strings.LastIndex(name, "-"); i > 0 && strings.Trim(name[i+1:], "0123456789.") == "" {
		name = name[:i]
	}
	return strings.TrimSuffix(name, "-hwe")
}

// update returns the one build to update to: the lowest that leaves the fewest of
// the advisories open, which are those in reach and those that it does not have yet.
func (k kernelBuild) update(inReach []hole, spared []*Advisory) string {
	if k.Floor {
		return slices.MaxFunc(inReach, func(a, b hole) int {
			if a.Advisory.FixedIn == "" || b.Advisory.FixedIn == "" {
				return len(a.Advisory.FixedIn) - len(b.Advisory.FixedIn)
			}
			order, _ := version.ComparePackages(k.Package.Format, a.Advisory.FixedIn, b.Advisory.FixedIn)
			return order
		}).Advisory.FixedIn
	}
	// What the vendor has fixed ahead of upstream stays fixed.
	counted := slices.DeleteFunc(spared, func(a *Advisory) bool { return a.Affected.Has(k.upstream) })
	for _, h := range inReach {
		counted = append(counted, h.flaw)
	}
	var candidates []version.Version
	for _, a := range counted {
		candidates = append(candidates, slices.DeleteFunc(slices.Clone(a.Fixed), func(v version.Version) bool { return v.Compare(k.upstream) <= 0 })...)
	}
	slices.SortFunc(candidates, version.Version.Compare)
	best, left := "", len(inReach)
	for i, open := range openAt(counted, candidates) {
		if open < left {
			best, left = candidates[i].String(), open
		}
	}
	return best
}
