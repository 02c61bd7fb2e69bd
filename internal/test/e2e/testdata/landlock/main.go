// Command landlock runs a program that may open no file but its own, and those
// below the paths that -read and -write name.
package main

import (
	"flag"
	"log"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	read = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	// all are the rights of Landlock's first version, and onFiles those of them
	// that a rule for a single file may name.
	all     = unix.LANDLOCK_ACCESS_FS_MAKE_SYM<<1 - 1
	onFiles = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE
)

func main() {
	runtime.LockOSThread()
	allowed := map[string]uint64{os.DevNull: read}
	flag.Func("read", "allow reading below this path", func(path string) error { allowed[path] |= read; return nil })
	flag.Func("write", "allow everything below this path", func(path string) error { allowed[path] |= all; return nil })
	flag.Parse()
	allowed[flag.Arg(0)] |= read

	handled := uint64(all)
	rules, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		log.Fatal("this kernel has no Landlock: ", errno)
	}
	for path, rights := range allowed {
		file, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			log.Fatal(path, ": ", err)
		}
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			rights &= onFiles
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(file)}
		if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_ADD_RULE, rules, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule))); errno != 0 {
			log.Fatal(errno)
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		log.Fatal(err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rules, 0, 0); errno != 0 {
		log.Fatal(errno)
	}
	log.Fatal(unix.Exec(flag.Arg(0), flag.Args(), os.Environ()))
}
