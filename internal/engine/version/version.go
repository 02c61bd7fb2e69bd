// Package version reads and orders engine versions in the forms in which
// people, tags, advisories and package managers write them.
package version

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// maxLength bounds any text that this package reads as a version.
const maxLength = 128

// Version is the number of a release or pre-release. The zero Version is "none"
// and sorts before every other.
type Version struct {
	text    string
	numbers []int
	stage   stage
	serial  int // the 3 of rc.3
}

type stage int

const (
	alpha stage = iota - 3
	beta
	candidate
	final
)

var stages = map[string]stage{"alpha": alpha, "beta": beta, "rc": candidate}

// The serial is a number whatever precedes it: SemVer would sort runc's rc10
// before its rc8, and one CVE record writes "rc-1".
var stagePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[-~.]?(alpha|beta|rc)[-.]?(\d{1,9})$`)
})

// Parse reads the name of a release: 1.2.8, v44.0, 1.0.0-rc10 or
// release-20250319.0.
func Parse(text string) (Version, error) {
	const mostParts, mostDigits = 5, 9
	name := trimPrefix(text)
	dotted := strings.TrimSuffix(name[:len(name)-len(strings.TrimLeft(name, "0123456789."))], ".")
	parts := strings.Count(dotted, ".") + 1
	v, valid := Version{text: strings.Replace(name, "~", "-", 1), numbers: make([]int, 0, min(parts, mostParts))}, parts <= mostParts
	for part := range strings.SplitSeq(dotted, ".") {
		n, err := strconv.Atoi(part)
		v.numbers, valid = append(v.numbers, n), valid && err == nil && len(part) <= mostDigits
	}
	if rest := name[len(dotted):]; rest != "" {
		m := stagePattern().FindStringSubmatch(rest)
		if valid = valid && m != nil; valid {
			v.stage = stages[m[1]]
			v.serial, _ = strconv.Atoi(m[2]) // the pattern allows nine digits at most
		}
	}
	if !valid {
		return Version{}, fmt.Errorf("%q is not a release number", clip(text))
	}
	return v, nil
}

func trimPrefix(text string) string {
	text = strings.ToLower(strings.TrimSpace(text))
	for _, prefix := range []string{"release-", "release ", "version ", "v"} {
		text = strings.TrimPrefix(text, prefix)
	}
	return text
}

func clip(text string) string {
	if len(text) > maxLength {
		return text[:maxLength] + "..."
	}
	return text
}

// Compare returns -1, 0 or 1 as v is before, the same as or after other.
// Missing parts are zero, so 44, 44.0 and 44.0.0 are the same.
func (v Version) Compare(other Version) int {
	if v.IsZero() || other.IsZero() {
		return cmp.Compare(len(v.numbers), len(other.numbers))
	}
	for i := range max(len(v.numbers), len(other.numbers)) {
		if c := cmp.Compare(v.part(i), other.part(i)); c != 0 {
			return c
		}
	}
	return cmp.Or(cmp.Compare(v.stage, other.stage), cmp.Compare(v.serial, other.serial))
}

// Equal reports whether v and other name the same release.
func (v Version) Equal(other Version) bool { return v.Compare(other) == 0 }

func (v Version) part(i int) int {
	if i < len(v.numbers) {
		return v.numbers[i]
	}
	return 0
}

// IsZero reports whether v is "none".
func (v Version) IsZero() bool { return len(v.numbers) == 0 }

// Prerelease reports whether v is an alpha, a beta or a release candidate.
func (v Version) Prerelease() bool { return v.stage != final }

// Dated reports whether v is numbered by the calendar, as gVisor's releases
// are. Such a version cannot be compared with one that is not.
func (v Version) Dated() bool { return v.part(0) >= 2000_01_01 && v.part(0) <= 9999_12_31 }

// nextSeries returns the start of the release branch after v's. A project that
// has got to a first number of 20, as Cloud Hypervisor, Docker and gVisor have,
// branches by that number; the others, QEMU among them, by the second.
func (v Version) nextSeries() Version {
	s := join(v.part(0), v.part(1)+1, 0)
	if v.part(0) >= 20 {
		s = join(v.part(0)+1, 0)
	}
	s.text, s.stage = s.text+"-alpha0", alpha
	return s
}

func join(numbers ...int) Version {
	parts := make([]string, len(numbers))
	for i, n := range numbers {
		parts[i] = strconv.Itoa(n)
	}
	return Version{text: strings.Join(parts, "."), numbers: slices.Clone(numbers)}
}

func (v Version) String() string { return v.text }

// MarshalText implements encoding.TextMarshaler.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.text), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *Version) UnmarshalText(text []byte) (err error) {
	*v, err = Parse(string(text))
	return err
}
