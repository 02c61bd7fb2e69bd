package feed

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxRecord bounds one JSON value, and one entry of an archive. A file may
	// hold any number of values.
	maxRecord = 32 << 20
	// maxInnerArchive bounds an archive inside an archive, which is how the CVE
	// list is published. It is unpacked to a temporary file.
	maxInnerArchive = 4 << 30
)

var errTooLarge = fmt.Errorf("a record is larger than the limit of %d MiB", maxRecord>>20)

// Paths imports each path. If a flaw of the kernel becomes one to follow after its
// record may have been passed over, all are read once more, so that their order
// does not matter.
func (im *Importer) Paths(ctx context.Context, paths []string) error {
	for _, path := range paths {
		if err := im.Path(ctx, path); err != nil {
			return err
		}
	}
	second := &Importer{DB: im.DB, Today: im.Today}
	for _, path := range paths {
		if info, err := os.Stat(path); im.again && err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			if err := second.Path(ctx, path); err != nil {
				return err
			}
		}
	}
	im.Relevant, im.Changed = max(im.Relevant, second.Relevant), min(im.Changed+second.Changed, max(im.Relevant, second.Relevant))
	return nil
}

// Path imports a file, a zip archive, or every .json, .jsonl, .zip and .yaml
// file under a folder. Memory does not grow with the number of records that
// are about other software. A bad record is skipped; the error is for a path
// that cannot be read at all, or a bad advisory of the user's own.
func (im *Importer) Path(ctx context.Context, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	switch {
	case info.IsDir():
		return im.folder(ctx, f)
	case hasSuffix(path, ".yaml", ".yml"):
		return im.OwnFile(path)
	}
	in := bufio.NewReader(f)
	if magic, _ := in.Peek(2); string(magic) == "PK" {
		return im.archive(ctx, path, f, info.Size(), true)
	}
	im.stream(ctx, path, in)
	return ctx.Err()
}

// OwnPath imports the user's advisories from a YAML file, or from each one in a
// folder.
func (im *Importer) OwnPath(path string) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return im.OwnFile(path)
	}
	for _, entry := range entries {
		if !hidden(entry.Name()) && hasSuffix(entry.Name(), ".yaml", ".yml") {
			err = errors.Join(err, im.OwnFile(filepath.Join(path, entry.Name())))
		}
	}
	return err
}

func hasSuffix(name string, suffixes ...string) bool {
	for _, suffix := range suffixes {
		if strings.HasSuffix(strings.ToLower(name), suffix) {
			return true
		}
	}
	return false
}

// hidden covers .git, and the ._ twins that macOS puts in archives.
func hidden(name string) bool { return strings.HasPrefix(filepath.Base(name), ".") }

// folder lists in batches, since one folder may hold a whole feed.
func (im *Importer) folder(ctx context.Context, dir *os.File) error {
	for {
		entries, err := dir.ReadDir(256)
		for _, entry := range entries {
			path := filepath.Join(dir.Name(), entry.Name())
			wanted := entry.IsDir() || hasSuffix(path, ".json", ".jsonl", ".zip", ".yaml", ".yml") && regular(path, entry)
			if !wanted || hidden(path) {
				continue
			}
			if err := im.Path(ctx, path); ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				im.skip(path, errors.New(strings.TrimLeft(strings.TrimPrefix(err.Error(), path), ": ")))
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// regular leaves out pipes, which would block, and links to folders, which may
// loop. A dangling link is let through, to be reported.
func regular(path string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.Type().IsRegular()
	}
	info, err := os.Stat(path)
	return err != nil || info.Mode().IsRegular()
}

func (im *Importer) archive(ctx context.Context, name string, r io.ReaderAt, size int64, outermost bool) error {
	var whole bytes.Buffer
	in := bufio.NewReader(nil)
	err := eachEntry(r, size, func(entry string, open func() (io.Reader, error)) error {
		inner := outermost && hasSuffix(entry, ".zip")
		if hidden(entry) || !inner && !hasSuffix(entry, ".json", ".jsonl") {
			return nil
		}
		where := name + ":" + summary(entry)
		content, err := open()
		if err == nil && inner {
			err = im.innerArchive(ctx, where, content)
		} else if err == nil {
			// The checksum comes last, and must hold before a record is believed.
			whole.Reset()
			if _, err = whole.ReadFrom(io.LimitReader(content, maxRecord+1)); whole.Len() > maxRecord {
				err = errTooLarge
			} else if err == nil {
				in.Reset(&whole)
				im.stream(ctx, where, in)
			}
		}
		if err != nil && ctx.Err() == nil {
			im.skip(where, err)
		}
		return ctx.Err()
	})
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (im *Importer) innerArchive(ctx context.Context, name string, content io.Reader) error {
	spool, err := os.CreateTemp("", "sandgauge-import-")
	if err != nil {
		return err
	}
	defer spool.Close()
	os.Remove(spool.Name()) // the open file outlives its name, so nothing can be left behind
	size, err := io.Copy(spool, io.LimitReader(content, maxInnerArchive+1))
	if err != nil {
		return err
	}
	if size > maxInnerArchive {
		return fmt.Errorf("larger than the limit of %d GiB", maxInnerArchive>>30)
	}
	return im.archive(ctx, name, spool, size, false)
}

// stream imports one JSON value, several in a row, or an array of them.
func (im *Importer) stream(ctx context.Context, name string, in *bufio.Reader) {
	if first, _ := in.Peek(1); len(first) == 1 && first[0] >= 0xEF { // a byte order mark
		in = bufio.NewReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	}
	start, _ := in.Peek(64)
	array := bytes.HasPrefix(bytes.TrimSpace(start), []byte("["))
	limited := &io.LimitedReader{R: in, N: maxRecord}
	decoder := json.NewDecoder(limited)
	if array {
		_, _ = decoder.Token() // the bracket that was just seen
	}
	var value json.RawMessage
	for n := 1; ctx.Err() == nil; n++ {
		where := name
		if array || n > 1 {
			where = fmt.Sprintf("%s, record %d", name, n)
		}
		var err error
		if array && !decoder.More() {
			if _, err = decoder.Token(); err == nil {
				return
			}
		} else {
			err = decoder.Decode(&value)
		}
		switch {
		case err == nil:
			im.Document(where, value)
			limited.N = maxRecord
			continue
		case limited.N == 0:
			im.skip(where, errTooLarge)
		case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) && array:
			im.skip(where, errors.New("the JSON is cut short"))
		case errors.Is(err, io.EOF) && n == 1:
			im.skip(where, errors.New("the file is empty"))
		case !errors.Is(err, io.EOF):
			im.skip(where, fmt.Errorf("not readable as JSON from here on: %w", err))
		}
		return
	}
}
