package linux

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/engine/version"
)

func TestPlace(t *testing.T) {
	for _, tc := range []struct {
		banner Banner
		want   string
	}{
		{Banner{Release: "6.12.94"}, "6.12.94"},
		{Banner{Release: "v7.4-rc2"}, "7.4-rc2"},
		{Banner{Release: "7.4.0-rc2-mine"}, "7.4-rc2"},
		{Banner{Release: "6.12.1-arch1-1"}, "6.12.1"},
		{Banner{Release: "5.15.133.1-microsoft-standard-WSL2"}, "5.15.133"},
		{Banner{Release: "6.12.122+deb13-amd64"}, "6.12.122 debian"},
		{Banner{Release: "6.12.9+bpo-cloud-arm64"}, "6.12.9 debian"},
		{Banner{Release: "6.1.0-59-amd64"}, "6.1.0 debian floor"},
		{Banner{Release: "6.1.0-59-cloud-amd64", Version: "#1 SMP PREEMPT_DYNAMIC Debian 6.1.195-1 (2026-12-16)", Distribution: "debian:12"}, "6.1.195 debian linux 6.1.195-1 debian:12"},
		{Banner{Release: "6.1.0-59-amd64", Version: "#1 SMP Debian 6.1.195-1 (2026-12-16)", Distribution: "alpine:3.20"}, "6.1.195 debian linux 6.1.195-1"},
		{Banner{Release: "6.1.195-1"}, "6.1.195 debian linux 6.1.195-1"},
		{Banner{Release: "6.8.0-149-generic"}, "6.8.0 ubuntu floor linux 6.8.0-149"},
		{Banner{Release: "6.8.0-1021-aws", Version: "#23~22.04.1-Ubuntu SMP", Signature: "Ubuntu 6.8.0-1021.23~22.04.1-aws 6.8.12"}, "6.8.12 ubuntu floor linux-aws-6.8 6.8.0-1021.23~22.04.1 ubuntu:22.04"},
		{Banner{Release: "6.8.0-52-generic", Version: "#53~22.04.1-Ubuntu SMP"}, "6.8.0 ubuntu floor linux-hwe-6.8 6.8.0-52.53~22.04.1 ubuntu:22.04"},
		{Banner{Release: "5.14.0-687.24.1.el9_8.x86_64"}, "5.14.0 el floor kernel 5.14.0-687.24.1.el9_8 el:9"},
		{Banner{Release: "6.1.119-129.201.amzn2023.x86_64"}, "6.1.119 amzn floor kernel 6.1.119-129.201.amzn2023 amzn:2023"},
		{Banner{Release: "6.12.94+"}, "6.12.94 other floor kernel 6.12.94+"},
		{Banner{Release: "5.14.21-150500.55.65-default"}, "5.14.21 other floor kernel 5.14.21-150500.55.65-default"},
		{Banner{Release: "5.15.0-300.163.18.el9uek.x86_64"}, "5.15.0 other floor kernel 5.15.0-300.163.18.el9uek.x86_64"},
		{Banner{Release: "banana"}, ""},
		{Banner{Release: "1.2.8"}, ""},
		{Banner{}, ""},
	} {
		l, err := Place(tc.banner)
		got := l.Upstream + " " + l.Vendor
		if l.Floor {
			got += " floor"
		}
		if p := l.Package; p != nil {
			got += fmt.Sprint(" ", p.Name, " ", p.Version, " ", p.Distribution)
		}
		if got = strings.TrimSpace(got); got != tc.want || (err != nil) != (tc.want == "") {
			t.Errorf("%+v: %q (%v), want %q", tc.banner, got, err, tc.want)
		}
	}
}

func versions(t *testing.T, text string) (all []version.Version) {
	t.Helper()
	for _, word := range strings.Fields(text) {
		v, err := version.Parse(word)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, v)
	}
	return all
}

func TestEachBranchHasItsOwnBounds(t *testing.T) {
	for name, tc := range map[string]struct{ introduced, fixed, flawed, clear, unsure string }{
		"stable fixes":      {"4.14", "6.1.170 6.12.85 7.0", "4.14 6.1.169 6.2 6.6.200 6.12.84 6.19.20", "4.13.16 6.1.170 6.12.85 7.0 7.1.3", ""},
		"backported flaw":   {"6.4 5.15.209 6.1.175", "6.1.178 7.1", "5.15.209 5.15.300 6.1.177 6.4", "5.15.208 5.16 6.1.174 6.1.178 6.3.13 7.1", ""},
		"two fixes":         {"4.11", "6.1.171 6.1.172 7.1", "6.1.171", "6.1.172", ""},
		"fix before a flaw": {"5.6", "5.4.168 5.16-rc6", "5.4.167 5.16-rc5", "5.4.168 5.5.19 5.16-rc6 5.16", ""},
		"no mainline fix":   {"", "6.12.130", "5.10.1 6.12.129", "6.12.130", "6.13-rc1 7.3"},
	} {
		affected, unsure := Unfixed(Since(versions(t, tc.introduced)), versions(t, tc.fixed))
		for want, list := range map[[2]bool]string{{true, false}: tc.flawed, {false, false}: tc.clear, {false, true}: tc.unsure} {
			for _, v := range versions(t, list) {
				if got := [2]bool{affected.Has(v), unsure.Has(v)}; got != want {
					t.Errorf("%s: %s is affected and unsure %v, want %v", name, v, got, want)
				}
			}
		}
	}
}

func FuzzPlace(f *testing.F) {
	f.Add("6.8.0-52-generic", "#53~22.04.1-Ubuntu SMP", "Ubuntu x 6.8.12")
	f.Add("6.1.0-59-amd64", "#1 SMP Debian 1:6.1.195-1", "")
	f.Fuzz(func(t *testing.T, release, banner, signature string) {
		l, err := Place(Banner{Release: release, Version: banner, Signature: signature})
		if _, bad := version.Parse(l.Upstream); err == nil && bad != nil && len(l.Upstream) < 20 {
			t.Errorf("%q is placed at %q", release, l.Upstream)
		}
	})
}
