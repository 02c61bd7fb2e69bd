package pin

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandgauge/sandgauge/internal/advisory/gitrepo"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/test/gittest"
)

type (
	commit = gittest.Commit
	files  = gittest.Files
)

// walk recognises the product unless it is given a recipe.
func walk(t testing.TB, dir, day string, recipe ...Recipe) (*History, report.Checks) {
	t.Helper()
	repo, err := gitrepo.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	if recipe == nil {
		found, ok, err := Recognise(t.Context(), repo)
		if !ok {
			t.Fatal("not recognised", err)
		}
		recipe = []Recipe{found}
	}
	asOf, _ := report.ParseDate(day)
	db, _ := upstream.Embedded()
	h, err := Walk(t.Context(), repo, recipe[0], asOf)
	if err != nil {
		t.Fatal(err)
	}
	return h, h.Judge(db, asOf).Checks
}

func expectChanges(t *testing.T, h *History, want ...string) {
	t.Helper()
	var got []string
	for _, c := range h.Changes {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %s %s", c.Date, c.File, c.Value, c.Note)))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func cadence(checks report.Checks) string {
	return fmt.Sprint(checks.Get("cadence/verdict").Result, " ", checks.Get("cadence/days-since-bump").Value, " ", checks.Get("cadence/releases-missed").Value)
}

const address = "https://github.com/cloud-hypervisor/cloud-hypervisor/releases/download/v44.0/cloud-hypervisor-static"

func arrakis(t *testing.T) string {
	t.Helper()
	script := `url = "` + address + `"` + "\n"
	return gittest.New(t,
		commit{Day: "2025-01-01", Files: files{"README.md": "hello"}},
		commit{Day: "2025-02-04", Files: files{"install-images.py": script}},
		commit{Day: "2025-02-12", Files: files{"install-images.py": gittest.Deleted, "setup/install-images.py": script}},
		commit{Day: "2025-06-02", Files: files{"setup/install-images.py": "# was " + strings.Replace(address, "44", "43", 1) + "\n" + script}},
		commit{Day: "2025-06-03", Files: files{"README.md": "bye"}})
}

func TestMovedFileIsNoBump(t *testing.T) {
	h, checks := walk(t, arrakis(t), "2026-05-21")
	expectChanges(t, h, "2025-02-04 install-images.py "+address+" first pin", "2025-02-12 setup/install-images.py "+address+" moved or renamed")
	if got := cadence(checks); got != "frozen 471 12" || h.Product != "arrakis" || h.Pin.Line != 2 {
		t.Errorf("%s: %s, %+v", h.Product, got, h.Pin)
	}
}

func TestIndirectionAndRollback(t *testing.T) {
	flags := func(v12, use string) string {
		return "package f\nconst (\n\tV12 = \"" + v12 + "\"\n\tV14 = \"v1.14.1_458ca91\"\n\tDefaultFirecrackerVersion = " + use + "\n)\n"
	}
	dir := gittest.New(t,
		commit{Day: "2025-08-04", Files: files{"a/old.go": `const DefaultFirecrackerVersion = "v1.12.1_d990331"`, "a/x_test.go": flags("v0.1.0", "V12")}},
		commit{Day: "2025-12-18", Files: files{"a/old.go": "package a", "b/flags.go": flags("v1.12.1_d990331", "V12")}},
		commit{Day: "2026-03-30", Files: files{"b/flags.go": flags("v1.12.1_210cbac", "V12")}},
		commit{Day: "2026-04-20", Files: files{"b/flags.go": flags("v1.12.1_210cbac", "V14")}},
		commit{Day: "2026-04-22", Files: files{"b/flags.go": flags("v1.12.1_210cbac", "V12")}},
		commit{Day: "2026-06-01", Files: files{"b/flags.go": flags("v1.12.1_210cbac", "versions.Next"), "versions/v.go": `const Next = "v1.15.0"`}},
		commit{Day: "2026-06-10", Files: files{"versions/v.go": `const Next = "v1.15.1"`}})
	h, checks := walk(t, dir, "2026-06-20")
	expectChanges(t, h,
		"2025-08-04 a/old.go v1.12.1_d990331 first pin",
		"2025-12-18 b/flags.go v1.12.1_d990331 moved or renamed; via V12",
		"2026-03-30 b/flags.go v1.12.1_210cbac another build of the same release",
		"2026-04-20 b/flags.go v1.14.1_458ca91 via V14",
		"2026-04-22 b/flags.go v1.12.1_210cbac rollback; via V12",
		"2026-06-01 b/flags.go v1.15.0 via Next",
		"2026-06-10 b/flags.go v1.15.1")
	if got := cadence(checks); got != "current 10 1" {
		t.Error(got)
	}
	if _, checks = walk(t, dir, "2026-05-21"); checks.Get("cadence/days-since-bump").Value != 29 || checks.Get("cve/CVE-2026-5747").Result != report.NotAffected {
		t.Errorf("after the rollback: %s", cadence(checks))
	}
}

func TestForkHasBumpsAndNoVerdict(t *testing.T) {
	h, checks := walk(t, gittest.New(t,
		commit{Day: "2025-07-20", Files: files{"build_libkrun.sh": "LIBKRUN_REPO=\"/Users/me/libkrun\"\nclone_repo \"$LIBKRUN_REPO\" \"libkrun\"\n"}},
		commit{Day: "2026-01-09", Files: files{"build_libkrun.sh": "V=\"${V:-1.14.0}\"\nLIBKRUN_REPO=https://me:pw@example.invalid/k.git\nB=\"releases/v${V}\"\n" +
			"clone_repo \"$LIBKRUN_REPO\" \"libkrun\" --branch \"$B\"\n"}},
		commit{Day: "2026-03-31", Files: files{"build_libkrun.sh": gittest.Deleted, "crates/runtime/Cargo.toml": `msb_krun = { version = "0.1.7" }`, "crates/fs/Cargo.toml": `msb_krun = "0.1.6"`}},
	), "2026-04-10")
	expectChanges(t, h, "2025-07-20 build_libkrun.sh (local directory) first pin",
		"2026-01-09 build_libkrun.sh https://example.invalid/k.git releases/v1.14.0", "2026-03-31 crates/runtime/Cargo.toml msb_krun 0.1.7")
	if got := cadence(checks); got != "unmeasured 10 <nil>" || h.Changes[1].Version != "v1.14.0" || len(h.Warnings) != 1 {
		t.Error(got, h.Changes[1].Version, h.Warnings)
	}
}

func TestRemovedPin(t *testing.T) {
	const file, from = "apps/runner/Dockerfile", "FROM docker:28.2.2-dind AS runner\n"
	h, checks := walk(t, gittest.New(t,
		commit{Day: "2025-01-01", Files: files{"README.md": "github.com/daytonaio/daytona", file: from}},
		commit{Day: "2025-02-01", Files: files{file: "FROM alpine\n"}},
		commit{Day: "2025-03-01", Files: files{file: from}},
		commit{Day: "2025-04-01", Files: files{file: gittest.Deleted}},
	), "2026-01-01")
	expectChanges(t, h, "2025-01-01 "+file+" docker:28.2.2-dind first pin", "2025-02-01   removed", "2025-03-01 "+file+" docker:28.2.2-dind", "2025-04-01   removed")
	if c := checks.Get("cadence/verdict"); cadence(checks) != "unmeasured <nil> <nil>" || !strings.Contains(c.Reason, "removed on 2025-04-01") {
		t.Errorf("%s: %+v", cadence(checks), c)
	}
}

func TestShallowClone(t *testing.T) {
	dir := t.TempDir()
	gittest.Git(t, dir, "clone", "--quiet", "--depth=1", "file://"+arrakis(t), ".")
	h, checks := walk(t, dir, "2025-07-01")
	verdict := checks.Get("cadence/verdict")
	if least, most := checks.Get("cadence/days-since-bump").Bounds(); least != 28 || most != math.MaxInt || !strings.Contains(h.Cut, "shallow") ||
		verdict.Result != report.Unmeasured || verdict.Best != report.Current || verdict.Worst != report.Frozen {
		t.Errorf("%d to %d days, %q, %+v", least, most, h.Cut, verdict)
	}
}

// A bump ships when it is merged, not when it is written.
func TestBumpDatesFromItsMerge(t *testing.T) {
	dir := gittest.New(t, commit{Day: "2025-01-01", Files: files{"v.env": "RUNC=1.2.4\r\n"}}, commit{Day: "2025-02-01", Files: files{"v.env": "RUNC=1.2.5\r\n"}})
	merge := gittest.Git(t, dir, "-c", "user.name=T", "-c", "user.email=t@example.invalid", "commit-tree", "-m", "merge", "-p", "HEAD~", "-p", "HEAD", "HEAD^{tree}")
	gittest.Git(t, dir, "update-ref", "HEAD", merge)
	recipe, err := Custom("mine", "runc", []string{"*.env"}, `^RUNC=(\S+)$`, false)
	if err != nil {
		t.Fatal(err)
	}
	if h, _ := walk(t, dir, "2025-03-01", recipe); h.Pin.Value != "1.2.4" {
		t.Errorf("before the merge: %s", h.Pin.Value)
	}
	if h, _ := walk(t, dir, "2099-01-01", recipe); len(h.Changes) != 2 || h.Changes[1].ID != merge {
		t.Errorf("after it: %+v", h.Changes)
	}
}

func TestNoPin(t *testing.T) {
	repo, err := gitrepo.Open(t.Context(), arrakis(t))
	if err != nil {
		t.Fatal(err)
	}
	asOf, _ := report.ParseDate("2025-01-15")
	if _, err := Walk(t.Context(), repo, Recipes()[0], asOf); !errors.Is(err, ErrNoPin) {
		t.Error(err)
	}
}

func FuzzFollow(f *testing.F) {
	f.Add("PIN = A\nA = B\nB = A\n")
	f.Add("PIN = \"${A}${A}\"\nA = \"$A$A{A}\"\n")
	recipe, _ := Custom("", "runc", nil, `PIN = (.*)`, false)
	f.Fuzz(func(t *testing.T, content string) {
		pin := Pin{rule: &recipe.rules[0]}
		if pin.follow([]byte(content), func(string) string { return "" }); len(pin.Value) > 2*maxValue {
			t.Errorf("a value of %d bytes", len(pin.Value))
		}
	})
}

func BenchmarkWalk(b *testing.B) {
	dir := gittest.New(b, gittest.Large(files{"pkg/flags.go": `const DefaultFirecrackerVersion = "v1.5.0"`})...)
	for b.Loop() {
		walk(b, dir, "2026-05-21")
	}
}
