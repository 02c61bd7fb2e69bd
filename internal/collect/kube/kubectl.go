// Package kube runs the probe in Kubernetes pods, through the user's own
// kubectl. Each pod belongs to a Job with a deadline, so the cluster cleans up
// whatever becomes of us.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/process"
	"github.com/sandgauge/sandgauge/internal/text/bounded"
)

// API is all that is asked of a cluster. Each method is one request to a path
// of its API server.
type API interface {
	// Get returns the answer as it comes, which for a watch is over minutes.
	Get(ctx context.Context, path string) (Stream, error)
	Create(ctx context.Context, path string, object []byte) error
	Delete(ctx context.Context, path string) error
	Attach(ctx context.Context, namespace, pod, container string) (Stream, error)
}

// Stream is a request that is under way. It ends with its context.
type Stream interface {
	io.ReadWriter
	// Close ends it. The error is what the other end complained of.
	Close() error
}

// Kubectl is the API as reached by a kubectl, and its global flags.
type Kubectl []string

func (k Kubectl) with(args ...string) []string { return slices.Concat(k, args) }

// Namespace returns that of the current context. It asks no cluster.
func (k Kubectl) Namespace(ctx context.Context) (string, error) {
	name, err := process.Step(ctx, k.with("config", "view", "--minify", "--output=jsonpath={.contexts[0].context.namespace}"), nil)
	if process.Said(err, "current-context must exist") {
		// In a pod, kubectl needs no context. Elsewhere it would then try a port
		// on this machine that the user never gave.
		if own, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace"); err == nil {
			return strings.TrimSpace(string(own)), nil
		}
		return "", errors.New("kubectl has no current context; set KUBECONFIG, or give --context")
	}
	return cmp.Or(name, "default"), complaint(err)
}

// Create implements API.
func (k Kubectl) Create(ctx context.Context, path string, object []byte) error {
	return complaint(process.Make(ctx, k.with("create", "--raw", path, "--filename=-"), bytes.NewReader(object)))
}

// Delete implements API.
func (k Kubectl) Delete(ctx context.Context, path string) error {
	_, err := process.Step(ctx, k.with("delete", "--raw", path), nil)
	return complaint(err)
}

// Get implements API.
func (k Kubectl) Get(ctx context.Context, path string) (Stream, error) {
	return start(ctx, k.with("get", "--raw", path))
}

// Attach implements API.
func (k Kubectl) Attach(ctx context.Context, namespace, pod, container string) (Stream, error) {
	return start(ctx, k.with("attach", "--stdin", "--quiet", "--namespace="+namespace, "--container="+container, "pod/"+pod))
}

// complaint gives kubectl's own words for its exit.
func complaint(err error) error {
	exit, ok := errors.AsType[*driver.Exit](err)
	if !ok {
		return err
	}
	var lines []string
	for line := range strings.Lines(string(exit.Stderr)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "Warning: ") {
			lines = append(lines, line)
		}
	}
	return errors.New(cmp.Or(strings.Join(lines, " "), "kubectl ended with "+exit.Status))
}

// running is a kubectl whose streams are ours.
type running struct {
	io.Reader
	io.WriteCloser
	cmd    *exec.Cmd
	stop   context.CancelFunc
	stderr bounded.Head
}

func start(ctx context.Context, argv []string) (Stream, error) {
	ctx, stop := context.WithCancel(ctx)
	r := &running{cmd: exec.CommandContext(ctx, argv[0], argv[1:]...), stop: stop}
	// In its own session, Ctrl-C reaches it only through ctx.
	r.cmd.Stderr, r.cmd.SysProcAttr, r.cmd.WaitDelay = &r.stderr, &syscall.SysProcAttr{Setsid: true}, time.Second
	r.cmd.Cancel = func() error { return syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL) }
	var errIn, errOut error
	r.WriteCloser, errIn = r.cmd.StdinPipe()
	r.Reader, errOut = r.cmd.StdoutPipe()
	if err := cmp.Or(errIn, errOut, r.cmd.Start()); err != nil {
		stop()
		return nil, err
	}
	return r, nil
}

// Close lets kubectl pass on the end of the input, at which our programs exit.
func (r *running) Close() error {
	const grace = 5 * time.Second
	if r.WriteCloser.Close(); slices.Contains(r.cmd.Args, "attach") {
		defer time.AfterFunc(grace, r.stop).Stop()
	} else {
		r.stop()
	}
	_ = r.cmd.Wait() // what it said tells more
	if r.stop(); len(r.stderr) == 0 {
		return nil
	}
	return complaint(&driver.Exit{Status: r.cmd.ProcessState.String(), Stderr: r.stderr})
}
