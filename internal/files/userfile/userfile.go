// Package userfile reads the files that users bring and writes the ones that
// they ask for.
package userfile

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// TempPrefix starts the name that a file has until it replaces another.
const TempPrefix = ".sandgauge-"

// Read returns the content of a file of at most limit bytes.
func Read(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, describe(path, err)
	}
	defer f.Close()
	return ReadFrom(f, path, limit)
}

// ReadFrom is Read for a stream, called name in errors.
func ReadFrom(r io.Reader, name string, limit int64) ([]byte, error) {
	var size int64
	if f, ok := r.(fs.File); ok {
		if st, err := f.Stat(); err == nil && st.Mode().IsRegular() {
			if err := noteInput(name, st); err != nil {
				return nil, err
			}
			size = st.Size()
		}
	}
	if size > limit {
		return nil, tooLarge(name, limit)
	}
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	n, err := data.ReadFrom(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, describe(name, err)
	}
	if n > limit {
		return nil, tooLarge(name, limit)
	}
	return data.Bytes(), nil
}

func tooLarge(name string, limit int64) error {
	return fmt.Errorf("%s: larger than the limit of %d MiB", name, limit>>20)
}

// Write replaces the file at path in one step, so that a failure leaves the
// old content whole. The umask applies to perm. A path that is not a regular
// file, such as /dev/stdout or a pipe, is written in place.
func Write(path string, data []byte, perm fs.FileMode) error {
	return Stream(path, perm, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Stream is Write for content that is made as it is written.
func Stream(path string, perm fs.FileMode, content func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err == nil {
			err = cmp.Or(content(f), f.Close())
		}
		return describe(path, err)
	}
	target := path
	if err == nil {
		if err := conflict(old); err != nil {
			return err
		}
		perm &= old.Mode().Perm() // never widen what the user narrowed
		if target, err = filepath.EvalSymlinks(path); err != nil {
			return describe(path, err)
		}
	}
	temp := filepath.Join(filepath.Dir(target), TempPrefix+rand.Text())
	f, link := createUnnamed(temp, perm)
	if f == nil {
		if f, err = os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm); err != nil {
			return describe(path, err)
		}
	}
	if err = cmp.Or(content(f), f.Sync()); err == nil && link != nil {
		err = link()
	}
	if err = cmp.Or(err, f.Close()); err == nil {
		err = os.Rename(temp, target)
	}
	if err != nil {
		os.Remove(temp)
	}
	return describe(path, err)
}

// describe names the file as the user did, once, followed by the bare cause.
func describe(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
