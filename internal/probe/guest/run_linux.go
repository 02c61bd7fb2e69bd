package guest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/survey"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

const (
	// holdLimit ends a hold that nobody releases, as when a launcher keeps
	// our output to itself until we exit. A long deadline stretches it: a busy
	// daemon may be slow to tell the host which process we are.
	holdLimit = 10 * time.Second
	// linger replaces a hold when there is no input to be released through.
	linger = time.Second
)

// probe is the state of one run inside a sandbox.
type probe struct {
	plan     wire.Plan
	releases chan wire.Release
	// unheard is set once a hold has run out: the next would too.
	unheard bool
	// deadline is when the probe gives up.
	deadline time.Time
	// hostMountInfo is our mount table as the host sees it.
	hostMountInfo []byte
	// trails are made while the probe first holds, and has nothing else to do.
	trails survey.Trail
	// walked is the part of the survey that only looks. It and primitives run once, and
	// may be begun ahead of their steps.
	walked     func() wire.Record
	primitives func() []wire.Item
	// chars holds the character devices that the survey found.
	chars []wire.Item
}

// Run executes the plan in this process, which must be on its main thread, and
// writes the records to standard output.
func Run(plan wire.Plan) error {
	limit := time.Duration(plan.Deadline) * time.Second
	p := &probe{plan: plan, releases: make(chan wire.Release, 1), deadline: time.Now().Add(limit)}
	p.walked, p.primitives = sync.OnceValue(p.walk), sync.OnceValue(primitives)
	time.AfterFunc(limit, func() { os.Exit(124) })
	if err := boot(plan.Boot); err != nil {
		return err
	}
	defer shutDown(plan.Boot)

	// The host has other ways to find us, so failure is no matter.
	name := append([]byte(plan.ProcessName()), 0)
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0)

	go p.listen()
	out := bufio.NewWriterSize(os.Stdout, 32<<10)
	enc := wire.NewEncoder(out, plan.Nonce)
	steps := append(append([]wire.Step{{Op: wire.Start}}, plan.Steps...), wire.Step{Op: wire.End})
	for _, step := range steps {
		record, isRead := read(step)
		if !isRead {
			// What is known goes out before anything that could hang or kill.
			if err := out.Flush(); err != nil {
				return err
			}
			record = p.do(step)
		}
		if err := enc.Encode(record); err != nil {
			return err
		}
		if step.Op == wire.Hold {
			if err := out.Flush(); err != nil {
				return err
			}
			p.landmarkTrails()
			if p.hold(); step.Arg == "" {
				p.workAhead()
			}
		}
	}
	err := out.Flush()
	// A runtime may drop the output that is under way when a container exits.
	for open := plan.Attended && err == nil; open; {
		_, open = <-p.releases
	}
	return err
}

func (p *probe) do(step wire.Step) wire.Record {
	r := wire.Record{Step: step}
	switch step.Op {
	case wire.Start, wire.Hold, wire.End:
	case wire.Facts:
		r.Items = facts((*batch).runHarmless)
	case wire.Survey:
		r = p.walked()
		confirm(r.Items, p.plan.HostDevices)
	case wire.Process:
		r.Items = process(p.plan)
	case wire.Primitives:
		r.Items = p.primitives()
	case wire.Features:
		r.Items = features()
	case wire.Devices:
		r.Items = devices(p.chars, p.plan.NoKVM)
	case wire.Connect:
		r.Items = connect(p.plan.Dials)
	case wire.Proxies:
		r = Proxies(os.Environ())
	case wire.Workload:
		// A workload that hangs must not cost the results that came before it.
		r.Items = []wire.Item{workload(step.Arg, p.plan.Command, time.Until(p.deadline)*2/3)}
	default:
		r.Partial = fmt.Sprintf("this probe does not know the step %q", step.Op)
	}
	return r
}

// workAhead begins two long steps on another processor. Under a filter, which could kill
// for them, the steps keep their order.
func (p *probe) workAhead() {
	planned := func(op wire.Op) bool { return slices.Contains(p.plan.Steps, wire.Step{Op: op}) }
	if runtime.NumCPU() > 1 && planned(wire.Survey) && planned(wire.Primitives) && !filtered() {
		go func() { p.walked(); p.primitives() }()
	}
}

func (p *probe) landmarkTrails() survey.Trail {
	if p.trails == nil {
		p.trails = survey.Trails(p.plan.Landmarks)
	}
	return p.trails
}

func (p *probe) walk() (r wire.Record) {
	table, _ := readFile("/proc/self/mountinfo", maxFile)
	if len(table) == 0 {
		table = p.hostMountInfo
	}
	here, _ := unix.Getwd()
	r, p.chars = survey.Walk(survey.Inside{}, mountinfo.Parse(table), survey.Sought{
		Trails: p.landmarkTrails(), Linked: p.plan.Linked, Scans: p.plan.Scans, Homes: []string{os.Getenv("HOME"), here},
	})
	if len(table) == 0 {
		r.Partial = "the sandbox has no mount table; mount /proc in it"
	} else if len(table) >= maxFile {
		r.Partial = "the mount table is too long"
	}
	return r
}

// listen passes on the host's releases, and closes the channel when the input
// ends.
func (p *probe) listen() {
	defer close(p.releases)
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 4*maxFile)
	for lines.Scan() {
		var r wire.Release
		if json.Unmarshal(bytes.TrimSpace(lines.Bytes()), &r) == nil && r.Nonce == p.plan.Nonce {
			p.releases <- r
		}
	}
}

func (p *probe) hold() {
	if p.unheard {
		return
	}
	limit := max(holdLimit, time.Duration(p.plan.Deadline)*time.Second/6)
	if p.plan.Attended {
		limit = time.Until(p.deadline)
	}
	select {
	case r, ok := <-p.releases:
		if !ok {
			time.Sleep(linger)
		}
		p.plan.Dials = append(p.plan.Dials, r.Dials...)
		if r.MountInfo != nil {
			p.hostMountInfo = r.MountInfo
		}
	case <-time.After(limit):
		p.unheard = true
	}
}

// ReadHost runs the steps that only read, in this process. It skips the rest.
func ReadHost(steps []wire.Step) []wire.Record {
	var records []wire.Record
	for _, step := range steps {
		if step.Op == wire.Facts {
			records = append(records, wire.Record{Step: step, Items: facts((*batch).runHere)})
		} else if r, ok := read(step); ok {
			records = append(records, r)
		}
	}
	return records
}
