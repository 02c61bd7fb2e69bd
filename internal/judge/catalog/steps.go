package catalog

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// The steps whose answers more than one check uses.
var (
	FactsStep      = wire.Step{Op: wire.Facts}
	DevStep        = wire.Step{Op: wire.Glob, Arg: "/dev/*"}
	MountsStep     = wire.Step{Op: wire.Read, Arg: "/proc/self/mountinfo"}
	BootIDStep     = wire.Step{Op: wire.Read, Arg: "/proc/sys/kernel/random/boot_id"}
	DisksStep      = wire.Step{Op: wire.Read, Arg: "/proc/partitions"}
	SysFSStep      = wire.Step{Op: wire.Stat, Arg: "/sys"}
	SurveyStep     = wire.Step{Op: wire.Survey}
	PrimitivesStep = wire.Step{Op: wire.Primitives}
	DevicesStep    = wire.Step{Op: wire.Devices}
)

// GuestSteps returns what the probe does to answer every check. The attempts
// come last, so that a sandbox which kills the probe for one hides no reading.
// Those that always fork are the very last: after a fork, each page is copied again.
func GuestSteps() []wire.Step {
	var steps []wire.Step
	for _, l := range Leaks() {
		steps = addRoutes(steps, l.Routes)
	}
	for _, step := range slices.Concat(networkSteps(), limitSteps()) {
		steps = addRoutes(steps, []Route{{Step: step}})
	}
	steps = slices.DeleteFunc(steps, func(s wire.Step) bool { return s == FactsStep })
	steps = append(steps, deviceSteps()...)
	return append(steps, DevStep, SurveyStep, FactsStep, FeaturesStep, DevicesStep, ProcessStep, PrimitivesStep)
}

// HostSteps returns the reads that the guest's are compared with.
func HostSteps() []wire.Step {
	steps := []wire.Step{SysFSStep, TypingStep}
	for _, l := range Leaks() {
		steps = addRoutes(steps, l.HostRoutes())
	}
	for _, p := range Primitives {
		if p.Witness != "" {
			steps = append(steps, p.WitnessStep())
		}
	}
	return steps
}

// LaterHostSteps returns those of HostSteps that are read again after the guest's: what
// moves with time, and what starting a sandbox can add to. Where /sys shows that too,
// /proc or netlink has the same.
func LaterHostSteps() []wire.Step {
	moving := []string{
		"/proc/uptime", "/proc/loadavg", "/proc/meminfo", "/proc/interrupts", "/proc/modules", MountsStep.Arg, DisksStep.Arg, "/proc/diskstats", "/proc/net/*",
	}
	return slices.DeleteFunc(HostSteps(), func(s wire.Step) bool { return s != FactsStep && !MatchAny(moving, s.Arg) })
}

func addRoutes(steps []wire.Step, routes []Route) []wire.Step {
	for _, r := range routes {
		if !slices.Contains(steps, r.Step) {
			steps = append(steps, r.Step)
		}
	}
	return steps
}
