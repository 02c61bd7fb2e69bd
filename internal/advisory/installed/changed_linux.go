package installed

import (
	"os"
	"syscall"
	"time"
)

// changed returns when a file's inode last changed.
func changed(file os.FileInfo) time.Time {
	if stat, ok := file.Sys().(*syscall.Stat_t); ok {
		return time.Unix(stat.Ctim.Unix())
	}
	return time.Time{}
}
