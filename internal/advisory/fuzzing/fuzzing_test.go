package fuzzing

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandgauge/sandgauge/internal/advisory/gitrepo"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/test/gittest"
)

type files = gittest.Files

const goHarness = "package p\n\nfunc FuzzParse(f *testing.F) {}\n"

func tree(t *testing.T, f files) string {
	t.Helper()
	return gittest.New(t, gittest.Commit{Day: "2026-01-01", Files: f})
}

func scanned(t testing.TB, dir string, o Options) (*Posture, report.Checks) {
	t.Helper()
	repo, err := gitrepo.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	db, _ := upstream.Embedded()
	o.AsOf, _ = report.ParseDate("2026-08-22")
	p, err := Scan(t.Context(), repo, db, o)
	if err != nil {
		t.Fatal(err)
	}
	return p, p.Judge(db, o.AsOf).Checks
}

func TestHarnesses(t *testing.T) {
	p, _ := scanned(t, tree(t, files{
		"a/deep/x_test.go": goHarness,
		"b/fuzzer.go":      "//go:build gofuzz\nfunc FuzzJSON(data []byte) int {",
		"c/t.rs":           "#![no_main]\nfuzz_target!(|data: &[u8]| {});",
		"d/t.c":            "char *glob = \"/*\";\nint\nLLVMFuzzerTestOneInput (uint8_t *buf, size_t len)\n{\n  HF_ITER (&buf, &len);\n}",
		"e/t.cc":           `extern "C" int LLVMFuzzerTestOneInput(const uint8_t *d, size_t n) { return 0; }`,
		"f/t.c":            "while (__AFL_LOOP(1000)) {}",
		"g/t.rs":           "use honggfuzz::fuzz;",
		"h/t.rs":           "fn main() { afl::fuzz!(|d: &[u8]| {}); }",
		"vendor/m/f.go":    goHarness,
		"x/testdata/f.go":  goHarness,
		"docs/fuzzing.md":  goHarness,
		"x/library.go":     "func Run(f *testing.F) {}\nfunc FuzzyMatch(s string) bool {",
		"x/comment.go":     "/*\n" + goHarness + "*/\nconst s = `\n" + goHarness + "`",
		"x/driver.c":       "int LLVMFuzzerTestOneInput(const uint8_t *d, size_t n);\n  return LLVMFuzzerTestOneInput(d, n);",
		"x/proof.rs":       "#[kani::proof]\n// fuzz_target!(|d| {});",
		"go.mod":           "require github.com/AdaLogics/go-fuzz-headers v0.0.0 // indirect",
	}), Options{})
	var got []string
	for _, h := range p.Harnesses {
		got = append(got, h.Place()+" "+h.What)
	}
	if diff := cmp.Diff([]string{"a/deep/x_test.go:3 Go", "b/fuzzer.go:2 go-fuzz", "c/t.rs:2 cargo-fuzz", "d/t.c:3 libFuzzer, honggfuzz",
		"e/t.cc:1 libFuzzer", "f/t.c:1 AFL", "g/t.rs:1 honggfuzz", "h/t.rs:1 AFL"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestCI(t *testing.T) {
	const workflow, nightly = ".github/workflows/ci.yml", "on:\n  schedule:\n    - cron: '0 0 * * *'\n"
	for _, tc := range []struct {
		files files
		want  string
	}{
		{files{workflow: "name: cargo fuzz run\n# cargo fuzz run x\nrun: cargo install cargo-fuzz\nrun: echo go test -fuzz=X\nrun: cargo build --features fuzzing"}, "none"},
		{files{workflow: "run: go test ./... -run Fuzz", "scripts/uncalled.sh": "go test -fuzz=X"}, "none"},
		{files{workflow: "run: shellcheck f.sh", "f.sh": "afl-fuzz -i in"}, "none"},
		{files{workflow: "run: make test", "Makefile": "fuzz:\n\tgo test -fuzz=X\ntest:\n\tgo test\n"}, "none"},
		{files{workflow: nightly + "run: cargo +nightly fuzz build"}, "builds " + workflow + ":4"},
		{files{".buildkite/pipeline.yaml": "- label: Syzkaller smoke test\n  command: make syzkaller-smoke-test"}, "smoke .buildkite/pipeline.yaml:2"},
		{files{workflow: "run: go test ./p \\\n  -fuzz FuzzParse"}, "runs " + workflow + ":1"},
		{files{workflow: "run: cargo install cargo-fuzz && cargo fuzz run x"}, "runs " + workflow + ":1"},
		{files{workflow: "run: make -j2 all", "Makefile": "all: fuzz\nfuzz:\n\t./hack/f.sh\n", "hack/f.sh": "\ngo test -fuzz=X"}, "runs hack/f.sh:2"},
		{files{workflow: "run: docker build -t f tests/f", "tests/f/Dockerfile": "COPY run.sh /bin", "tests/f/run.sh": "x=$(honggfuzz --run_time 9)"}, "runs tests/f/run.sh:1"},
		{files{workflow: "run: cargo fuzz run x", ".github/workflows/stale.yml": nightly}, "runs " + workflow + ":1"},
		{files{workflow: nightly + "uses: google/clusterfuzzlite/actions/run_fuzzers@v1"}, "scheduled " + workflow + ":4 " + workflow + ":3"},
	} {
		p, _ := scanned(t, tree(t, tc.files), Options{})
		got := string(p.CI)
		for _, e := range p.CIEvidence {
			got += " " + e.Place()
		}
		if got != tc.want {
			t.Errorf("%q: %s, want %s", tc.files, got, tc.want)
		}
	}
}

func TestTier(t *testing.T) {
	services := tree(t, files{
		"projects/mine/project.yaml": "language: go\nmain_repo: x\n", "projects/off/project.yaml": "disabled: true\n",
		"pkg/build/big.go": "type big struct{}", "docs/big/README.md": "x", "pkg/build/test.go": "type test struct{}",
	})
	bare, harnessed := tree(t, files{"README": "x"}), tree(t, files{"x_test.go": goHarness})
	gvisor := tree(t, files{"go.mod": "module gvisor.dev/gvisor\n"})
	for _, tc := range []struct {
		dir     string
		options Options
		want    string // tier, OSS-Fuzz, syzbot
	}{
		{bare, Options{}, "3 <nil> <nil>"},
		{harnessed, Options{}, "2 <nil> <nil>"},
		{bare, Options{Engine: "mine", OSSFuzz: services, Syzkaller: services}, "2 1 0"},
		{bare, Options{Engine: "off", OSSFuzz: services}, "3 0 <nil>"},
		{bare, Options{Engine: "big", Syzkaller: services}, "1 <nil> 1"},
		{bare, Options{Engine: "test", Syzkaller: services}, "3 <nil> 0"},
		{gvisor, Options{}, "1 0 1"},
		{gvisor, Options{Syzkaller: services}, "3 0 0"},
	} {
		_, checks := scanned(t, tc.dir, tc.options)
		if got := fmt.Sprint(checks.Get("fuzzing/tier").Value, checks.Get("fuzzing/oss-fuzz").Value, checks.Get("fuzzing/syzbot").Value); got != tc.want {
			t.Errorf("%+v: %s, want %s", tc.options, got, tc.want)
		}
	}
}

func TestCredits(t *testing.T) {
	_, checks := scanned(t, gittest.New(t,
		gittest.Commit{Day: "2020-01-01", Message: "Too old\n\nReported-by: syzbot+1@example.invalid"},
		gittest.Commit{Day: "2026-01-01", Message: "Fix a race\n\nReported-by: syzbot+2@example.invalid"},
		gittest.Commit{Day: "2026-01-02", Message: "Add a fuzzer, and enrol in OSS-Fuzz"},
		gittest.Commit{Day: "2026-01-03", Message: "Fix CVE-2025-52881\n\nThis was found by our own fuzzing."},
	), Options{Engine: "runc"})
	if least, _ := checks.Get("fuzzing/credited").Bounds(); least != 1 || checks.Get("fuzzing/credited-commits").Value != 2 {
		t.Errorf("%+v", checks)
	}
}

func FuzzText(f *testing.F) {
	f.Add(goHarness + "/* `\"")
	f.Add("all: a \\\n b\n\tcargo fuzz run x # y\n")
	f.Fuzz(func(t *testing.T, text string) {
		lines := 1 + strings.Count(text, "\n")
		if len(code(text, true)) != lines || len(commands(text, "all")) != lines {
			t.Error("line numbers have moved")
		}
		deed(text)
	})
}

func BenchmarkScan(b *testing.B) {
	dir := gittest.New(b, gittest.Large(files{"pkg/x_test.go": goHarness})...)
	for b.Loop() {
		scanned(b, dir, Options{})
	}
}
