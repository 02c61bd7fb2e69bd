package catalog

import "github.com/sandgauge/sandgauge/internal/format/report"

// The families.
const (
	MatrixFamily     report.Family = "matrix"
	EngineFamily     report.Family = "engine"
	PrimitiveFamily  report.Family = "primitive"
	SurfaceFamily    report.Family = "surface"
	ExposureFamily   report.Family = "exposure"
	LeakFamily       report.Family = "leak"
	LeakageFamily    report.Family = "leakage"
	LayerFamily      report.Family = "layer"
	CVEFamily        report.Family = "cve"
	HistoryFamily    report.Family = "history"
	CadenceFamily    report.Family = "cadence"
	FuzzingFamily    report.Family = "fuzzing"
	PinFamily        report.Family = "pin"
	PinHistoryFamily report.Family = "pin-history"
	HarnessFamily    report.Family = "harness"
)

// The paper's four questions.
const (
	ResistsEscape report.ID = "matrix/escape"
	HidesHost     report.ID = "matrix/recon"
	CanBeHardened report.ID = "matrix/hardening"
	IsPatched     report.ID = "matrix/patching"
)

// The engine.
const (
	EngineName    report.ID = "engine/name"
	EngineVersion report.ID = "engine/version"
	EngineClass   report.ID = "engine/class"
	EngineKernel  report.ID = "engine/kernel"
)

// The attack surface, and the counts of leaks.
const (
	PrimitiveCount  report.ID = "surface/primitives"
	KernelString    report.ID = "surface/kernel-string"
	DeviceCount     report.ID = "surface/devices"
	IoctlCount      report.ID = "surface/ioctls"
	Threads         report.ID = "surface/threads"
	ThreadsFiltered report.ID = "surface/threads-filtered"
	Ceiling         report.ID = "surface/ceiling"
	StartupCalls    report.ID = "surface/syscalls-startup"
	LightCalls      report.ID = "surface/syscalls-light"
	HeavyCalls      report.ID = "surface/syscalls-heavy"
	LeakCount       report.ID = "leakage/count"
	ExtraLeakCount  report.ID = "leakage/extra"
)

// The exposures.
const (
	RuntimeSocket    report.ID = "exposure/runtime-socket"
	HostRoot         report.ID = "exposure/host-root"
	HostDisk         report.ID = "exposure/host-disk"
	HostPID          report.ID = "exposure/host-pid"
	HostCapabilities report.ID = "exposure/dangerous-caps"
	HostSettings     report.ID = "exposure/kernel-settings"
	Privileged       report.ID = "exposure/privileged"
	Home             report.ID = "exposure/home"
	HostNetwork      report.ID = "exposure/host-net"
	ClusterToken     report.ID = "exposure/cluster-token"
	NestedKVM        report.ID = "exposure/nested-kvm"
)

// The layers.
const (
	Seccomp       report.ID = "layer/seccomp"
	AppArmor      report.ID = "layer/apparmor"
	SELinux       report.ID = "layer/selinux"
	UserNamespace report.ID = "layer/user-ns"
	CapDrop       report.ID = "layer/cap-drop"
	NoNewPrivs    report.ID = "layer/no-new-privs"
	PidsMax       report.ID = "layer/pids-max"
)

// The engine's history, and how a build keeps up.
const (
	CVECount         report.ID = "history/total"
	EscapeCount      report.ID = "history/escape"
	CadenceVerdict   report.ID = "cadence/verdict"
	DaysSinceBump    report.ID = "cadence/days-since-bump"
	ReleasesMissed   report.ID = "cadence/releases-missed"
	DaysUnpatched    report.ID = "cadence/days-unpatched"
	DisclosureModel  report.ID = "cadence/model"
	UpstreamLag      report.ID = "cadence/upstream-lag"
	UpstreamLagP95   report.ID = "cadence/upstream-lag-p95"
	UpstreamLagCount report.ID = "cadence/upstream-lag-n"
	RestartDue       report.ID = "cadence/restart-due"
	PinValue         report.ID = "pin/value"
	PinVersion       report.ID = "pin/version"
	PinSince         report.ID = "pin/since"
)

// Upstream's fuzzing.
const (
	FuzzingTier     report.ID = "fuzzing/tier"
	CreditedCVEs    report.ID = "fuzzing/credited"
	NobodyLooked    report.ID = "fuzzing/structurally-unmeasured"
	HarnessCount    report.ID = "fuzzing/harnesses"
	FuzzingInCI     report.ID = "fuzzing/ci"
	OSSFuzz         report.ID = "fuzzing/oss-fuzz"
	Syzbot          report.ID = "fuzzing/syzbot"
	CreditedCommits report.ID = "fuzzing/credited-commits"
)
