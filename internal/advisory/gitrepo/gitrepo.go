// Package gitrepo reads a git repository that may be a stranger's.
//
// It uses only git's plumbing, which runs no hook, filter, pager or signature
// check that the repository could configure, and it allows no transport, so a
// partial clone cannot be made to fetch.
package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/text/bounded"
)

// maxOutput bounds what one git command may print.
const maxOutput = 256 << 20

// Repo is an open repository.
type Repo struct {
	// Dir is the absolute path.
	Dir string
	// Shallow reports that the oldest commits are missing.
	Shallow bool
}

// Open checks that dir is the top of a repository, bare or not, with commits.
func Open(ctx context.Context, dir string) (*Repo, error) {
	abs, err := filepath.Abs(dir)
	if err == nil {
		abs, err = filepath.EvalSymlinks(abs)
	}
	if info, statErr := os.Stat(abs); err != nil || statErr != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s: not a folder; give the path of a git clone", dir)
	}
	r := &Repo{Dir: abs}
	out, err := r.run(ctx, nil, "rev-parse", "--is-shallow-repository")
	if err != nil && strings.Contains(err.Error(), "not a git repository") {
		return nil, fmt.Errorf("%s: not a git repository; give the top folder of a clone", dir)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	r.Shallow = strings.TrimSpace(string(out)) == "true"
	if _, err := r.run(ctx, nil, "rev-parse", "--verify", "HEAD^{commit}"); err != nil {
		return nil, fmt.Errorf("%s: the repository has no commits", dir)
	}
	return r, nil
}

// environment is the user's, less what would point git at another repository,
// as it does inside a hook.
func environment(extra ...string) []string {
	local := []string{
		"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY",
		"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_PREFIX",
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(local, name)
	})
	return append(append(env, "LC_ALL=C", "GIT_TERMINAL_PROMPT=0"), extra...)
}

func (r *Repo) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"--no-pager", "--no-replace-objects", "-c", "core.fsmonitor=false"}, args)...)
	cmd.Dir = r.Dir
	cmd.Env = environment("GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1", "GIT_OPTIONAL_LOCKS=0", "GIT_CEILING_DIRECTORIES="+filepath.Dir(r.Dir))
	return cmd
}

func (r *Repo) run(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	cmd := r.command(ctx, args...)
	cmd.Stdin = stdin
	return output(cmd)
}

func output(cmd *exec.Cmd) ([]byte, error) {
	stdout, stderr := &bounded.Whole{Limit: maxOutput}, new(bounded.Tail)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, time.Second
	if err := cmd.Run(); err != nil {
		if stdout.Over {
			return nil, fmt.Errorf("git printed more than the limit of %d MiB", maxOutput>>20)
		}
		return nil, failure(err, *stderr)
	}
	return stdout.Data, nil
}

// failure returns git's own last complaint.
func failure(err error, stderr []byte) error {
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("git is not installed")
	}
	if i := bytes.LastIndex(stderr, []byte("fatal: ")); i >= 0 {
		line, _, _ := bytes.Cut(stderr[i+len("fatal: "):], []byte("\n"))
		quoted := strconv.Quote(string(line))
		return fmt.Errorf("git: %.300s", quoted[1:len(quoted)-1])
	}
	return fmt.Errorf("git: %w", err)
}

// Origin returns the address that the repository was cloned from, if it says.
func (r *Repo) Origin(ctx context.Context) string {
	out, _ := r.run(ctx, nil, "config", "--get", "remote.origin.url")
	return strings.TrimSpace(string(out))
}

// Commit is one commit. Its Date is the day on which it landed, in UTC: the
// committer's, since an author's date can be months older.
type Commit struct {
	ID string
	// Parent is the first parent, empty at the start of the history.
	Parent  string
	Date    report.Date
	Message string
}

// Short returns the start of the id.
func (c Commit) Short() string { return c.ID[:min(len(c.ID), 12)] }

// At returns the last commit that HEAD's branch had on a day.
func (r *Repo) At(ctx context.Context, day report.Date) (Commit, error) {
	end := day.Time().AddDate(0, 0, 1).Unix() - 1
	commits, err := r.list(ctx, "", "--max-count=1", "--first-parent", fmt.Sprintf("--min-age=%d", end), "HEAD", "--")
	switch {
	case err != nil:
		return Commit{}, err
	case len(commits) == 0 && r.Shallow:
		return Commit{}, fmt.Errorf("this shallow clone has no commit as old as %s; run git fetch --unshallow", day)
	case len(commits) == 0:
		return Commit{}, fmt.Errorf("the repository has no commit as old as %s", day)
	}
	return commits[0], nil
}

// Touching returns the commits on the first-parent line from a commit back that
// changed one of the paths, or all of them if there are no paths.
func (r *Repo) Touching(ctx context.Context, from string, paths ...string) ([]Commit, error) {
	args := []string{"--first-parent", from, "--"}
	for _, path := range paths {
		args = append(args, ":(literal)"+path)
	}
	return r.list(ctx, "", args...)
}

// Mentioning returns the commits since a day whose message holds one of the
// words, in any case.
func (r *Repo) Mentioning(ctx context.Context, from string, since report.Date, words ...string) ([]Commit, error) {
	args := []string{"--fixed-strings", "--regexp-ignore-case", fmt.Sprintf("--max-age=%d", since.Time().Unix())}
	for _, word := range words {
		args = append(args, "--grep="+word)
	}
	return r.list(ctx, "%B", append(args, from, "--")...)
}

// Lookup returns a commit, with its message, by its hexadecimal id.
func (r *Repo) Lookup(ctx context.Context, id string) (Commit, bool) {
	if id == "" || strings.Trim(id, "0123456789abcdef") != "" {
		return Commit{}, false
	}
	commits, err := r.list(ctx, "%B", "--max-count=1", id, "--")
	if err != nil || len(commits) == 0 {
		return Commit{}, false
	}
	return commits[0], true
}

func (r *Repo) list(ctx context.Context, message string, args ...string) ([]Commit, error) {
	out, err := r.run(ctx, nil, slices.Concat([]string{"rev-list", "--encoding=UTF-8", "--format=%x00%H %ct %P%x00" + message + "%x00"}, args)...)
	if err != nil {
		return nil, err
	}
	// Each commit is git's own "commit ID" line, then the two fields above.
	var commits []Commit
	for parts := range slices.Chunk(strings.Split(string(out), "\x00"), 3) {
		if len(parts) < 3 {
			break
		}
		fields := append(strings.Fields(parts[1]), "", "", "")
		commits = append(commits, Commit{ID: fields[0], Date: unixDay(fields[1]), Parent: fields[2], Message: parts[2]})
	}
	return commits, nil
}

func unixDay(seconds string) report.Date {
	n, _ := strconv.ParseInt(seconds, 10, 64)
	return report.DateOf(time.Unix(n, 0))
}
