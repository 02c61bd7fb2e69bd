package gitrepo

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/test/gittest"
)

func TestOpenRefuses(t *testing.T) {
	inside := filepath.Join(gittest.New(t, gittest.Commit{Day: "2025-01-01"}), "sub")
	if err := os.Mkdir(inside, 0o755); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]string{
		t.TempDir(): "not a git repository", inside: "not a git repository",
		"no/such/place": "not a folder", gittest.New(t): "has no commits",
	} {
		if _, err := Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Open(%s) = %v, want %q", dir, err, want)
		}
	}
}

func readAll(t *testing.T, repo *Repo, objects ...string) (contents []string) {
	t.Helper()
	err := repo.Read(t.Context(), objects, func(_ int, content []byte) {
		if content == nil {
			content = []byte("(unread)")
		}
		contents = append(contents, string(content))
	})
	if err != nil {
		t.Fatal(err)
	}
	return contents
}

func TestRead(t *testing.T) {
	dir := gittest.New(t, gittest.Commit{Day: "2025-01-01", Files: gittest.Files{"a b": "one", "empty": "", "d/huge": strings.Repeat("x", MaxFile+1)}})
	t.Setenv("GIT_DIR", t.TempDir()) // as inside a hook of another repository
	repo, err := Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	got := readAll(t, repo, "HEAD:d/huge", "HEAD:no such 1", "HEAD:d", "HEAD:empty", "HEAD:a b")
	if diff := cmp.Diff([]string{"(unread)", "(unread)", "(unread)", "", "one"}, got); diff != "" {
		t.Error(diff)
	}
}

// A partial clone asks its remote for what it lacks, by a command that the
// repository's own settings choose.
func TestRunsNothingThatTheRepositoryConfigures(t *testing.T) {
	origin := gittest.New(t, gittest.Commit{Day: "2025-01-01", Files: gittest.Files{"f": "old"}}, gittest.Commit{Day: "2025-02-01", Files: gittest.Files{"f": "new"}})
	gittest.Git(t, origin, "config", "uploadpack.allowFilter", "true")
	dir, marker := t.TempDir(), filepath.Join(t.TempDir(), "ran")
	gittest.Git(t, dir, "clone", "--quiet", "--filter=blob:none", "file://"+origin, ".")
	for _, key := range []string{"remote.origin.uploadpack", "core.fsmonitor", "core.pager", "diff.external", "gpg.program"} {
		gittest.Git(t, dir, "config", key, "touch "+marker+"; git-upload-pack")
	}

	repo, err := Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	commits, err := repo.Touching(t.Context(), "HEAD", "f")
	if err != nil || len(commits) != 2 {
		t.Fatalf("commits = %v, %v", commits, err)
	}
	replaced, err := repo.Replaced(t.Context(), commits)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := repo.Mentioning(t.Context(), "HEAD", report.Date{}, "x"); err != nil {
		t.Fatal(err)
	}
	got := readAll(t, repo, "HEAD:f", replaced[commits[0].ID][0].Blob, "HEAD~:f", "HEAD:f")
	if diff := cmp.Diff([]string{"new", "(unread)", "(unread)", "new"}, got); diff != "" {
		t.Error(diff)
	}
	if _, err := os.Stat(marker); err == nil {
		t.Fatal("a command from the repository's settings was run")
	}
	gittest.Git(t, dir, "cat-file", "-p", "HEAD~:f")
	if _, err := os.Stat(marker); err != nil {
		t.Error("plain git did not run it either, so this test shows nothing")
	}
}
