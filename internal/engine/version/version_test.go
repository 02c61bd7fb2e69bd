package version

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func parse(t testing.TB, text string) Version {
	t.Helper()
	v, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestOrder(t *testing.T) {
	ascending := strings.Fields(`0.0.2 0.0.2.1 0.9 0.10 1.0.0-rc8 1.0.0-rc9 1.0.0~rc10 1.0.0-rc90 1.0.0 1.2.0-alpha1 1.2.0-rc-1
		1.2.0-rc.3 v1.2 1.2.8 1.20 44 44.1 release-20220502.0 20220502.1`)
	for i, a := range ascending {
		for _, b := range ascending[i+1:] {
			if parse(t, a).Compare(parse(t, b)) != -1 || parse(t, b).Compare(parse(t, a)) != 1 {
				t.Errorf("%s is not before %s", a, b)
			}
		}
	}
}

func TestParseBuild(t *testing.T) {
	for text, want := range map[string]string{
		" V1.2.8 ":                                "=1.2.8",
		"v1.12.1_210cbac":                         "=1.12.1",
		"v1.7.0-dev_8bb88311":                     ">=1.6.0, <=1.7.0",
		"1.1.12+dev":                              ">=1.1.12, <=1.1.13",
		"v1.1.12-0-g51d5e94":                      "=1.1.12",
		"v44.0-12-gabcdef1-dirty":                 ">=44.0",
		"v1.1.1-0.20220301120000-0123456789ab":    ">=1.1.0",
		"v0.0.0-20250503011706-39ed1f5ac29c":      "*",
		"573a9e73cf844f":                          "*",
		"Release 20241028.0":                      "=20241028.0",
		"0.0~20221219.0-2+b3":                     "=20221219.0 deb ",
		"1.1.5+ds1-1+deb12u1":                     "=1.1.5 deb debian:12",
		"1.0.0~rc93+ds1-5+deb11u5":                "=1.0.0-rc93 deb debian:11",
		"1.1.7-0ubuntu1~22.04.2":                  "=1.1.7 deb ubuntu:22.04",
		"1.3.0+really1.2.5-1":                     "=1.2.5 deb ",
		"1:7.2+dfsg-7+deb12u18+b3":                "=7.2 deb debian:12",
		"4:1.2.5-3.el9_6.x86_64":                  "=1.2.5 rpm el:9",
		"1.0.0-70.rc92.module_el8.4.0+673":        "=1.0.0-rc92 rpm el:8",
		"1.0.0~rc8+git20190923.3e425f80-0ubuntu1": ">=1.0.0-rc8 deb ",
		"": "error", "latest": "error", "1.2.x": "error", "1..2": "error", "2026-13-45": "error",
	} {
		got := "error"
		if b, err := ParseBuild(text); err == nil && b.Package != nil {
			got = fmt.Sprint(b.Span(), " ", b.Package.Format, " ", b.Package.Distribution)
		} else if err == nil {
			got = b.Span().String()
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestWithout(t *testing.T) {
	for _, tc := range [][3]string{
		{"*", "1.13.2 1.14.1", "<1.13.2; >=1.14.0-alpha0, <1.14.1"},
		{"*", "1.4.1 1.2.8", "<1.2.8; >=1.3.0-alpha0, <1.4.1"},
		{"*", "1.2.8 1.2.9", "<1.2.8"},
		{"*", "50.1 51.1", "<50.1; >=51.0-alpha0, <51.1"},
		{"<1.2.8; <1.3.3", "1.2.8 1.3.3", "<1.2.8; >=1.3.0-alpha0, <1.3.3"},
		{">=1.4.0-rc.1, <=1.4.0-rc.3", "1.4.0-rc.3", ">=1.4.0-rc.1, <1.4.0-rc.3"},
		{"<1.0; >=1.1", "1.0", "<1.0; >=1.1"},
		{">=1.29", "1.30.1", ">=1.29, <1.30.1"},
	} {
		var rs Ranges
		for text := range strings.SplitSeq(tc[0], ";") {
			r, err := ParseRange(text)
			if err != nil {
				t.Fatal(err)
			}
			rs = append(rs, r)
		}
		var fixes []Version
		for text := range strings.FieldsSeq(tc[1]) {
			fixes = append(fixes, parse(t, text))
		}
		if got := rs.Without(fixes).String(); got != tc[2] {
			t.Errorf("%s without %s = %s, want %s", tc[0], tc[1], got, tc[2])
		}
	}
}

// With nothing but fixes to go by, a version is clear exactly if its own branch
// has a fix at or below it, or it follows them all.
func TestWithoutClearsOnlyWhatIsFixed(t *testing.T) {
	small := rapid.Custom(func(t *rapid.T) Version {
		n := rapid.IntRange(0, 3)
		return join(1, n.Draw(t, "minor"), n.Draw(t, "patch"))
	})
	rapid.Check(t, func(t *rapid.T) {
		fixes, v := rapid.SliceOfN(small, 1, 4).Draw(t, "fixes"), small.Draw(t, "v")
		onBranch, afterAll := false, true
		for _, fix := range fixes {
			onBranch = onBranch || fix.part(1) == v.part(1) && v.Compare(fix) >= 0
			afterAll = afterAll && v.Compare(fix) >= 0
		}
		if set := (Ranges{{}}).Without(fixes); set.Has(v) == (onBranch || afterAll) {
			t.Fatalf("fixes %v give %s, which is wrong for %s", fixes, set, v)
		}
	})
}

func TestComparePackages(t *testing.T) {
	for _, tc := range [][3]string{
		{Deb, "1.1.7-0ubuntu1~22.04.1", "1.1.7-0ubuntu1~22.04.2"},
		{Deb, "1.1.5+ds1-1", "1.1.5+ds1-1+deb12u1"},
		{RPM, "1.2.5-2.el9_6", "4:1.2.5-3.el9_6"},
		{RPM, "4:1.2.5-3.el9_6", "1.2.5-10.el9_6"},
	} {
		if order, err := ComparePackages(tc[0], tc[1], tc[2]); order >= 0 || err != nil {
			t.Errorf("%v: %d, %v", tc, order, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{">= 21.0, < 51.2", "=1.0.0-rc10", "<= 1.3.2, < 1.3.3", "4:1.2.5-3.el9_6", "1.0.0-rc8.0.20190930145003-cad42f6e0932"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if b, err := ParseBuild(text); err == nil && b.Span().Empty() {
			t.Errorf("%q spans nothing", text)
		}
		if r, err := ParseRange(text); err == nil {
			if again, err := ParseRange(r.String()); err != nil || !again.Covers(r) || !r.Covers(again) {
				t.Errorf("%q is stored as %q, which reads as %q, %v", text, r, again, err)
			}
		}
	})
}
