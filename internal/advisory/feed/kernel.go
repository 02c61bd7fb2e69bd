package feed

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine/linux"
	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// The kernel has thousands of CVEs a year. A record is kept only if it is of one
// that the database follows: built in, the user's own, or known to be exploited.

// kernelRecord reads a CVE record if it is of a flaw of the kernel that is followed.
func kernelRecord(db *upstream.DB, base upstream.Record, in *cveRecord) found {
	products := slices.DeleteFunc(slices.Clone(in.Containers.CNA.Affected), func(p cveProduct) bool { return !isKernel(p.Vendor, p.Product) })
	for _, container := range in.Containers.ADP {
		for _, metric := range container.Metrics {
			if metric.Other.Type == "kev" && len(products) > 0 {
				var kev struct{ DateAdded stamp }
				_ = json.Unmarshal(metric.Other.Content, &kev) // with no date it is as if not listed
				base.Exploited = earliest(kev.DateAdded)
			}
		}
	}
	if base.Exploited.IsZero() && !db.Kernel().Knows(base.ID) {
		return nil
	}
	base.Affected, base.Unsure, base.Fixed = kernelRanges(products)
	return found{db.Kernel(): {base}}
}

func isKernel(vendor, product string) bool {
	product = strings.ToLower(product)
	return product == "linux" || product == "linux kernel" || product == "android kernel" ||
		product == "kernel" && slices.Contains([]string{"linux", "android", "n/a"}, strings.ToLower(vendor))
}

// kernelRanges reads the two entries that the kernel's own CNA writes. The first
// names the commits, and the stable branches into which the flaw was backported.
// The second names the mainline release that brought it in, and each fix.
func kernelRanges(products []cveProduct) (affected, unsure version.Ranges, fixed []version.Version) {
	var introduced []version.Version
	var flat version.Ranges
	ownFormat := false
	for _, product := range products {
		for _, v := range product.Versions {
			low, err := version.Parse(v.Version)
			high, _ := version.Parse(v.LessThan)
			if err != nil || v.VersionType == "git" {
				continue
			}
			switch {
			case v.Status == "unaffected" && strings.HasSuffix(v.LessThanOrEqual, "*"):
				fixed, ownFormat = append(fixed, low), true
			case v.Status != "affected":
			case v.LessThan == "" && v.LessThanOrEqual == "" && product.DefaultStatus == "affected":
				introduced, ownFormat = append(introduced, low), true
			case product.Product == "Linux" && !linux.Mainline(low) && high.Compare(low) > 0:
				introduced = append(introduced, low)
				if linux.SameBranch(low, high) {
					fixed, ownFormat = append(fixed, high), true
				}
			case !high.IsZero() && linux.Mainline(high):
				flat = append(flat, version.Range{High: high, BelowHigh: true})
			}
		}
	}
	if !ownFormat {
		// Others give one range of the mainline, which takes in every stable release
		// that has the fix. All that it shows is that later kernels have it too.
		for _, r := range flat {
			fixed = append(fixed, r.High)
		}
		return nil, flat, fixed
	}
	// An entry with no start makes all that came before a fix affected.
	if !slices.ContainsFunc(introduced, linux.Mainline) && slices.ContainsFunc(fixed, linux.Mainline) {
		introduced = nil
	}
	affected, unsure = linux.Unfixed(linux.Since(introduced), fixed)
	return affected, unsure, linux.LastFixes(fixed)
}

// fromKEV reads one entry of CISA's Known Exploited Vulnerabilities Catalog. It
// files some of the kernel's flaws under Android.
func fromKEV(db *upstream.DB, data []byte) (found, error) {
	var in struct {
		CVEID, VendorProject, Product, VulnerabilityName string
		DateAdded                                        stamp
	}
	if err := json.Unmarshal(data, &in); err != nil {
		return nil, err
	}
	if in.DateAdded.IsZero() {
		return nil, errors.New("the entry has no dateAdded")
	}
	if !isKernel(in.VendorProject, strings.TrimSpace(in.Product)) && !db.Kernel().Knows(in.CVEID) {
		return found{}, nil
	}
	return found{db.Kernel(): {{Kind: upstream.FromKEV, Name: in.CVEID, Advisory: upstream.Advisory{
		ID: in.CVEID, Summary: summary(in.VulnerabilityName), Disclosed: earliest(in.DateAdded), Exploited: earliest(in.DateAdded),
	}}}}, nil
}

// kernelBackport reads a line of a distribution's OSV record, if it is of a kernel.
func kernelBackport(in *osvRecord, a osvAffected) (upstream.Backport, bool) {
	name, ecosystem := a.Package.Name, a.Package.Ecosystem
	id, format := distribution(ecosystem)
	if cpe, ok := strings.CutPrefix(ecosystem, "Red Hat:"); ok {
		id, format = redHatRelease(cpe), version.RPM
	}
	if id == "" || format == version.RPM && name != "kernel" || format == version.Deb && name != "linux" && !strings.HasPrefix(name, "linux-") {
		return upstream.Backport{}, false
	}
	return a.backport(in, id, format, name), true
}

// redHatRelease returns the distribution for the PRODUCT:VERSION of a CPE name:
// rhel:9 for the main stream, and rhel:9.4 for a minor release's extended one.
func redHatRelease(cpe string) string {
	product, release, _ := strings.Cut(cpe, ":")
	release, _, _ = strings.Cut(release, ":")
	switch product {
	case "enterprise_linux":
		major, _, _ := strings.Cut(release, ".")
		return "rhel:" + major
	case "rhel_eus", "rhel_e4s", "rhel_aus", "rhel_tus", "enterprise_linux_eus":
		return "rhel:" + release
	}
	return ""
}

// fromRedHat reads a CVE as Red Hat's Security Data API gives it. Unlike the
// errata in OSV, that also says which releases are unfixed, and which unaffected.
func fromRedHat(db *upstream.DB, data []byte) (found, error) {
	type line struct {
		CPE, Advisory, Package string
		Name                   string `json:"package_name"`
		State                  string `json:"fix_state"`
		Date                   stamp  `json:"release_date"`
	}
	var in struct {
		Name    string
		Fixed   []line `json:"affected_release"`
		Unfixed []line `json:"package_state"`
	}
	if err := json.Unmarshal(data, &in); err != nil {
		return nil, err
	}
	var backports []upstream.Backport
	for _, l := range slices.Concat(in.Fixed, in.Unfixed) {
		_, cpe, _ := strings.Cut(l.CPE, ":redhat:")
		fixed, isFix := strings.CutPrefix(l.Package, "kernel-0:")
		if release := redHatRelease(cpe); release != "" && (isFix || l.Name == "kernel" && l.State != "Under investigation") {
			backports = append(backports, upstream.Backport{
				Distribution: summary(release), Format: version.RPM, Package: "kernel", Fixed: summary(fixed), Date: earliest(l.Date),
				NotAffected: l.State == "Not affected", WontFix: l.State == "Will not fix", Record: summary(cmp.Or(l.Advisory, "Red Hat's record")),
			})
		}
	}
	if len(backports) == 0 || !db.Kernel().Knows(in.Name) {
		return found{}, nil
	}
	return found{db.Kernel(): {{Kind: upstream.FromDistribution, Name: "redhat-" + in.Name, Advisory: upstream.Advisory{ID: in.Name, Backports: backports}}}}, nil
}
