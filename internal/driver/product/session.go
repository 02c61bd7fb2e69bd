package product

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver"
)

//go:embed agent.sh
var agent string

const (
	// chunk bounds one read of the probe's output, and maxStderr of its errors.
	chunk     = 1 << 20
	maxStderr = 4 << 10
	// The wait between reads grows while the probe is silent.
	shortestWait = 10 * time.Millisecond
	longestWait  = 500 * time.Millisecond
)

// session runs the probe in a sandbox that has been created. It needs only
// uploads of text and short commands, which is all that every product has.
type session struct {
	box   Sandbox
	job   *driver.Job
	dir   string
	began time.Time
	sent  int
}

func (s *session) run(ctx context.Context) error {
	if err := s.start(ctx); err != nil {
		return err
	}
	ready, offset, wait := s.job.Ready, 0, shortestWait
	for {
		r, err := s.call(ctx, "read out %d %d", offset+1, chunk)
		if err != nil {
			return err
		}
		if _, err := s.job.Output.Write(r.data); err != nil {
			return err
		}
		if offset += len(r.data); len(r.data) > 0 {
			wait = shortestWait
		}
		if closed(ready) {
			ready = nil
			s.job.Found(s.find())
		}
		if closed(s.job.Done) {
			return nil
		}
		if r.status != "" && len(r.data) == 0 {
			stderr, _ := s.call(ctx, "read err 1 %d", maxStderr) // the status will do
			return &driver.Exit{Status: "exit status " + r.status, Stderr: []byte(s.box.Quote(string(stderr.data)))}
		}
		select {
		case line := <-s.job.Input:
			if err := s.send(ctx, line); err != nil {
				return err
			}
		case <-time.After(wait):
			wait = min(2*wait, longestWait)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// start also proves that the sandbox is up, which a create's answer does not.
func (s *session) start(ctx context.Context) error {
	output, err := s.box.Exec(ctx, "mkdir -p "+s.dir+" && uname -m")
	if err != nil {
		return err
	}
	machine := regexp.MustCompile(`(?m)^(x86_64|aarch64)\r?$`).FindString(output)
	arch, ok := map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[strings.TrimSpace(machine)]
	if !ok {
		return &driver.Refusal{Cause: "the sandbox must be x86_64 or aarch64, with a writable /tmp", Said: s.box.Quote(output)}
	}
	file, _, err := s.job.Probe.OpenArch(arch)
	if err != nil {
		return err
	}
	probe, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	if err := s.box.Upload(ctx, s.dir+"/agent.sh", agent); err != nil {
		return err
	}
	if err := s.box.Upload(ctx, s.dir+"/probe.txt", base64.StdEncoding.EncodeToString(probe)); err != nil {
		return err
	}
	_, err = s.call(ctx, "start %x", sha256.Sum256(probe))
	return err
}

// send goes through a file, since a line can be longer than a command may be.
func (s *session) send(ctx context.Context, line []byte) error {
	s.sent++
	name := fmt.Sprintf("input%d", s.sent)
	if err := s.box.Upload(ctx, s.dir+"/"+name, string(line)); err != nil {
		return err
	}
	_, err := s.call(ctx, "send %s", name)
	return err
}

// reply is what agent.sh answers.
type reply struct {
	// status is the probe's exit status, or empty while it runs.
	status string
	data   []byte
}

func (s *session) call(ctx context.Context, format string, args ...any) (reply, error) {
	output, err := s.box.Exec(ctx, "sh "+s.dir+"/agent.sh "+fmt.Sprintf(format, args...)+" </dev/null")
	if err != nil {
		return reply{}, err
	}
	r, ok := parseReply(output)
	if !ok {
		return reply{}, &driver.Refusal{Cause: "a command in the sandbox failed", Said: s.box.Quote(output)}
	}
	return r, nil
}

// parseReply picks the reply out of whatever a login shell adds to it.
func parseReply(output string) (r reply, ok bool) {
	_, rest, _ := strings.Cut(output, "@reply")
	head, rest, _ := strings.Cut(rest, "\n")
	body, _, whole := strings.Cut(rest, "@end")
	r.status = strings.TrimSpace(head)
	if !whole || len(r.status) > 3 || strings.Trim(r.status, "0123456789") != "" {
		return reply{}, false
	}
	var err error
	r.data, err = base64.StdEncoding.DecodeString(body)
	return r, err == nil
}
