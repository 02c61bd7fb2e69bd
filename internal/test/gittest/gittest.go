// Package gittest builds git repositories for tests.
package gittest

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// Deleted is the content that removes a file.
const Deleted = "\x00deleted"

// Files maps paths to their new content.
type Files map[string]string

// Commit is one commit to make.
type Commit struct {
	// Day is YYYY-MM-DD. The commit lands at noon UTC, and was written long before.
	Day     string
	Files   Files
	Message string
	// Tag names an annotated tag, made a day after the commit.
	Tag string
}

// New returns the path of a new repository with the commits on branch main. It
// has no checked-out files.
func New(t testing.TB, commits ...Commit) string {
	t.Helper()
	dir := t.TempDir()
	Init(t, dir, commits...)
	return dir
}

// Init is New in a folder of the caller's choice.
func Init(t testing.TB, dir string, commits ...Commit) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	var script strings.Builder
	const who = "Test <test@example.invalid>"
	for _, c := range commits {
		day, err := time.Parse(time.DateOnly, c.Day)
		if err != nil {
			t.Fatal(err)
		}
		noon := day.Add(12 * time.Hour).Unix()
		fmt.Fprintf(&script, "commit refs/heads/main\nauthor %s 1000000000 +0000\ncommitter %s %d +0000\ndata %d\n%s\n", who, who, noon, len(c.Message), c.Message)
		for path, content := range c.Files {
			if content == Deleted {
				fmt.Fprintf(&script, "D %s\n", path)
			} else {
				fmt.Fprintf(&script, "M 100644 inline %s\ndata %d\n%s\n", path, len(content), content)
			}
		}
		if c.Tag != "" {
			fmt.Fprintf(&script, "tag %s\nfrom refs/heads/main\ntagger %s %d +0000\ndata 0\n", c.Tag, who, noon+24*60*60)
		}
	}
	git(t, ".", nil, "init", "--quiet", "--initial-branch=main", dir)
	git(t, dir, strings.NewReader(script.String()), "fast-import", "--quiet")
}

// Git runs git in dir, apart from the user's own settings.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	return git(t, dir, nil, args...)
}

func git(t testing.TB, dir string, stdin io.Reader, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", args...)
	cmd.Dir, cmd.Stdin = dir, stdin
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// Large returns the history of a repository of gVisor's size: 4,200 Go files of
// 10 KiB in 10,000 commits. The first commit also has the given files.
func Large(files Files) []Commit {
	const count, commits = 4200, 10000
	source := func(n, revision int) (path, content string) {
		var text strings.Builder
		for line := 0; text.Len() < 10<<10; line++ {
			fmt.Fprintf(&text, "func step%d_%d(state *State) error { return state.advance(%d) }\n", n, line, n*line)
		}
		return fmt.Sprintf("pkg/p%d/q%d/f%d.go", n%40, n%600, n), fmt.Sprintf("// Revision %d.\n%s", revision, &text)
	}
	for n := range count {
		path, content := source(n, 0)
		files[path] = content
	}
	start := time.Date(2019, 1, 1, 0, 0, 0, 0, time.UTC)
	history := []Commit{{Day: start.Format(time.DateOnly), Files: files}}
	for i := 1; i < commits; i++ {
		path, content := source(i*7%count, i)
		history = append(history, Commit{Day: start.AddDate(0, 0, i/4).Format(time.DateOnly), Files: Files{path: content}, Message: "Change " + path})
	}
	return history
}
