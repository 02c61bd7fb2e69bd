// Command vmm stands in for firecracker, its jailer and cloud-hypervisor,
// according to the name of its file. It refuses what they refuse, treats its
// streams as they do, and boots the real guest under QEMU's software emulation.
// It never opens /dev/kvm.
//
// The file "fault" beside it may hold "hang", "panic" or "echo". It notes its
// arguments there in "launch", and the settings that it understood, in the terms
// of its makers' API, in "settings". "booted" appears when the guest starts.
package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// beside is the stand-in's folder. It is "/" in a jail.
var beside = filepath.Dir(os.Args[0])

func main() {
	switch name := filepath.Base(os.Args[0]); {
	case slices.Equal(os.Args[1:], []string{"emulate"}):
		emulate()
	case name == "jailer":
		jailer()
	case name == "cloud-hypervisor":
		cloudHypervisor()
	default:
		firecracker()
	}
}

func refuse(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "Error: "+format+"\n", args...)
	os.Exit(1)
}

func check(err error) {
	if err != nil {
		refuse("%v", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func fault() string {
	text, _ := os.ReadFile(filepath.Join(beside, "fault"))
	return string(text)
}

func note(name string, content []byte) { _ = os.WriteFile(filepath.Join(beside, name), content, 0o644) }

// parse reads flags, of which only those in repeatable may come twice.
func parse(args []string, valued, switches, repeatable string) map[string]string {
	among := func(list, name string) bool { return slices.Contains(strings.Fields(list), name) }
	flags := map[string]string{}
	for i := 0; i < len(args); i++ {
		name, isFlag := strings.CutPrefix(args[i], "--")
		if _, twice := flags[name]; twice && !among(repeatable, name) {
			refuse("the argument '--%s' was provided more than once", name)
		}
		switch {
		case isFlag && among(switches, name):
			flags[name] = "on"
		case isFlag && among(valued+" "+repeatable, name) && i+1 < len(args):
			i++
			flags[name] = args[i]
		default:
			refuse("unexpected argument '%s'", args[i])
		}
	}
	return flags
}

// guest is what the emulator boots.
type guest struct {
	Kernel, Initrd, Cmdline string
	MiB                     int
	// Deaf is set if the serial line takes no input.
	Deaf bool
	// EndsOnReset is set if a reset ends the VMM, and else a power-off does.
	EndsOnReset bool
}

// boot runs the guest, and returns when the real VMM would exit.
func (g guest) boot(api string, bzImage bool, emulator *os.File) {
	if image := must(os.ReadFile(g.Kernel)); !strings.HasPrefix(string(image), "\x7fELF") && !bzImage {
		refuse("Cannot load kernel: invalid Elf magic number")
	}
	if archive := must(os.ReadFile(g.Initrd)); !strings.HasPrefix(string(archive), "070701") {
		refuse("the initrd is no newc archive")
	}
	if api != "" {
		defer must(net.Listen("unix", api)).Close()
	}
	note("launch", []byte(strings.Join(os.Args, " ")))
	check(json.NewEncoder(emulator).Encode(g))
	_, _ = io.Copy(io.Discard, emulator)
}

// startEmulator returns a socket to a process that will run QEMU on our streams
// until the socket closes, with the guest's files below root. It leaves our
// family, in which a second VMM would be an error.
func startEmulator(root string) *os.File {
	pair := must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	theirs := os.NewFile(uintptr(pair[1]), "")
	defer theirs.Close()
	cmd := exec.Command("setsid", "--fork", os.Args[0], "emulate")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdin, os.Stdout, os.Stderr, []*os.File{theirs}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "JAIL=" + root}
	check(cmd.Run())
	return os.NewFile(uintptr(pair[0]), "")
}

func emulate() {
	syscall.CloseOnExec(3)
	vmm := os.NewFile(3, "")
	var g guest
	if json.NewDecoder(vmm).Decode(&g) != nil {
		return
	}
	root := os.Getenv("JAIL")
	note("booted", nil)
	if fault() == "echo" {
		g.echo(root)
		return
	}
	cmd := exec.Command("sleep", fmt.Sprint(time.Hour.Seconds()))
	if fault() != "hang" {
		if fault() == "panic" {
			g.Cmdline += " rdinit=/absent"
		}
		cmd = exec.Command("qemu-system-x86_64", "-accel", "tcg", "-M", "q35", "-cpu", "qemu64,svm=off", "-m", fmt.Sprint(cmp.Or(g.MiB, 512)),
			"-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-chardev", "stdio,id=c,signal=off", "-serial", "chardev:c",
			"-kernel", root+g.Kernel, "-initrd", root+g.Initrd, "-append", g.Cmdline+" no_timer_check")
		if g.EndsOnReset { // without ACPI, a power-off only halts
			cmd.Args[len(cmd.Args)-1] += " acpi=off"
			cmd.Args = append(cmd.Args, "-no-reboot")
		}
	}
	if cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr; !g.Deaf {
		cmd.Stdin = os.Stdin
	}
	check(cmd.Start())
	go func() {
		_, _ = io.Copy(io.Discard, vmm)
		_ = cmd.Process.Kill()
	}()
	_ = cmd.Wait()
}

// echo plays a probe that holds, and says whether its release came as a line
// that a guest's terminal would pass on whole.
func (g guest) echo(root string) {
	const maxCanonical = 4095
	nonce := string(regexp.MustCompile(`"nonce":"(\w+)"`).FindSubmatch(must(os.ReadFile(root + g.Initrd)))[1])
	out := wire.NewEncoder(os.Stdout, nonce)
	check(cmp.Or(out.Encode(wire.Record{Step: wire.Step{Op: wire.Start}}), out.Encode(wire.Record{Step: wire.Step{Op: wire.Hold}})))
	if g.Deaf {
		refuse("the serial line takes no input")
	}
	if line := must(bufio.NewReader(os.Stdin).ReadString('\n')); !strings.Contains(line, nonce) || len(line) > maxCanonical {
		refuse("the guest got %d bytes that are no release", len(line))
	}
	fmt.Fprintln(os.Stderr, "the guest was released")
}
