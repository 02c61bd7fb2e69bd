// Package store keeps the user's advisory database in one file.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/text/plaintext"
)

const maxFile = 64 << 20

// DefaultPath returns where the database is kept unless the user says
// otherwise, or "" if the user has no home.
func DefaultPath() string {
	dir := os.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(dir) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(home, ".local", "share")
	}
	return filepath.Join(dir, "sandgauge", "db.json")
}

// Load returns the built-in database with the file's additions, not yet
// resolved, and whether there is such a file.
func Load(path string) (db *upstream.DB, exists bool, err error) {
	if db, err = upstream.Seed(); err != nil || path == "" {
		return db, false, err
	}
	data, err := userfile.Read(path, maxFile)
	if absent(path, err) {
		return db, false, nil
	} else if err != nil {
		return nil, true, err
	}
	stored, err := upstream.Decode(plaintext.Clean(data))
	if err != nil {
		return nil, true, fmt.Errorf("%s: %w; remove the file to go back to the built-in database", path, err)
	}
	db.Absorb(stored)
	return db, true, nil
}

// absent also covers a home that is not this user's, as under setpriv or su
// without a login, and a HOME such as /dev/null.
func absent(path string, err error) bool {
	if errors.Is(err, fs.ErrPermission) {
		_, err := os.Lstat(path)
		return err != nil
	}
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Change applies edit to the database and stores the result in one step. If
// edit fails, the file is as it was. Writers wait for each other; readers never
// wait.
func Change(ctx context.Context, path string, edit func(*upstream.DB) error) error {
	if path == "" {
		return errors.New("there is no home folder to keep the database in; set SANDGAUGE_DB to a file")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return fmt.Errorf("%w; set SANDGAUGE_DB to a file that can be written", err)
	}
	// The lock is on the folder, because the file is replaced.
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := lock(ctx, dir); err != nil {
		return fmt.Errorf("locking %s: %w", dir.Name(), err)
	}
	sweep(dir.Name())
	db, _, err := Load(path)
	if err != nil {
		return err
	}
	if err := edit(db); err != nil {
		return err
	}
	data, err := db.Encode()
	if err != nil {
		return err
	}
	// What could not be read back must not replace what can.
	if _, err := upstream.Decode(data); err != nil {
		return err
	}
	if len(data) > maxFile {
		return fmt.Errorf("the database would be larger than the limit of %d MiB", maxFile>>20)
	}
	return userfile.Write(path, data, 0o644)
}

// sweep removes what a killed writer has left, where the file system cannot write a
// file with no name. A fresh one may be another command's output.
func sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		random, ours := strings.CutPrefix(entry.Name(), userfile.TempPrefix)
		if !ours || len(random) != len(rand.Text()) || random != strings.ToUpper(random) {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && time.Since(info.ModTime()) > time.Minute {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// lock polls, since a blocked flock(2) is restarted after Ctrl-C.
func lock(ctx context.Context, f *os.File) error {
	for {
		if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}
