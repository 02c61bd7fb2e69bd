package gitrepo

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/text/bounded"
)

// MaxFile bounds a file that is read. A larger one counts as unread.
const MaxFile = 4 << 20

// File is a regular file in one commit.
type File struct {
	Path string
	// Blob is the id of its content.
	Blob string
}

// Files lists the regular files of a commit.
func (r *Repo) Files(ctx context.Context, commit string) ([]File, error) {
	out, err := r.run(ctx, nil, "ls-tree", "-r", "-z", "--full-tree", commit)
	var files []File
	for entry := range strings.SplitSeq(string(out), "\x00") {
		about, path, _ := strings.Cut(entry, "\t")
		if strings.HasPrefix(about, "100") { // MODE TYPE ID, and neither a link nor a submodule
			files = append(files, File{path, about[strings.LastIndexByte(about, ' ')+1:]})
		}
	}
	return files, err
}

// Replaced returns, for each of the commits, the files that it changed or
// removed, as they were in its first parent.
func (r *Repo) Replaced(ctx context.Context, commits []Commit) (map[string][]File, error) {
	var pairs bytes.Buffer
	for _, c := range commits {
		fmt.Fprintln(&pairs, strings.TrimSpace(c.ID+" "+c.Parent))
	}
	out, err := r.run(ctx, &pairs, "diff-tree", "--stdin", "-r", "-z", "--no-renames", "--no-abbrev", "--diff-filter=MDT")
	replaced := map[string][]File{}
	commit := ""
	for fields := strings.Split(string(out), "\x00"); len(fields) > 1; fields = fields[1:] {
		change := strings.Fields(fields[0]) // :OLDMODE NEWMODE OLDID NEWID STATUS
		if len(change) < 5 {
			commit = fields[0]
			continue
		}
		if fields = fields[1:]; strings.HasPrefix(change[0], ":100") {
			replaced[commit] = append(replaced[commit], File{fields[0], change[2]})
		}
	}
	return replaced, err
}

// Vendored reports whether a path holds a copy of another project's code.
func Vendored(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(dir string) bool {
		return slices.Contains([]string{"vendor", "vendored", "third_party", "third-party", "node_modules", "Godeps"}, dir)
	})
}

// Read calls visit with the content of each object: a blob's id, or
// COMMIT:PATH. The content is nil if there is no such file, if the clone lacks
// it, or if it is larger than MaxFile. It is good only until visit returns.
func (r *Repo) Read(ctx context.Context, objects []string, visit func(i int, content []byte)) error {
	for done := 0; done < len(objects); {
		n, err := r.batch(ctx, objects[done:], func(i int, content []byte) { visit(done+i, content) })
		done += n
		// In a partial clone git dies on a missing object, where it would otherwise
		// say "missing".
		if err != nil && !strings.Contains(err.Error(), "promisor") {
			return err
		} else if err != nil {
			visit(done, nil)
			done++
		}
	}
	return nil
}

// batch returns how many of the objects it visited.
func (r *Repo) batch(ctx context.Context, objects []string, visit func(int, []byte)) (int, error) {
	var names bytes.Buffer
	for _, name := range objects {
		fmt.Fprintln(&names, strings.ReplaceAll(name, "\n", "?"))
	}
	cmd := r.command(ctx, "cat-file", "--batch", "--buffer")
	stderr := new(bounded.Tail)
	cmd.Stdin, cmd.Stderr = &names, stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, failure(err, nil)
	}
	in := bufio.NewReaderSize(stdout, 1<<16)
	content := make([]byte, 0, 1<<16)
	for i := range objects {
		header, err := in.ReadString('\n')
		fields := strings.Fields(header) // ID TYPE SIZE, or NAME missing
		if err != nil || len(fields) < 2 {
			return i, stopped(cmd, stderr)
		}
		size, missing := strconv.Atoi(fields[len(fields)-1])
		wanted := missing == nil && size <= MaxFile && fields[1] == "blob"
		switch {
		case wanted:
			content = slices.Grow(content[:0], size+1)[:size+1]
			_, err = io.ReadFull(in, content)
		case missing == nil:
			_, err = in.Discard(size + 1)
		}
		switch {
		case err != nil:
			return i, stopped(cmd, stderr)
		case wanted:
			visit(i, content[:size])
		default:
			visit(i, nil)
		}
	}
	return len(objects), cmd.Wait()
}

// stopped ends a command whose output broke off, and says why it did.
func stopped(cmd *exec.Cmd, stderr *bounded.Tail) error {
	_ = cmd.Process.Kill() // it has most likely gone already
	_ = cmd.Wait()
	return failure(io.ErrUnexpectedEOF, *stderr)
}
