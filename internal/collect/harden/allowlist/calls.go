package allowlist

import "strings"

// always are the calls that a recording may miss and any program may need: those
// of signals, exits and aborts, of a contended lock or a growing heap, and those
// that the vDSO hands on where the clock has no fast path.
var always = strings.Fields(`exit exit_group rt_sigreturn rt_sigaction rt_sigprocmask sigaltstack restart_syscall getpid gettid tgkill
	futex sched_yield nanosleep clock_nanosleep clock_gettime gettimeofday brk mmap munmap mremap mprotect madvise write writev close`)

// probeCalls are what sandgauge's probe needs to start a workload, and to read and
// list what is around it. Without them nobody could audit the result.
var probeCalls = strings.Fields(`execve arch_prctl sched_getaffinity prlimit64 prctl clone wait4 pipe2 dup3 fcntl
	epoll_create1 epoll_ctl epoll_pwait eventfd2 openat read pread64 fstat newfstatat statfs faccessat readlinkat getdents64
	uname sysinfo getuid geteuid getgid getegid`)

// siblings are calls that do the same work, of which a C library picks one by its
// make or version. Those after a bar are newer than the rest: a library that gets
// ENOSYS for one falls back, so they are allowed only if they were seen.
var siblings = []string{
	"open openat | openat2 creat",
	"stat lstat fstat newfstatat | statx",
	"access faccessat | faccessat2",
	"readlink readlinkat",
	"statfs fstatfs",
	"mkdir mkdirat",
	"unlink rmdir unlinkat",
	"rename renameat | renameat2",
	"link linkat",
	"symlink symlinkat",
	"chmod fchmodat | fchmodat2",
	"chown lchown fchownat",
	"mknod mknodat",
	"dup2 dup3",
	"pipe pipe2",
	"fork vfork clone | clone3",
	"wait4 waitid",
	"poll ppoll",
	"select pselect6",
	"epoll_wait epoll_pwait | epoll_pwait2",
	"accept accept4",
	"read readv",
	"fsync fdatasync",
	"kill tkill tgkill",
}

// partners are calls that another run makes only if something is slow, fails or is
// there already, by the call that leads to them.
var partners = map[string]string{
	"fork": "wait4 kill", "vfork": "wait4 kill", "clone": "wait4 kill", "clone3": "wait4 kill",
	"connect": "poll getsockopt", "mkdir": "rmdir", "mkdirat": "unlinkat",
}

// privileged are calls that programs expect to be denied, and so are answered with
// EPERM. Many would take ENOSYS for a fault.
var privileged = strings.Fields(`chown fchown fchownat lchown mknod mknodat chroot mount umount2 pivot_root unshare setns ptrace capset
	setuid setgid setreuid setregid setresuid setresgid setgroups setpriority sched_setscheduler sethostname mlock mlockall`)

// optional are calls that a C library does without only if it gets ENOSYS. They
// have a rule of their own, since Docker 20.10 ignores a profile's default error.
var optional = strings.Fields(`clone3 close_range epoll_pwait2 faccessat2 fchmodat2 getrandom openat2 renameat2 rseq statx`)
