package scratch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// unmountBelow detaches what an engine left mounted in a folder. runsc leaves a
// network namespace there. A runtime that was given no mount namespace leaves
// the operator's volumes, and removing the folder would empty them.
func unmountBelow(dir string) error {
	for {
		table, err := os.ReadFile("/proc/self/mountinfo")
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		// The shortest is below no other, and takes those on it along.
		var point string
		for _, m := range mountinfo.Parse(table) {
			if strings.HasPrefix(m.Point, dir+"/") && (point == "" || len(m.Point) < len(point)) {
				point = m.Point
			}
		}
		if point == "" {
			return nil
		}
		// From a shared mount, the unmounting would spread to the operator's own.
		if err := unix.Mount("", point, "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
			return &os.PathError{Op: "unmount", Path: point, Err: err}
		}
		if err := unix.Unmount(point, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); err != nil {
			return &os.PathError{Op: "unmount", Path: point, Err: err}
		}
	}
}

// removeCgroups removes the cgroups of the given name, in every hierarchy. A
// runtime that is killed after making them, and before noting that it did,
// cannot find them again.
func removeCgroups(name string) error {
	var found []string
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.Contains(path+"/", "/"+name+"/") {
			found = append(found, path)
		}
		return nil // others' cgroups come and go
	})
	// A killed process takes a moment to leave its cgroup.
	deadline := time.Now().Add(killLimit)
	for _, path := range slices.Backward(found) {
		err := unix.Rmdir(path)
		for ; errors.Is(err, unix.EBUSY) && time.Now().Before(deadline); err = unix.Rmdir(path) {
			time.Sleep(time.Millisecond)
		}
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return &os.PathError{Op: "rmdir", Path: path, Err: err}
		}
	}
	return nil
}
