// Package reader is the short-lived process that reads a Kubernetes node while
// probes run there, and the way to ask it. Questions and answers are lines of
// JSON on its standard streams. A question names no file and no command, and a
// probe's output never reaches it.
package reader

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// Where the image keeps its programs.
const (
	ProbePath   = "/sandgauge-probe"
	ProgramPath = "/sandgauge"
)

// Command is the hidden command of sandgauge that is the reader.
const Command = "node-reader"

const protocol = 1

// Question asks for a pod's sandbox or, with no pod, for the host.
type Question struct {
	Protocol int `json:"protocol"`
	// Pod is the pod's uid, and Process the name of its probe's process.
	Pod     string `json:"pod,omitempty"`
	Process string `json:"process,omitempty"`
}

// Reading answers a question: one of its halves is filled.
type Reading struct {
	audit.Machine
	audit.Members
}

type answer struct {
	Evidence *Reading `json:"evidence,omitempty"`
	Error    string   `json:"error,omitempty"`
}

// Read answers a question about the machine that we run on.
func Read(ctx context.Context, q Question) (Reading, error) {
	if q.Pod != "" {
		return Reading{Members: audit.ReadMembers(ctx, find(q.Pod, q.Process))}, nil
	}
	m, err := audit.ReadMachine(catalog.HostSteps(), catalog.Places{})
	m.Self.Pids, m.Self.Limits = evidence.CgroupLimit{}, evidence.Limits{} // a limit that both pods are under is the node's, and not of our making
	return Reading{Machine: m}, err
}

// Serve answers questions with read until the input ends.
func Serve(ctx context.Context, in io.Reader, out io.Writer, read func(context.Context, Question) (Reading, error)) error {
	lines := bufio.NewScanner(in)
	for lines.Scan() {
		var q Question
		var a answer
		if json.Unmarshal(lines.Bytes(), &q) != nil || q.Protocol != protocol {
			a.Error = "its image is of another version of sandgauge"
		} else if t, err := read(ctx, q); err != nil {
			a.Error = err.Error()
		} else {
			a.Evidence = &t
		}
		if err := json.NewEncoder(out).Encode(a); err != nil {
			return err
		}
	}
	return lines.Err()
}

// Client asks one reader, from any goroutine.
type Client struct {
	mu      sync.Mutex
	in      io.Writer
	answers *bufio.Scanner
}

// NewClient returns a client for the reader at the other end of conn.
func NewClient(conn io.ReadWriter) *Client {
	c := &Client{in: conn, answers: bufio.NewScanner(conn)}
	c.answers.Buffer(nil, wire.MaxStream)
	return c
}

// Ask returns the reader's answer. It ends when the connection does.
func (c *Client) Ask(q Question) (Reading, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	q.Protocol = protocol
	var a answer
	switch {
	case json.NewEncoder(c.in).Encode(q) != nil || !c.answers.Scan():
		return Reading{}, errors.New("the reader gave no answer")
	case json.Unmarshal(c.answers.Bytes(), &a) != nil || a.Evidence == nil && a.Error == "":
		return Reading{}, errors.New("the reader's answer is damaged")
	case a.Error != "":
		return Reading{}, fmt.Errorf("the reader failed: %.200s", a.Error)
	}
	return *a.Evidence, nil
}
