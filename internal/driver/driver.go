// Package driver is the contract between an audit and the ways to launch a
// sandbox. Each way is a package below this one.
package driver

import (
	"context"
	"io"
	"os/exec"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/host/scratch"
)

// Driver runs the probe in one kind of sandbox.
type Driver interface {
	// Run makes a sandbox, runs the probe in it, and returns when the sandbox
	// is gone. It returns promptly when ctx ends.
	//
	// A nil error proves nothing: only the probe's records do. A launcher that
	// ran and ended is reported as an *Exit, whatever its status.
	Run(ctx context.Context, job *Job) error
}

// Sealed is a Driver whose sandbox can start while the host is still being read.
type Sealed interface {
	// IsSealed promises that Run passes on the job's Input, and that the sandbox
	// shares no file or network with the host: what its launch makes there, the
	// reading may or may not see.
	IsSealed() bool
}

// Job is one launch.
type Job struct {
	// Dir is the launch's own folder. The caller removes it.
	Dir   *scratch.Dir
	Probe Probe

	// Output takes all that the probe prints, at once or at the end, mixed
	// with any other text. When it fails, the launch is of no further use.
	Output io.Writer
	// Input yields what the probe's standard input should get. A driver that
	// cannot pass it on leaves the input closed, and the probe then lingers.
	Input <-chan []byte

	// Ready is closed when Output shows that the probe is holding for the host.
	Ready <-chan struct{}
	// Found is given the sandbox's processes, and releases the probe. Call it
	// once, while the probe holds: after Ready, or, if output comes only at
	// the end, as soon as the sandbox runs.
	Found func(Sandbox)
	// Done is closed when the probe's last record has arrived.
	Done <-chan struct{}

	// Start replaces cmd.Start for the launcher, so that it can be
	// traced or wrapped.
	Start func(*exec.Cmd) error

	// DryRun, if set, is given the command instead of its being run. Nothing
	// is started.
	DryRun func(argv []string)
}

// Probe is the program to run in the sandbox.
type Probe struct {
	// Open returns its file, made to boot in the given way, and the size.
	Open func(wire.Boot) (io.Reader, int64, error)
	// OpenArch returns its file for a machine of the given Go architecture.
	OpenArch func(arch string) (io.Reader, int64, error)
	// ProcessName is what it calls its process, unique to this launch.
	ProcessName string
}

// Install writes the probe into the job's folder, and returns its path.
func (j *Job) Install(name string, boot wire.Boot) (string, error) {
	file, _, err := j.Probe.Open(boot)
	if err != nil {
		return "", err
	}
	return j.Dir.Write(name, file, 0o755)
}

// Sandbox is a running sandbox as the host sees it.
type Sandbox struct {
	Engine  Engine
	Members []Member
	// Unseen says why there are no members.
	Unseen string
	// HostUnproven is that of evidence.Target.
	HostUnproven bool
	// Notes are for the report.
	Notes []string
	// Gaps are the settings that the sandbox turned out to lack.
	Gaps []evidence.Gap
}

// Engine is the program that makes a sandbox.
type Engine struct {
	// Name is that of report.Engine, or empty if it is none that we know.
	Name  string
	Class report.Class
	Path  string
}

// Member is one process of a sandbox.
type Member struct {
	host.Task
	Role evidence.Role
	// EngineFilter is that of evidence.Process.
	EngineFilter bool
}

// Exit is how a launcher ended.
type Exit struct {
	// Status is such as "exit status 1" or "signal: killed".
	Status string
	// Stderr is the end of its error output.
	Stderr []byte
}

func (e *Exit) Error() string { return e.Status }
