package audit

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sandgauge/sandgauge/internal/advisory/installed"
	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

// HostKernel describes the running kernel. It is read once, and shared.
var HostKernel = sync.OnceValue(installed.Kernel)

// Around is what must be read while a sandbox runs, for its advisories to be judged.
type Around struct {
	// programs maps those of engine.Stack that were seen to their files.
	programs map[string]string
	devices  *report.Devices
}

// LookAround notes the programs that started a sandbox, and the devices of its VM.
// What started sandgauge itself is not the sandbox's.
func LookAround(s driver.Sandbox) (a Around) {
	if len(s.Members) == 0 {
		return a
	}
	subject := s.Members[0].Task
	if s.Engine.Name == engine.QEMU {
		a.devices = engine.QEMUDevices(subject.Args())
	}
	a.programs = map[string]string{}
	for t, err := host.ReadTask(subject.Parent); err == nil && t.PID != os.Getpid(); t, err = host.ReadTask(t.Parent) {
		if t.SharesOurRoot() || t.Exe() == "" { // a sandbox can call its own processes what it likes
			a.recognise(t)
		}
	}
	if mounts, _ := os.ReadFile("/proc/" + strconv.Itoa(subject.PID) + "/mountinfo"); bytes.Contains(mounts, []byte("/libnvidia-ml.so.")) && len(a.programs) > 0 {
		if path := host.FindProgram("nvidia-ctk"); path != "" {
			a.programs[engine.NVIDIA] = path
		}
	}
	return a
}

func (a Around) recognise(t host.Task) {
	args := t.Args()
	if len(args) == 0 {
		return
	}
	switch name := filepath.Base(args[0]); {
	case strings.HasPrefix(name, "containerd-shim"):
		a.programs[engine.Containerd] = daemon("containerd", filepath.Dir(t.Exe()))
		if slices.Contains(args, "moby") {
			a.programs[engine.Docker] = daemon("dockerd", filepath.Dir(t.Exe()))
		}
	case name == "conmon" && slices.Contains(args, "--exit-command"): // CRI-O's has none
		a.programs[engine.Podman] = args[min(slices.Index(args, "--exit-command")+1, len(args)-1)]
	case name == "codex" || name == "codex-linux-sandbox":
		a.programs[engine.Codex] = t.Exe()
	case strings.HasPrefix(name, "node") && len(args) > 1 && filepath.IsAbs(args[1]):
		if installed.NPMVersion(engine.SRT, args[1]) != "" {
			a.programs[engine.SRT] = args[1]
		}
	}
}

// daemon returns the program beside the shim, as a bundle such as k3s has it, or
// else the one on the PATH.
func daemon(name, shimFolder string) string {
	if path := host.FindProgram(filepath.Join(shimFolder, name)); filepath.IsAbs(shimFolder) && path != "" {
		return path
	}
	return host.FindProgram(name)
}

// builds holds the look-up of each program, since many sandboxes have the same.
var builds sync.Map

// Stack identifies the programs that were seen.
func (a Around) Stack(ctx context.Context) (stack []report.Engine) {
	for _, p := range engine.Stack {
		if path, seen := a.programs[p.Name]; seen {
			build, _ := builds.LoadOrStore([2]string{p.Name, path}, sync.OnceValue(func() report.Engine {
				resolved, _ := filepath.EvalSymlinks(path)
				return installed.Identify(context.WithoutCancel(ctx), p.Name, resolved, host.OnlyRootCanChange(resolved))
			}))
			stack = append(stack, build.(func() report.Engine)())
		}
	}
	return stack
}

// Fill adds what was seen, and the host's kernel, to a target whose engine is set.
func (a Around) Fill(ctx context.Context, ev *evidence.Target) {
	ev.Linux, ev.Stack, ev.Engine.Devices = HostKernel(), a.Stack(ctx), a.devices
}
