// Package linux holds what is known of the kernel itself: how its builds are
// numbered, and which module each of its options makes.
package linux

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Name is the kernel's in the advisory database.
const Name = "linux"

// The vendors of report.Linux.
const (
	Debian = "debian"
	Ubuntu = "ubuntu"
	// EL is Red Hat's Enterprise Linux, and the rebuilds that keep its numbers.
	EL     = "el"
	Amazon = "amzn"
	Other  = "other"
)

// Banner is what a kernel says of itself. Only Release is needed.
type Banner struct {
	// Release and Version are what uname -r and uname -v print, and Signature is
	// Ubuntu's /proc/version_signature.
	Release, Version, Signature string
	// Distribution is ID:VERSION_ID of os-release(5).
	Distribution string
}

var patterns = sync.OnceValue(func() (p struct{ release, debianBanner, debianPackage, debianRelease, ubuntu, upload, rpm *regexp.Regexp }) {
	p.release = regexp.MustCompile(`^v?(\d{1,2}\.\d{1,3})(\.\d{1,4})?(\.\d+)?(?:[-~](rc\d+))?([-+_~][\w.+~-]*)?$`)
	p.debianBanner = regexp.MustCompile(`\bDebian (?:\d+:)?(\d\S+)`)
	p.debianPackage = regexp.MustCompile(`^-\d{1,2}([+~](bpo|deb|exp)[\w+~]*)?$`)
	p.debianRelease = regexp.MustCompile(`^(\+deb\d+|\+bpo|-\d+|-0\.deb[\d.]+)?(\+[\w]+)?-(cloud-|rt-)?(amd64|arm64)(-16k)?$`)
	p.ubuntu = regexp.MustCompile(`^(-\d+(?:\.\d+)?(?:~[\d.]+)?)-([a-z][a-z0-9-]*)$`)
	p.upload = regexp.MustCompile(`^#(\d+(?:~[\d.]+)?)-Ubuntu\b`)
	p.rpm = regexp.MustCompile(`^(-[\d.]+\.(el|amzn)(\d+)(?:_\d+)?)(?:\.(?:x86_64|aarch64))?(?:\+\w+)?$`)
	return p
})

// ubuntuFlavours tell an Ubuntu kernel by its release alone.
var ubuntuFlavours = []string{"generic", "generic-64k", "lowlatency", "aws", "azure", "azure-fde", "gcp", "gke", "gkeop", "ibm", "kvm", "nvidia", "oem", "oracle", "raspi", "realtime"}

// Place says which kernel a banner is of. If it is of none that can be compared
// with upstream's releases, the result has only the Release.
func Place(b Banner) (report.Linux, error) {
	const longest = 128
	l := report.Linux{Release: b.Release[:min(len(b.Release), longest)]}
	p := patterns()
	upstream, suffix, ok := split(l.Release)
	if !ok {
		return l, fmt.Errorf("%q is not a release of Linux, such as uname -r prints", l.Release)
	}
	l.Upstream = upstream
	ubuntu := p.ubuntu.FindStringSubmatch(suffix)
	switch m := p.debianBanner.FindStringSubmatch(b.Version); {
	case m != nil && debian(&l, m[1], b.Distribution):
	case p.debianPackage.MatchString(suffix) && b.Version == "" && (suffix == "-1" || !strings.HasSuffix(upstream, ".0")):
		debian(&l, l.Release, b.Distribution) // the package's version, as typed
	case p.debianRelease.MatchString(suffix):
		// Up to Debian 12 the release is X.Y.0 and a count, whatever is inside.
		l.Vendor, l.Floor = Debian, strings.HasSuffix(upstream, ".0") && suffix[0] == '-'
	case ubuntu != nil && (strings.Contains(b.Version, "-Ubuntu") || slices.Contains(ubuntuFlavours, ubuntu[2])):
		placeUbuntu(&l, b, ubuntu[1], ubuntu[2])
	case p.rpm.MatchString(suffix):
		m := p.rpm.FindStringSubmatch(suffix)
		l.Vendor, l.Floor = m[2], true
		l.Package = &report.Package{Format: version.RPM, Name: "kernel", Version: upstream + m[1], Distribution: m[2] + ":" + m[3]}
	case suffix == "+" || len(suffix) > 1 && suffix[1] >= '0' && suffix[1] <= '9':
		// A "+" marks commits beyond the release, and a number a vendor's revision.
		l.Vendor, l.Floor = Other, true
		l.Package = &report.Package{Format: version.RPM, Name: "kernel", Version: l.Release}
	}
	return l, nil
}

// split parts a release into upstream's number and what a builder has added.
func split(release string) (upstream, suffix string, ok bool) {
	m := patterns().release.FindStringSubmatch(strings.TrimSpace(release))
	if m == nil || m[1][0] < '2' && m[1][1] == '.' {
		return "", "", false
	}
	if m[4] != "" {
		return m[1] + "-" + m[4], m[5], true
	}
	return m[1] + m[2], m[5], true // a fourth number is WSL's own
}

func debian(l *report.Linux, packageVersion, distribution string) bool {
	upstream, _, ok := split(packageVersion)
	if ok {
		l.Upstream, l.Vendor = upstream, Debian
		l.Package = &report.Package{Format: version.Deb, Name: "linux", Version: packageVersion, Distribution: within(distribution, Debian)}
	}
	return ok
}

// within returns the distribution if it is a release of the vendor. A container's
// os-release need not be that of the kernel under it.
func within(distribution, vendor string) string {
	if strings.HasPrefix(distribution, vendor+":") {
		return distribution
	}
	return ""
}

func placeUbuntu(l *report.Linux, b Banner, revision, flavour string) {
	if m := patterns().upload.FindStringSubmatch(b.Version); m != nil {
		revision += "." + m[1]
	}
	pkg := &report.Package{Format: version.Deb, Name: "linux", Version: l.Upstream + revision, Distribution: within(b.Distribution, Ubuntu)}
	if flavour = strings.TrimSuffix(flavour, "-64k"); flavour != "generic" {
		pkg.Name += "-" + flavour
	}
	// A kernel that is rebuilt for an older release has a source package of its own.
	if _, rebuiltFor, ok := strings.Cut(revision, "~"); ok && len(rebuiltFor) >= len("22.04") {
		if pkg.Name == "linux" {
			pkg.Name += "-hwe"
		}
		pkg.Name, pkg.Distribution = pkg.Name+"-"+Branch(l.Upstream), Ubuntu+":"+rebuiltFor[:len("22.04")]
	}
	if fields := strings.Fields(b.Signature); len(fields) == 3 {
		if upstream, _, ok := split(fields[2]); ok && Branch(upstream) == Branch(l.Upstream) {
			l.Upstream = upstream
		}
	}
	l.Vendor, l.Floor, l.Package = Ubuntu, true, pkg
}

// Branch returns the X.Y of a version.
func Branch(v string) string {
	major, rest, _ := strings.Cut(v, ".")
	if end := strings.IndexAny(rest, ".-~+"); end >= 0 {
		rest = rest[:end]
	}
	return major + "." + rest
}

// Mainline reports whether v is a release of Linus's tree, whose changes are in
// every later kernel. Those of a stable release are only in its own branch.
func Mainline(v version.Version) bool {
	number, _, _ := strings.Cut(v.String(), "-")
	parts := strings.Split(number, ".")
	return len(parts) < 3 || len(parts) == 3 && (parts[2] == "0" || parts[0] == "2")
}
