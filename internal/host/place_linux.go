package host

import (
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func changeTime(st *syscall.Stat_t) time.Time { return time.Unix(st.Ctim.Unix()) }

// mountOf returns the id of the mount that holds a file, without opening it.
func mountOf(path string) string {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	_, rest, _ := strings.Cut(setting("/proc/self/fdinfo/"+strconv.Itoa(fd)), "mnt_id:\t")
	id, _, _ := strings.Cut(rest, "\n")
	return id
}
