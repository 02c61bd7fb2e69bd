package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// attachPrograms copies a folder onto a disk in work. The lab host finds that by
// its label, and mounts it read-only at /opt/programs.
func attachPrograms(ctx context.Context, folder, work string) error {
	if err := need(tool{"mkfs.ext4", "e2fsprogs"}); err != nil {
		return err
	}
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return fmt.Errorf("-programs: %w", err)
	}
	const block, spare = 4 << 10, 64 << 20
	size, files := int64(0), 0
	if err := fs.WalkDir(os.DirFS(folder), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size, files = size+info.Size()+block, files+1
		}
		return err
	}); err != nil {
		return fmt.Errorf("-programs %s: %w", folder, err)
	}
	_, err = output(command(ctx, "", "mkfs.ext4", "-q", "-O", "^has_journal", "-b", fmt.Sprint(block), "-N", fmt.Sprint(files+100),
		"-L", "programs", "-d", folder, filepath.Join(work, "programs.img"), fmt.Sprint((size+size/10+spare)/block)))
	return err
}
