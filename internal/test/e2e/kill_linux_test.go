package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

var (
	killSeed = flag.Uint64("kill.seed", 1, "the seed of TestKills")
	kills    = flag.Int("kill.count", 200, "how many signals TestKills delivers")
)

// victim finds the process to signal, in the family of a running sandgauge.
type victim struct {
	name string
	is   func(tool, t host.Task) bool
}

var victims = []victim{
	{"the tool", func(tool, t host.Task) bool { return t.PID == tool.PID }},
	{"the launcher", func(tool, t host.Task) bool {
		return t.Parent == tool.PID && t.Session == t.PID && strings.Contains(strings.Join(t.Environ(), " "), "SANDGAUGE_LAUNCH=")
	}},
	// Behind a kernel of its own, the probe ends with its sentry or VMM.
	{"the probe", func(_, t host.Task) bool {
		return strings.HasPrefix(t.Name, "sg-") || strings.HasPrefix(t.Name, "qemu-") || slices.Index(t.Args(), "runsc-sandbox") == 0
	}},
}

// subject is one way to audit, with its result and duration when left alone.
type subject struct {
	args  []string
	whole report.Target
	takes time.Duration
}

// TestKills signals the tool, the launcher or the probe at random moments of an
// audit. The seed fixes who gets what, and how far into the audit.
func TestKills(t *testing.T) {
	s := newShell(t).needLocalEngines()
	learn := func(args ...string) subject {
		began := time.Now()
		return subject{args, s.report(0, "audit", args...).Targets[0], time.Since(began)}
	}
	var subjects []subject
	for _, engine := range localEngines {
		subjects = append(subjects, learn("--quick", engine), learn(engine))
	}
	vm := learn("--quick", "qemu", "--kernel", needQEMU(t))

	const lanes, vmEvery = 2, 25
	for lane := range lanes {
		t.Run(fmt.Sprint("lane ", lane), func(t *testing.T) {
			t.Parallel()
			s := newShell(t)
			folders := watchFolders(t, s.tmp)
			for n := lane; n < *kills && !t.Failed(); n += lanes {
				random := rand.New(rand.NewPCG(*killSeed, uint64(n)))
				sub, who := subjects[random.IntN(len(subjects))], victims[random.IntN(len(victims))]
				if n%vmEvery == 0 {
					sub = vm
				}
				signal := []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL}[random.IntN(3)]
				// A signal that comes too late is sent again, sooner.
				for delay, hit := time.Duration(random.Int64N(int64(sub.takes))), false; !hit; delay /= 2 {
					var faults []string
					hit, faults = s.strike(sub, who, signal, delay, folders)
					for _, fault := range faults {
						t.Errorf("number %d, audit %s, %v to %s after %v: %s", n, sub.args, unix.SignalName(signal), who.name, delay, fault)
					}
				}
			}
		})
	}
}

// strike runs one audit and signals the victim, as soon after the delay as that
// exists. It reports whether it did, and what is wrong afterwards.
func (s *shell) strike(sub subject, who victim, signal syscall.Signal, delay time.Duration, folders func() []string) (hit bool, faults []string) {
	var stdout, stderr bytes.Buffer
	cmd := s.command(slices.Concat([]string{"audit", "--format", "json"}, sub.args)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	tool, _ := host.ReadTask(cmd.Process.Pid)
	var family host.Tasks
	var programs []ebpf.ProgramID
	for time.Sleep(delay); !hit && tool.Alive(); {
		family, programs = host.AllTasks().Family(func(t host.Task) bool { return t.PID == tool.PID }), programsOf(tool)
		if i := slices.IndexFunc(family, func(t host.Task) bool { return !t.Dead && who.is(tool, t) }); i >= 0 {
			p, _ := os.FindProcess(family[i].PID) // a pidfd, so Alive vouches for it
			hit = family[i].Alive() && p.Signal(signal) == nil
			_ = p.Release()
		}
	}
	_ = cmd.Wait() // its state is judged below
	r := result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	faults = judgeCutAudit(s.t.(*testing.T), sub.whole, r, who.name == "the tool")

	if r.code < 0 {
		s.audit("control") // the next run sweeps up
	}
	return hit, append(faults, s.leftovers(family, programs, folders())...)
}

// judgeCutAudit wants the whole result, or one that does not read as clean.
func judgeCutAudit(t *testing.T, whole report.Target, r result, toolWasHit bool) []string {
	var doc report.Report
	switch err := json.Unmarshal([]byte(r.stdout), &doc); {
	case toolWasHit && err != nil && (r.code < 0 || r.code == 3 && r.stdout == "" && r.says("interrupted")):
		return nil
	case err != nil || !toolWasHit && r.code != 0 && r.code != 3:
		return []string{r.String()}
	case doc.Targets[0].Error != "":
		if expectNothingClean(t, doc.Targets[0]); r.code == 0 {
			return []string{"exit 0, though: " + doc.Targets[0].Error}
		}
		return nil
	}
	// A trial that is killed is run again, or leaves its layer untried.
	got := doc.Targets[0]
	whole.Checks = slices.DeleteFunc(slices.Clone(whole.Checks), func(c report.Check) bool {
		return c.Result == report.Stackable && got.Checks.Get(c.ID).Result == report.Off
	})
	return differences(whole, got, !toolWasHit)
}

func (s *shell) leftovers(family host.Tasks, programs []ebpf.ProgramID, folders []string) (left []string) {
	for _, t := range slices.Concat(family, s.marked()) {
		if t.Alive() {
			left = append(left, fmt.Sprintf("the process %d is left: %q", t.PID, t.Args()))
		}
	}
	files, _ := os.ReadDir(s.tmp)
	for _, file := range files {
		left = append(left, "the file "+file.Name()+" is left")
	}
	if mounts, _ := os.ReadFile("/proc/self/mountinfo"); bytes.Contains(mounts, []byte(s.tmp)) {
		left = append(left, "a mount is left")
	}
	for _, id := range folders {
		for _, cgroup := range cgroupsOf(id) {
			left = append(left, "the cgroup "+cgroup+" is left")
		}
	}
	// The kernel frees a program a moment after its last descriptor.
	for _, id := range programs {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
			p, err := ebpf.NewProgramFromID(id)
			if err != nil {
				break
			}
			if p.Close(); time.Now().After(deadline) {
				return append(left, fmt.Sprint("the trace is left: eBPF program ", id))
			}
		}
	}
	return left
}

// programsOf returns the eBPF programs that a process holds.
func programsOf(t host.Task) (ids []ebpf.ProgramID) {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", t.PID))
	for _, name := range descriptors {
		info, _ := os.ReadFile(name)
		_, rest, _ := strings.Cut(string(info), "prog_id:")
		var id ebpf.ProgramID
		if _, err := fmt.Sscan(rest, &id); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// watchFolders returns a function that lists the launches' folders made in dir
// since its last call. All that a launch makes is named after its folder.
func watchFolders(t *testing.T, dir string) func() []string {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err == nil {
		t.Cleanup(func() { unix.Close(fd) })
		_, err = unix.InotifyAddWatch(fd, dir, unix.IN_CREATE)
	}
	if err != nil {
		t.Fatal(err)
	}
	name, events := regexp.MustCompile(`sandgauge-[a-z2-7]{16}`), make([]byte, 64<<10)
	return func() []string {
		n, _ := unix.Read(fd, events)
		return name.FindAllString(string(events[:max(n, 0)]), -1)
	}
}
