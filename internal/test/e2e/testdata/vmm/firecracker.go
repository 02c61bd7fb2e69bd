package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// jailSocket is where a jailed stand-in finds its emulator.
const jailSocket = 3

func firecracker() {
	flags := parse(os.Args[1:], "api-sock id seccomp-filter config-file level start-time-us", "no-api no-seccomp enable-pci boot-timer version", "")
	const version = "1.16.1"
	if flags["version"] != "" {
		fmt.Printf("Firecracker v%s\n\n", version)
		return
	}
	fmt.Printf("2026-01-01T00:00:00.000000000 [anonymous-instance:main] Running Firecracker v%s\n", version)
	text := must(os.ReadFile(flags["config-file"]))
	note("settings", text)
	var config struct {
		Boot struct {
			Kernel  string `json:"kernel_image_path"`
			Initrd  string `json:"initrd_path"`
			Cmdline string `json:"boot_args"`
		} `json:"boot-source"`
		Machine struct {
			MiB int `json:"mem_size_mib"`
		} `json:"machine-config"`
		Drives []any
		Logger struct {
			Path string `json:"log_path"`
		}
	}
	check(json.Unmarshal(text, &config))
	if config.Drives == nil {
		refuse("missing field `drives`")
	}
	must(os.OpenFile(config.Logger.Path, os.O_RDWR, 0)).Close()
	api := cmp.Or(flags["api-sock"], "/nowhere/firecracker.socket")
	if flags["no-api"] != "" {
		api = ""
	}
	var emulator *os.File
	if beside == "/" {
		emulator = os.NewFile(jailSocket, "")
	} else {
		emulator = startEmulator("")
	}
	guest{
		Kernel: config.Boot.Kernel, Initrd: config.Boot.Initrd, Cmdline: config.Boot.Cmdline, MiB: config.Machine.MiB,
		Deaf: must(os.Stdin.Stat()).Mode()&os.ModeNamedPipe == 0 && !isTerminal(), EndsOnReset: true,
	}.boot(api, false, emulator)
}

// jailer follows the steps of Firecracker's docs/jailer.md, but makes no device.
func jailer() {
	end := slices.Index(os.Args, "--")
	if end < 0 {
		refuse("the stand-in wants Firecracker's arguments after --")
	}
	flags := parse(os.Args[1:end], "id exec-file uid gid chroot-base-dir cgroup-version parent-cgroup", "new-pid-ns", "cgroup resource-limit")
	id, uid, gid := flags["id"], must(strconv.Atoi(flags["uid"])), must(strconv.Atoi(flags["gid"]))
	if !regexp.MustCompile(`^[a-zA-Z0-9-]{1,64}$`).MatchString(id) {
		refuse("invalid instance ID")
	}
	note("launch", []byte(strings.Join(os.Args, " ")))
	program := must(filepath.EvalSymlinks(flags["exec-file"]))
	name := filepath.Base(program)
	root := filepath.Join(must(filepath.EvalSymlinks(flags["chroot-base-dir"])), name, id, "root")
	check(os.MkdirAll(root, 0o755))
	check(os.WriteFile(filepath.Join(root, name), must(os.ReadFile(program)), 0o755))
	if controller, _, ok := strings.Cut(flags["cgroup"], "."); ok {
		check(os.MkdirAll(filepath.Join("/sys/fs/cgroup", controller, cmp.Or(flags["parent-cgroup"], name), id), 0o755))
	}
	if i := slices.Index(os.Args, "--config-file"); i > 0 {
		note("settings", must(os.ReadFile(root+os.Args[i+1])))
	}
	emulator := startEmulator(root)
	// Only this thread moves, and it is the one that starts the VMM.
	runtime.LockOSThread()
	check(syscall.Unshare(syscall.CLONE_NEWNS))
	check(cmp.Or(syscall.Mount("", "/", "", syscall.MS_SLAVE|syscall.MS_REC, ""), syscall.Mount(root, root, "", syscall.MS_BIND, "")))
	check(cmp.Or(os.Chdir(root), syscall.PivotRoot(".", "."), syscall.Unmount(".", syscall.MNT_DETACH), os.Chdir("/")))
	check(cmp.Or(os.Chmod("/", 0o700), os.Chown("/", uid, gid)))

	argv := slices.Concat([]string{"/" + name, "--id", id, "--start-time-us", "1"}, os.Args[end+1:])
	notePID := func(pid int) { check(os.WriteFile("/"+name+".pid", fmt.Append(nil, pid), 0o644)) }
	if flags["new-pid-ns"] != "" {
		session, _, _ := syscall.RawSyscall(syscall.SYS_GETSID, 0, 0, 0)
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles, cmd.Env = os.Stdin, os.Stdout, os.Stderr, []*os.File{emulator}, []string{}
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWPID, Setsid: int(session) == os.Getpid(), Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)},
		}
		check(cmd.Start())
		notePID(cmd.Process.Pid)
		return
	}
	notePID(os.Getpid())
	// A duplicate stays open across exec, unless it is the descriptor itself.
	check(syscall.Dup3(must(syscall.Dup(int(emulator.Fd()))), jailSocket, 0))
	check(cmp.Or(syscall.Setgid(gid), syscall.Setuid(uid)))
	check(syscall.Exec(argv[0], argv, nil))
}
