package feed

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

// zipOf takes names and contents in turn.
func zipOf(t testing.TB, method uint16, entries ...string) string {
	t.Helper()
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for entry := range slices.Chunk(entries, 2) {
		f, err := w.CreateHeader(&zip.FileHeader{Name: entry[0], Method: method})
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(f, entry[1])
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func write(t testing.TB, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFolder(t *testing.T) {
	n := 0
	record := func() string { n++; return osvText(fmt.Sprint("GO-2026-", n), "", upTo152) }
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(record())
	dir := t.TempDir()
	for name, content := range map[string]string{
		"deep/er/one.json": record(),
		"bom.json":         "\ufeff" + record(),
		"utf16.json":       wide,
		"array.json":       "\n[" + record() + ", 7, " + record() + "]",
		"lines.jsonl":      record() + "\n" + record() + "\n",
		"page.json":        `{"vulns":[` + record() + `]}`,
		"all.zip": zipOf(t, zip.Deflate, "a.json", record(), "bad.json", "{", "__MACOSX/._a.json", "junk",
			"cves.zip", zipOf(t, zip.Store, "b.json", record())),
		"flipped.zip":      strings.Replace(zipOf(t, zip.Store, "c.json", osvText("GO-0", "", upTo152)), "1.5.2", "1.0.2", 1),
		"cut.zip":          zipOf(t, zip.Store, "d.json", "{}")[:40],
		"empty.json":       "",
		"html.json":        "<html>",
		"other.json":       `{"name":"x"}`,
		"typed.json":       `{"id":"GO-0","aliases":"CVE-1"}`,
		"date.json":        `{"id":"GO-0","published":"yesterday"}`,
		"escape.json":      osvText("GO-0 /..", "", upTo152),
		"own.json":         `{"id":"CVE-2026-1234","engine":"runc"}`,
		"loose.json":       strings.NewReplacer(`"Go"`, `" GO"`, "T00:00:00Z", " 00:00:00+0000").Replace(record()),
		"README.md":        "not looked at",
		".git/config.json": "not looked at",
	} {
		write(t, filepath.Join(dir, name), content)
	}
	r := newRig(t)
	if err := r.Path(t.Context(), dir); err != nil {
		t.Fatal(err)
	}
	if r.Changed != n {
		t.Errorf("imported %d of %d good records", r.Changed, n)
	}
	slices.Sort(r.skipped)
	if diff := cmp.Diff([]string{
		"all.zip:bad.json: the JSON is cut short",
		"array.json, record 2: a JSON number is not a record",
		"cut.zip: not a whole zip archive",
		`date.json: "yesterday" is not a date`,
		"empty.json: the file is empty",
		`escape.json: "GO-0 /.." is not an advisory id such as CVE-2026-12345`,
		"flipped.zip:c.json: zip: checksum error",
		"html.json: not readable as JSON from here on: invalid character '<' looking for beginning of value",
		"other.json: not an OSV, CVE 5, NVD or GitHub record: it has no id",
		"own.json: this looks like an advisory of your own; name its file .yaml",
		`typed.json: "aliases" cannot be a JSON string`,
	}, r.skipped); diff != "" {
		t.Error(diff)
	}
}

// unrelated writes an archive of records about other software, and one about
// runc at the end. Over 65,535 entries it is in the Zip64 form.
func unrelated(t testing.TB, count int) string {
	t.Helper()
	var entries []string
	for i := range count {
		entries = append(entries, fmt.Sprint(i, ".json"), fmt.Sprintf(`{"id":"PYSEC-%d","affected":[{"package":{"ecosystem":"PyPI","name":"p%d"}}]}`, i, i))
	}
	return write(t, filepath.Join(t.TempDir(), "all.zip"), zipOf(t, zip.Store, append(entries, "bad.json", "{", "runc.json", osvText("GO-1", "", upTo152))...))
}

// heldDuring returns how much more memory is in use near the end of an import
// than before it.
func heldDuring(t testing.TB, path string) int64 {
	t.Helper()
	inUse := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	r := newRig(t)
	before, during := inUse(), int64(0)
	r.Skip = func(string, error) { during = inUse() }
	if err := r.Path(t.Context(), path); err != nil || r.Changed != 1 || during == 0 {
		t.Fatal(err, r.Changed)
	}
	return during - before
}

func TestMemoryDoesNotGrowWithTheArchive(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	if held := heldDuring(t, unrelated(t, 70_000)); held > 1<<20 {
		t.Errorf("%d KiB held", held>>10)
	}
}

func BenchmarkImportUnrelated(b *testing.B) {
	for _, count := range []int{1000, 100_000} {
		path := unrelated(b, count)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(heldDuring(b, path)>>10), "KiB-held")
			}
		})
	}
}

func FuzzZip(f *testing.F) {
	f.Add([]byte(zipOf(f, zip.Deflate, "a.json", "{}", "b/c.json", "[]")))
	f.Add([]byte(zipOf(f, zip.Store, "a.json", "{}")))
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = eachEntry(bytes.NewReader(data), int64(len(data)), func(name string, open func() (io.Reader, error)) error {
			if !bytes.Contains(data, []byte(name)) {
				t.Errorf("no entry is called %q", name)
			}
			content, err := open()
			if err == nil {
				_, err = io.Copy(io.Discard, content)
			}
			return err
		})
	})
}
