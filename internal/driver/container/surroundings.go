package container

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sandgauge/sandgauge/internal/driver/process"
)

// This file gives a container the files and networks that its flags name, and
// takes away what that leaves on the host.

// File is the content of a file that a flag names.
type File struct {
	// Flag is completed with the file's path.
	Flag    string
	Content []byte
	// Shown, if set, are the flags that a dry run prints in its place.
	Shown []string
}

// Network is one that the container joins, and that may not exist yet.
type Network struct {
	Name string
	// Flags are those of network create.
	Flags []string
}

func (l *launch) writeFiles(context.Context) error {
	for i, f := range l.Files {
		if l.job.DryRun != nil && f.Shown != nil {
			l.Flags = slices.Concat(l.Flags, f.Shown)
			continue
		}
		path, err := l.job.Dir.Write(fmt.Sprint("setting-", i), bytes.NewReader(f.Content), 0o600)
		if err != nil {
			return err
		}
		l.Flags = slices.Concat(l.Flags, []string{f.Flag + path})
	}
	return nil
}

// borrowNetworks makes, under a name of ours, each network that does not exist.
func (l *launch) borrowNetworks(ctx context.Context) error {
	if len(l.Networks) == 0 || l.job.DryRun != nil {
		return nil
	}
	list, err := process.Step(ctx, l.command("network", "ls", "--format", "{{.Name}}"), nil)
	if err != nil {
		return err
	}
	for i, n := range l.Networks {
		at := slices.Index(l.Flags, "--network="+n.Name)
		if at < 0 || slices.Contains(strings.Fields(list), n.Name) {
			continue
		}
		ours := fmt.Sprintf("%s-%d", l.name, i)
		l.Flags = slices.Clone(l.Flags)
		l.Flags[at] = "--network=" + ours
		if err := l.make(ctx, slices.Concat(l.command("network", "create"), n.Flags, []string{ours}), nil, l.command("network", "rm", ours)); err != nil {
			return err
		}
	}
	return nil
}

// makingFolders is held by a launch for which the daemon makes folders. Another
// launch would take them for the user's own, and lose them while it runs.
var makingFolders sync.Mutex

// watchFolders returns the function that removes, if still empty, what the daemon
// makes among the user's files: a missing source of a bind mount, and a mount
// point or working folder inside one. They would stay there as root's.
func (l *launch) watchFolders() (remove func()) {
	all := mounts(l.Flags)
	for _, flag := range l.Flags {
		if dir, ok := strings.CutPrefix(flag, "--workdir="); ok {
			all = append(all, Mount{Target: dir})
		}
	}
	var wanted, missing []string
	sources := map[string]string{}
	for _, m := range all {
		if m.Type == "bind" {
			sources[filepath.Clean(m.Target)] = m.Source
		}
	}
	for _, inner := range all {
		target := filepath.Clean(inner.Target)
		for dir, below := target, ""; dir != below; dir, below = filepath.Dir(dir), dir {
			if source, ok := sources[dir]; ok {
				wanted = append(wanted, filepath.Join(source, strings.TrimPrefix(target, dir)))
			}
		}
	}
	if len(wanted) == 0 || l.job.DryRun != nil {
		return func() {}
	}
	makingFolders.Lock()
	for _, path := range wanted {
		for ; path != filepath.Dir(path); path = filepath.Dir(path) {
			if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
				break
			}
			missing = append(missing, path)
		}
	}
	if len(missing) == 0 {
		makingFolders.Unlock()
		return func() {}
	}
	return func() {
		defer makingFolders.Unlock()
		slices.Sort(missing)
		for _, path := range slices.Backward(missing) {
			if st, err := os.Lstat(path); err == nil && (st.IsDir() || st.Mode().IsRegular() && st.Size() == 0) {
				os.Remove(path)
			}
		}
	}
}
