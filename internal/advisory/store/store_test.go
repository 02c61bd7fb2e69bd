package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

func add(id string) func(*upstream.DB) error {
	return func(db *upstream.DB) error {
		db.Project("runc").Put(upstream.Record{Kind: upstream.FromOSV, Name: id, Advisory: upstream.Advisory{ID: id}})
		return nil
	}
}

func TestWritersLoseNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "db.json")
	var writers errgroup.Group
	for i := range 6 {
		writers.Go(func() error { return Change(t.Context(), path, add(fmt.Sprint("GO-", i))) })
	}
	if err := writers.Wait(); err != nil {
		t.Fatal(err)
	}
	if err := Change(t.Context(), path, func(db *upstream.DB) error { return errors.Join(add("GO-9")(db), errors.New("failed")) }); err == nil {
		t.Error("a failed edit is no error")
	}
	seed, _ := upstream.Seed()
	db, exists, err := Load(path)
	if err != nil || !exists || len(db.Project("runc").Records) != len(seed.Project("runc").Records)+6 {
		t.Fatal(err, exists, db.Project("runc").Records)
	}
}

func TestWhatAKilledWriterLeftIsSwept(t *testing.T) {
	dir := t.TempDir()
	left, fresh, other := userfile.TempPrefix+rand.Text(), userfile.TempPrefix+rand.Text(), userfile.TempPrefix+"notes"
	for _, name := range []string{left, fresh, other} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o644); err != nil {
			t.Fatal(err)
		}
		if name != fresh {
			_ = os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-time.Hour))
		}
	}
	if err := Change(t.Context(), filepath.Join(dir, "db.json"), add("GO-1")); err != nil {
		t.Fatal(err)
	}
	for name, stays := range map[string]bool{left: false, fresh: true, other: true} {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != stays {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// A file from an older sandgauge keeps its records and its date, and does not
// bring back what a later review corrected.
func TestLaterReviewStands(t *testing.T) {
	for years, want := range map[int]string{-1: report.ClassEscape, 1: "other"} {
		path := filepath.Join(t.TempDir(), "db.json")
		err := Change(t.Context(), path, func(db *upstream.DB) error {
			db.Reviewed = report.DateOf(db.Reviewed.Time().AddDate(years, 0, 0))
			db.Find("CVE-2024-21626").Class = "other"
			return add("GO-1")(db)
		})
		db, _, loadErr := Load(path)
		if err != nil || loadErr != nil {
			t.Fatal(err, loadErr)
		}
		if got := db.Find("CVE-2024-21626").Class; got != want || db.Resolve().Find("GO-1") == nil {
			t.Errorf("reviewed %+d years: class %s, want %s and the record", years, got, want)
		}
	}
}

func TestDamagedFileIsKept(t *testing.T) {
	for content, want := range map[string]string{`{"schema":1,`: "not a sandgauge database", `{"schema":2}`: "newer than this sandgauge", `{}`: "it needs"} {
		path := filepath.Join(t.TempDir(), "db.json")
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		err := Change(t.Context(), path, add("GO-1"))
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || string(after) != content {
			t.Errorf("%s: %v, and the file is now %.20s", content, err, after)
		}
	}
}
