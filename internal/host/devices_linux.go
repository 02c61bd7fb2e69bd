package host

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// The values of struct bpf_cgroup_dev_ctx, from linux/bpf.h.
const (
	blockDevice, charDevice    = 1, 2
	mayMake, mayRead, mayWrite = 1, 2, 4
)

// deviceRule says whether a cgroup allows one access to one device.
type deviceRule func(kind, major, minor, access uint32) (bool, error)

// makeable returns the host's devices that a process's cgroup would let it make
// with mknod(2) and then open, or why that is not known.
func makeable(pid int) (items []wire.Item, unread string) {
	allows, err := deviceRules(pid)
	for _, d := range hostDevices() {
		if err != nil {
			break
		}
		kind := map[wire.NodeType]uint32{wire.Block: blockDevice, wire.Char: charDevice}[d.Node.Type]
		var major, minor uint32
		_, _ = fmt.Sscanf(d.Node.Device, "%d:%d", &major, &minor) // it is ours
		errno := func(access uint32) string {
			ok, failed := allows(kind, major, minor, access)
			if err = cmp.Or(err, failed); !ok {
				return "EPERM"
			}
			return ""
		}
		d.Node.ReadErrno, d.Node.WriteErrno = errno(mayRead), errno(mayWrite)
		if errno(mayMake) == "" && (d.Node.ReadErrno == "" || d.Node.WriteErrno == "") {
			items = append(items, d)
		}
	}
	if err != nil {
		return nil, "the workload could make device nodes, and its cgroup's rules for them could not be read; run as root"
	}
	return items, ""
}

func hostDevices() (items []wire.Item) {
	for line := range strings.Lines(setting("/proc/partitions")) {
		if f := strings.Fields(line); len(f) == 4 && f[0] != "major" {
			items = append(items, wire.Item{Name: "/dev/" + f[3], Node: &wire.Node{Type: wire.Block, Device: f[0] + ":" + f[1]}})
		}
	}
	// These two are there to be made, whether or not the host has a node for them.
	chars := map[string]string{"/dev/net/tun": wire.DeviceTUN, "/dev/mem": "1:1"}
	entries, _ := rawfile.List("/dev")
	for _, e := range entries {
		if e.Type()&fs.ModeCharDevice == 0 || e.Name() == "console" { // every runtime's rules allow that, for the container's own
			continue
		}
		if n, err := rawfile.Stat("/dev/" + e.Name()); err == nil && !n.Harmless() {
			chars["/dev/"+e.Name()] = n.Device
		}
	}
	for _, name := range slices.Sorted(maps.Keys(chars)) {
		items = append(items, wire.Item{Name: name, Node: &wire.Node{Type: wire.Char, Device: chars[name]}})
	}
	return items
}

func deviceRules(pid int) (deviceRule, error) {
	membership := setting(procPath(pid, "cgroup"))
	mounts := mountinfo.Parse([]byte(setting("/proc/self/mountinfo")))
	for _, m := range mounts {
		if m.Type == "cgroup" && slices.Contains(strings.Split(m.SuperOptions, ","), "devices") {
			_, dir, _ := strings.Cut(membership, ":devices:")
			dir, _, _ = strings.Cut(dir, "\n")
			list, err := readFile(path.Join(m.Point, strings.TrimPrefix(dir, m.Root), "devices.list"))
			return listedRules(string(list)), err
		}
	}
	for _, m := range mounts {
		if _, dir, ok := strings.Cut("\n"+membership, "\n0::"); ok && m.Type == "cgroup2" {
			return programRules(path.Join(m.Point, strings.TrimPrefix(dir, m.Root)))
		}
	}
	return nil, errors.New("no cgroup is mounted")
}

// listedRules reads devices.list, of cgroup v1: cgroups(7).
func listedRules(list string) deviceRule {
	return func(kind, major, minor, access uint32) (bool, error) {
		letter, mode := map[uint32]string{blockDevice: "b", charDevice: "c"}[kind], map[uint32]string{mayMake: "m", mayRead: "r", mayWrite: "w"}[access]
		for line := range strings.Lines(list) {
			if f := strings.Fields(line); len(f) == 3 && (f[0] == "a" || f[0] == letter) && strings.Contains(f[2], mode) {
				if ok, _ := path.Match(f[1], fmt.Sprintf("%d:%d", major, minor)); ok {
					return true, nil
				}
			}
		}
		return false, nil
	}
}

// programRules reads the BPF programs by which cgroup v2 decides. All must allow.
func programRules(cgroup string) (deviceRule, error) {
	dir, err := os.Open(cgroup)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	attached, err := link.QueryPrograms(link.QueryOptions{Target: int(dir.Fd()), Attach: ebpf.AttachCGroupDevice, QueryFlags: unix.BPF_F_QUERY_EFFECTIVE})
	if err != nil {
		return nil, err
	}
	var programs []asm.Instructions
	for _, a := range attached.Programs {
		code, err := instructionsOf(a.ID)
		if err != nil {
			return nil, err
		}
		programs = append(programs, code)
	}
	return func(kind, major, minor, access uint32) (bool, error) {
		for _, code := range programs {
			if ok, err := runDeviceProgram(code, [3]uint32{access<<16 | kind, major, minor}); !ok {
				return false, err
			}
		}
		return true, nil
	}, nil
}

func instructionsOf(id ebpf.ProgramID) (asm.Instructions, error) {
	program, err := ebpf.NewProgramFromID(id)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	info, err := program.Info()
	if err != nil {
		return nil, err
	}
	return info.Instructions()
}

var errInstruction = errors.New("an instruction that no runtime is known to use")

// runDeviceProgram knows the few instructions that runc, crun and systemd use.
func runDeviceProgram(code asm.Instructions, context [3]uint32) (bool, error) {
	var r [16]uint32
	for pc := 0; pc < len(code); pc++ {
		i := code[pc]
		operand, op := uint32(i.Constant), i.OpCode
		if op.Source() == asm.RegSource {
			operand = r[i.Src]
		}
		switch {
		case op.Class() == asm.LdXClass && i.Offset >= 0 && i.Offset < 12 && i.Offset%4+int16(op.Size().Sizeof()) <= 4:
			r[i.Dst] = context[i.Offset/4] >> (i.Offset % 4 * 8) & (1<<(8*op.Size().Sizeof()) - 1)
		case op.ALUOp() == asm.Mov:
			r[i.Dst] = operand
		case op.ALUOp() == asm.And:
			r[i.Dst] &= operand
		case op.ALUOp() == asm.RSh:
			r[i.Dst] >>= operand
		case op.JumpOp() == asm.Exit:
			return r[0] != 0, nil
		case i.Offset < 0:
			return false, errInstruction
		case op.JumpOp() == asm.Ja, op.JumpOp() == asm.JEq, op.JumpOp() == asm.JNE:
			if op.JumpOp() == asm.Ja || (r[i.Dst] == operand) == (op.JumpOp() == asm.JEq) {
				pc += int(i.Offset)
			}
		default:
			return false, errInstruction
		}
	}
	return false, errInstruction
}
