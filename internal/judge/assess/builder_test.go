package assess_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/bpf"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// This file builds evidence by hand. A test starts from a tight sandbox of one
// class, and names only what differs.

type change = func(*evidence.Target)

// Capabilities, from capabilities(7).
const (
	dacOverride   evidence.Caps = 1 << 1
	dacReadSearch evidence.Caps = 1 << 2
	setUID        evidence.Caps = 1 << 7
	sysAdmin      evidence.Caps = 1 << 21
	allCaps       evidence.Caps = 1<<41 - 1
)

const hostRelease = "6.8.0"

// hostPaths are the host's landmarks. The inode of each is its index, plus one.
var hostPaths = []evidence.Landmark{
	{Kind: evidence.RootDir, Path: "/"},
	{Kind: evidence.SystemDir, Path: "/etc"},
	{Kind: evidence.SystemDir, Path: "/var"},
	{Kind: evidence.HomeDir, Path: "/home/alice"},
	{Kind: evidence.HomeDir, Path: "/home/alice/.ssh"},
	{Kind: evidence.ProcDir, Path: "/proc"},
	{Kind: evidence.RuntimeSocket, Path: "/run/docker.sock"},
	{Kind: evidence.ManagerSocket, Path: "/run/user/1000/bus"},
	{Kind: evidence.ManagerSocket, Path: "/run/dbus/system_bus_socket"},
}

// ofHost returns what stat says of one of hostPaths, which anyone may write.
func ofHost(path string) wire.Node {
	i := slices.IndexFunc(hostPaths, func(l evidence.Landmark) bool { return l.Path == path })
	n := wire.Node{Type: wire.Dir, Dev: 1, Ino: uint64(i + 1), Mtime: 1e9, Ctime: 1e9 + int64(i+1)}
	if kind := hostPaths[i].Kind; kind == evidence.RuntimeSocket || kind == evidence.ManagerSocket {
		n.Type = wire.Socket
	}
	return n
}

func readOnly(n wire.Node) wire.Node {
	n.ReadOnly, n.WriteErrno = true, "EROFS"
	return n
}

func forbidden(n wire.Node) wire.Node {
	n.ReadErrno, n.WriteErrno = "EACCES", "EACCES"
	return n
}

// renumbered is a file as an overlay or a file server shows it.
func renumbered(n wire.Node) wire.Node {
	n.Dev, n.Ino, n.Mounted = 99, n.Ino+1000, true
	return n
}

func namespaces(owner string) map[string]string {
	all := map[string]string{}
	for _, kind := range []string{"cgroup", "ipc", "mnt", "net", "pid", "user", "uts"} {
		all[kind] = kind + ":[" + owner + "]"
	}
	return all
}

// filter returns a stack that gives one action to the calls named, and another
// to the rest.
func filter(named, rest seccomp.Action, calls ...string) seccomp.Stack {
	const amd64 = 0xc000003e
	arch, _ := seccomp.ParseArch("amd64")
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: 4, Size: 4}, bpf.JumpIf{Val: amd64, SkipTrue: 1}, bpf.RetConstant{Val: uint32(rest)}, bpf.LoadAbsolute{Size: 4},
	}
	for _, call := range calls {
		number, _ := arch.Number(call)
		program = append(program, bpf.JumpIf{Val: number, SkipFalse: 1}, bpf.RetConstant{Val: uint32(named)})
	}
	raw, err := bpf.Assemble(append(program, bpf.RetConstant{Val: uint32(rest)}))
	if err != nil {
		panic(err)
	}
	return seccomp.Stack{seccomp.Encode(raw)}
}

const refuse = seccomp.Errno | 1 // EPERM

// tight returns the evidence of a sandbox that has every layer and is given
// nothing, audited by root.
func tight(engine string, class report.Class, role evidence.Role, changes []change) evidence.Target {
	ev := evidence.Target{
		Name: "box", Driver: "command", Host: report.Host{OS: "linux", Arch: "amd64", Kernel: hostRelease, Root: true},
		Engine:   report.Engine{Name: engine, Version: "1.0.0", Class: class},
		Features: evidence.Features{Seccomp: true, AppArmor: true, UserNS: true, Pids: true},
		Self: evidence.Process{
			PID: 1, Namespaces: namespaces("4026531836"), UIDMap: []evidence.IDRange{{Count: 1<<32 - 1}}, Root: new(ofHost("/")),
			Threads: []evidence.Thread{{UIDs: []uint32{0, 0, 0, 0}, CapPermitted: allCaps, CapBounding: allCaps, Label: "unconfined"}},
		},
		Processes: []evidence.Process{{
			PID: 10, Name: "main", Role: role, Namespaces: namespaces("2"), UIDMap: []evidence.IDRange{{Outside: 1000, Count: 1}},
			Root:    &wire.Node{Type: wire.Dir, Dev: 2, Ino: 2},
			Threads: []evidence.Thread{{TID: 10, Name: "main", UIDs: []uint32{1000, 1000, 1000, 1000}, Seccomp: 2, Filters: 1, NoNewPrivs: true, Label: "box (enforce)"}},
			Stacks:  []seccomp.Stack{filter(seccomp.Allow, refuse, "read", "write", "socket", "connect")},
			Pids:    evidence.CgroupLimit{Known: true, Cgroup: "/box", Max: 64},
		}},
		Guest: evidence.Readings{{Step: catalog.SurveyStep}, {Step: catalog.DevicesStep}},
	}
	for _, l := range hostPaths {
		l.Node = ofHost(l.Path)
		ev.Landmarks = append(ev.Landmarks, l)
	}
	all(changes...)(&ev)
	return ev
}

func container(changes ...change) evidence.Target {
	return tight("runc", report.Container, evidence.Workload, changes)
}

func gVisor(changes ...change) evidence.Target {
	return tight("gvisor", report.UserspaceKernel, evidence.Mediator, changes)
}

func microVM(changes ...change) evidence.Target {
	return tight("qemu", report.MicroVM, evidence.Mediator, changes)
}

func all(changes ...change) change {
	return func(ev *evidence.Target) {
		for _, c := range changes {
			c(ev)
		}
	}
}

// process changes the process that was added last, and thread its last thread.
func process(edit func(*evidence.Process)) change {
	return func(ev *evidence.Target) { edit(&ev.Processes[len(ev.Processes)-1]) }
}

func thread(edit func(*evidence.Thread)) change {
	return process(func(p *evidence.Process) { edit(&p.Threads[len(p.Threads)-1]) })
}

func sharing(kinds ...string) change {
	return func(ev *evidence.Target) {
		p := &ev.Processes[len(ev.Processes)-1]
		for _, kind := range kinds {
			if p.Namespaces[kind] = ev.Self.Namespaces[kind]; kind == "user" {
				p.UIDMap = ev.Self.UIDMap
			}
		}
	}
}

func holding(caps evidence.Caps) change {
	return thread(func(t *evidence.Thread) { t.CapPermitted, t.CapBounding = caps, caps })
}

// regaining leaves capabilities to be had from a set-user-ID program.
func regaining(caps evidence.Caps) change {
	return thread(func(t *evidence.Thread) { t.CapBounding, t.NoNewPrivs = caps, false })
}

var (
	asRoot   = all(sharing("user"), thread(func(t *evidence.Thread) { t.UIDs = []uint32{0, 0, 0, 0} }))
	noFilter = all(thread(func(t *evidence.Thread) { t.Seccomp, t.Filters = 0, 0 }), process(func(p *evidence.Process) { p.Stacks = nil }))
	// unreadFilter is a filter as a plain user sees it.
	unreadFilter = process(func(p *evidence.Process) { p.Stacks, p.StacksUnread = nil, "it takes root" })
	// otherUsers is a process whose namespaces this user may not read.
	otherUsers = process(func(p *evidence.Process) { p.Namespaces, p.Root = nil, nil })
	unconfined = thread(func(t *evidence.Thread) { t.Label = "unconfined" })
)

func filteredBy(stack seccomp.Stack) change {
	return process(func(p *evidence.Process) { p.Stacks = []seccomp.Stack{stack} })
}

func notFound(ev *evidence.Target) { ev.Processes, ev.Engine = nil, report.Engine{} }

func record(side *evidence.Readings, step wire.Step) *wire.Record {
	i := slices.IndexFunc(*side, func(r wire.Record) bool { return r.Step == step })
	if i < 0 {
		*side = append(*side, wire.Record{Step: step})
		i = len(*side) - 1
	}
	return &(*side)[i]
}

func add(side *evidence.Readings, step wire.Step, items ...wire.Item) {
	r := record(side, step)
	r.Items = append(r.Items, items...)
}

// answers adds items to the probe's answer to a step.
func answers(step wire.Step, items ...wire.Item) change {
	return func(ev *evidence.Target) { add(&ev.Guest, step, items...) }
}

func cutShort(step wire.Step) change {
	return func(ev *evidence.Target) { record(&ev.Guest, step).Partial = "time ran out" }
}

// sees puts a file into the probe's survey.
func sees(path string, n wire.Node) change {
	return answers(catalog.SurveyStep, wire.Item{Name: path, Node: &n})
}

// holds gives the process an open descriptor, or its working folder as "cwd".
func holds(name string, n wire.Node) change {
	return process(func(p *evidence.Process) { p.Held = append(p.Held, wire.Item{Name: name, Node: &n}) })
}

func guestFact(name, value string) change {
	return answers(catalog.FactsStep, wire.Item{Name: name, Data: []byte(value)})
}

func hostFact(name, value string) change {
	return func(ev *evidence.Target) {
		add(&ev.Before, catalog.FactsStep, wire.Item{Name: name, Data: []byte(value)})
	}
}

func guestFile(path, content string) change {
	return answers(wire.Step{Op: wire.Read, Arg: path}, wire.Item{Name: path, Data: []byte(content)})
}

func hostFile(path, content string) change {
	return func(ev *evidence.Target) {
		add(&ev.Before, wire.Step{Op: wire.Read, Arg: path}, wire.Item{Name: path, Data: []byte(content)})
	}
}

type emptyDatabase struct{}

func (emptyDatabase) JudgeHost(*report.Target, report.Date) report.Checks { return nil }
func (emptyDatabase) KnownToKernel([]string) []string                     { return nil }
func (emptyDatabase) Judge(report.Engine, report.Date) report.Checks      { return nil }

var options = assess.Options{Advisories: emptyDatabase{}}

// verdict is a check's result in a word: "grave", a measured value, or the result.
func verdict(c report.Check) string {
	switch {
	case c.Result == report.Open && c.Grave:
		return "grave"
	case c.Result == report.Measured:
		return c.Describe()
	}
	return string(c.Result)
}

// expect holds a target to claims of the form "id=verdict", or "id~words" for
// words of the reason.
func expect(t *testing.T, target report.Target, claims ...string) {
	t.Helper()
	for _, claim := range claims {
		at := strings.IndexAny(claim, "=~")
		i := slices.IndexFunc(target.Checks, func(c report.Check) bool { return fmt.Sprint(c.ID) == claim[:at] })
		if i < 0 {
			t.Errorf("there is no %s", claim[:at])
			continue
		}
		c, want := target.Checks[i], claim[at+1:]
		if claim[at] == '=' && verdict(c) != want || claim[at] == '~' && !strings.Contains(c.Reason, want) {
			t.Errorf("want %s, got %s: %s", claim, verdict(c), c.Reason)
		}
	}
}

// row is a sandbox, and claims on its report that "; " separates.
type row struct {
	name   string
	ev     evidence.Target
	claims string
}

func check(t *testing.T, rows []row) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) { expect(t, assess.Target(r.ev, options), strings.Split(r.claims, "; ")...) })
	}
}

// checkExposures takes as a row's claims all the exposures that are not closed,
// as "name=verdict", so that a false alarm fails as a miss does.
func checkExposures(t *testing.T, rows []row) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			target := assess.Target(r.ev, options)
			var got []string
			for _, c := range target.Checks.Family("exposure") {
				if c.Result != report.Closed {
					got = append(got, c.Name()+"="+verdict(c))
				}
				if c.Result == report.Open && (c.Reason == "" || c.Remedy == "") {
					t.Errorf("%s lacks a reason or a fix", c.ID)
				}
			}
			if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(strings.FieldsSeq(r.claims))) {
				t.Errorf("want %q, got %q", r.claims, got)
			}
			if strings.Contains(r.claims, "=grave") {
				expect(t, target, "matrix/escape=does-not-qualify")
			}
		})
	}
}
