package gitrepo

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

const fetchTimeout = 10 * time.Minute

// Tag is a tag of a commit.
type Tag struct {
	Name, Commit string
	// Date is the tagger's or, for a lightweight tag, the commit's.
	Date report.Date
}

// RemoteTags returns the tags of the repository at address. It fetches the
// tagged commits alone, without their history or files where the server can
// leave those out. The user's git settings for proxies and mirrors apply.
func RemoteTags(ctx context.Context, address string) ([]Tag, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	dir, err := os.MkdirTemp("", "sandgauge-tags-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	var out []byte
	for _, args := range [][]string{
		{"init", "--quiet", "--bare", "--template="},
		{"remote", "add", "--", "origin", address},
		{"-c", "gc.auto=0", "-c", "maintenance.auto=false", "fetch", "--quiet", "--depth=1", "--filter=tree:0", "origin", "refs/tags/*:refs/tags/*"},
		{"for-each-ref", "--format=%(refname:strip=2) %(creatordate:unix) %(objecttype) %(objectname) %(*objecttype) %(*objectname)", "refs/tags"},
	} {
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Dir, cmd.Env = dir, environment("GIT_DIR="+dir)
		if out, err = output(cmd); err != nil {
			return nil, err
		}
	}
	var tags []Tag
	for line := range strings.Lines(string(out)) {
		if f := strings.Fields(line); len(f) >= 4 && f[len(f)-2] == "commit" {
			tags = append(tags, Tag{Name: f[0], Date: unixDay(f[1]), Commit: f[len(f)-1]})
		}
	}
	return tags, nil
}
