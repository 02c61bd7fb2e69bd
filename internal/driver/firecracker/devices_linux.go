package firecracker

import "golang.org/x/sys/unix"

func allowsDevices(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) != nil || fs.Flags&unix.ST_NODEV == 0
}
