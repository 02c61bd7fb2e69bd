// Package claude runs the probe in Claude Code's own sandbox. "claude mcp serve"
// offers the Bash tool with the user's settings, and needs no model and no login.
package claude

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/kballard/go-shellquote"
	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/process"
)

// Driver launches through Claude Code.
type Driver struct {
	Path string
	// Flags go before the subcommand, as --settings does.
	Flags []string
	// sandbox holds what harden adds to the settings of that name.
	sandbox map[string]any
}

// longestCommand is the most that the Bash tool waits.
const longestCommand = 10 * time.Minute

// Run implements driver.Driver. The tool returns a command's output only at its
// end, so the probe's streams are named pipes, which a read-only mount lets through.
func (d Driver) Run(ctx context.Context, job *driver.Job) error {
	probe, err := job.Install("bin/probe", "")
	if err != nil {
		return err
	}
	in, err := namedPipe(filepath.Join(job.Dir.Path, "bin/in"))
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := namedPipe(filepath.Join(job.Dir.Path, "bin/out"))
	if err != nil {
		return err
	}
	defer out.Close()
	requests, client, err := os.Pipe()
	if err != nil {
		return err
	}
	defer requests.Close()
	defer client.Close()
	if err := callBash(client, shellquote.Join(probe)+" <"+shellquote.Join(in.Name())+" >"+shellquote.Join(out.Name())); err != nil {
		return err
	}

	answers, server := io.Pipe()
	var said string
	var streams sync.WaitGroup
	ended := make(chan struct{})
	streams.Go(func() { _, _ = io.Copy(job.Output, out) }) // the job knows if it has refused
	streams.Go(func() {
		said = awaitResult(answers)
		client.Close() // at which the server exits
		_, _ = io.Copy(io.Discard, answers)
	})
	streams.Go(func() {
		for {
			select {
			case line := <-job.Input:
				_, _ = in.Write(line) // a probe that gets no release goes on by itself
			case <-ended:
				return
			}
		}
	})
	served := *job
	served.Output, served.Input = server, nil
	err = process.Run(ctx, &served, process.Command{
		Argv:  slices.Concat([]string{"env", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", d.Path}, d.flags(), []string{"mcp", "serve"}),
		Probe: probe, Stdin: requests,
	})
	close(ended)
	_, _, _ = server.Close(), in.SetDeadline(time.Now()), out.SetDeadline(time.Now().Add(10*time.Millisecond))
	streams.Wait()
	if exit, ok := errors.AsType[*driver.Exit](err); ok {
		exit.Stderr = append(exit.Stderr, said...)
	}
	return err
}

// namedPipe opens both ends at once, which never waits.
func namedPipe(path string) (*os.File, error) {
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

const callID = 2

// callBash writes the whole of our side of a session of the Model Context Protocol.
func callBash(to io.Writer, command string) error {
	type object = map[string]any
	e := json.NewEncoder(to)
	return errors.Join(
		e.Encode(object{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": object{
			"protocolVersion": "2025-03-26", "capabilities": object{}, "clientInfo": object{"name": "sandgauge", "version": "1"},
		}}),
		e.Encode(object{"jsonrpc": "2.0", "method": "notifications/initialized"}),
		e.Encode(object{"jsonrpc": "2.0", "id": callID, "method": "tools/call", "params": object{
			"name": "Bash", "arguments": object{"command": command, "timeout": longestCommand.Milliseconds()},
		}}),
	)
}

// awaitResult returns what the tool said, when it has.
func awaitResult(from io.Reader) string {
	for d := json.NewDecoder(io.LimitReader(from, 1<<20)); ; {
		var answer struct {
			ID     int
			Result struct{ Content []struct{ Text string } }
			Error  struct{ Message string }
		}
		if d.Decode(&answer) != nil {
			return ""
		}
		if answer.ID == callID {
			for _, part := range answer.Result.Content {
				answer.Error.Message += part.Text
			}
			return answer.Error.Message
		}
	}
}
