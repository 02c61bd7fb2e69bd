package version

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	deb "github.com/knqyf263/go-deb-version"
	rpm "github.com/knqyf263/go-rpm-version"
)

// The package formats.
const (
	Deb = "deb"
	RPM = "rpm"
)

// Package is a distribution's version of an engine.
type Package struct {
	Format, Version string
	// Distribution is what the version itself reveals, such as "debian:12" or
	// "el:9", and often empty.
	Distribution string
}

var packagePatterns = sync.OnceValue(func() (p struct {
	shape, repack, snapshot, candidate, arch, rpm, ubuntu, debian *regexp.Regexp
}) {
	p.shape = regexp.MustCompile(`^(\d+:)?(\d[\w.+~^]*(?:-rc[.\d]+)?)(?:-(r?\d[\w.+~]*))?$`) // Alpine writes -r0
	p.repack = regexp.MustCompile(`[+~.](ds|dfsg|repack)[\d.]*$`)
	p.snapshot = regexp.MustCompile(`(\+git|\^).*$`)
	p.candidate = regexp.MustCompile(`\.(rc\d+)\.`)
	p.arch = regexp.MustCompile(`\.(x86_64|aarch64|ppc64le|s390x)$`)
	p.rpm = regexp.MustCompile(`[._+](el|fc|amzn)(\d+)`)
	p.ubuntu = regexp.MustCompile(`ubuntu.*?[~.](\d\d\.(?:04|10))`)
	p.debian = regexp.MustCompile(`[+~]deb(\d+)u`)
	return p
})

// parsePackage reads [EPOCH:]UPSTREAM[-REVISION], as deb-version(7) and
// rpm-version(7) both have it.
func parsePackage(s string) (Build, bool) {
	p := packagePatterns()
	s = p.arch.ReplaceAllString(s, "")
	m := p.shape.FindStringSubmatch(s)
	if m == nil {
		return Build{}, false
	}
	upstream, revision := m[2], m[3]
	b := Build{Package: &Package{Format: Deb, Version: s}}
	if tag := p.rpm.FindStringSubmatch(revision); tag != nil {
		b.Package.Format, b.Package.Distribution = RPM, tag[1]+":"+tag[2]
	} else if tag := p.ubuntu.FindStringSubmatch(revision); tag != nil {
		b.Package.Distribution = "ubuntu:" + tag[1]
	} else if tag := p.debian.FindStringSubmatch(revision); tag != nil {
		b.Package.Distribution = "debian:" + tag[1]
	}

	if _, actual, ok := strings.Cut(upstream, "+really"); ok {
		upstream = strings.TrimPrefix(actual, ".")
	}
	upstream = p.repack.ReplaceAllString(strings.TrimPrefix(upstream, "0.0~"), "")
	if base := p.snapshot.ReplaceAllString(upstream, ""); base != upstream {
		upstream, b.Position = base, After
	}
	if rc := p.candidate.FindStringSubmatch(revision); rc != nil {
		upstream += "-" + rc[1] // older RPMs keep the candidate in the release field
	}
	var err error
	b.Version, err = Parse(upstream)
	return b, err == nil
}

// ComparePackages orders two versions of one package by its format's rules.
func ComparePackages(format, a, b string) (int, error) {
	switch format {
	case RPM:
		// rpm -q leaves the epoch out, so a version without one is not epoch 0.
		if strings.Contains(a, ":") != strings.Contains(b, ":") {
			a, b = a[strings.Index(a, ":")+1:], b[strings.Index(b, ":")+1:]
		}
		return rpm.NewVersion(a).Compare(rpm.NewVersion(b)), nil
	case Deb:
		va, err := deb.NewVersion(a)
		if err != nil {
			return 0, fmt.Errorf("%q: %w", clip(a), err)
		}
		vb, err := deb.NewVersion(b)
		if err != nil {
			return 0, fmt.Errorf("%q: %w", clip(b), err)
		}
		return va.Compare(vb), nil
	}
	return 0, fmt.Errorf("unknown package format %q", clip(format))
}
