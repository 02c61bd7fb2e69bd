package fleet_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/kube"
	"github.com/sandgauge/sandgauge/internal/collect/kube/reader"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
)

type fields = map[string]any

// node is a simulated node.
type node struct {
	name, pool string
	// runc is its engine's version.
	runc string
	// fault is "", or one of: down, image, stuck, cut, elsewhere.
	fault string
}

// cluster stands in for an API server and its kubelets. Its pods speak the real
// protocols, and answer with the readings of one real launch.
type cluster struct {
	nodes   []node
	classes map[string]string
	sample  evidence.Target
	// refuses says which watches of pods get only an error, as an event.
	refuses func(query url.Values) bool

	calls atomic.Int64
	// running counts the readers that are attached to, and most is its peak.
	running, most int

	mu     sync.Mutex
	byName map[string]node
	pods   map[string]node
	// changes holds what the watch of pods has yet to send.
	changes chan fields
}

func newCluster(sample evidence.Target, classes map[string]string, nodes ...node) *cluster {
	c := &cluster{nodes: nodes, classes: classes, sample: sample, byName: map[string]node{}, pods: map[string]node{}, changes: make(chan fields, 64)}
	for _, n := range nodes {
		c.byName[n.name] = n
	}
	return c
}

// stream is a request whose other end is a function.
type stream struct {
	*io.PipeReader
	*io.PipeWriter
	ended chan struct{}
}

func serve(ctx context.Context, end func(in io.Reader, out io.Writer)) stream {
	inR, inW := io.Pipe()
	outR, outW := io.Pipe()
	s := stream{outR, inW, make(chan struct{})}
	stop := context.AfterFunc(ctx, func() { inR.Close(); outW.Close() })
	go func() {
		end(inR, outW)
		stop()
		inR.Close()
		outW.Close()
		close(s.ended)
	}()
	return s
}

func (s stream) Close() error {
	s.PipeReader.Close()
	s.PipeWriter.Close()
	<-s.ended
	return nil
}

func (c *cluster) Get(ctx context.Context, path string) (kube.Stream, error) {
	c.calls.Add(1)
	u, err := url.Parse(path)
	if err != nil {
		return nil, err
	}
	return serve(ctx, func(_ io.Reader, w io.Writer) {
		out := json.NewEncoder(w)
		switch {
		case u.Path == "/api/v1/nodes":
			_ = out.Encode(c.page(u.Query()))
		case strings.HasSuffix(u.Path, "/runtimeclasses"):
			var items []fields
			for name, handler := range c.classes {
				items = append(items, fields{"metadata": fields{"name": name}, "handler": handler})
			}
			_ = out.Encode(fields{"items": items})
		case strings.HasSuffix(u.Path, "/pods") && c.refuses != nil && c.refuses(u.Query()):
			_ = out.Encode(fields{"type": "ERROR", "object": fields{"kind": "Status", "status": "Failure", "message": "Timeout: Too large resource version"}})
		case strings.HasSuffix(u.Path, "/pods"):
			for {
				select {
				case change := <-c.changes:
					_ = out.Encode(change)
				case <-ctx.Done():
					return
				}
			}
		default:
			<-ctx.Done()
		}
	}), nil
}

func (c *cluster) page(query url.Values) fields {
	from, _ := strconv.Atoi(query.Get("continue"))
	limit, _ := strconv.Atoi(query.Get("limit"))
	var items []fields
	for _, n := range c.nodes[from:min(from+limit, len(c.nodes))] {
		items = append(items, fields{
			"metadata": fields{"name": n.name, "labels": fields{"karpenter.sh/nodepool": n.pool}},
			"status":   fields{"conditions": []fields{{"type": "Ready", "status": map[bool]string{false: "True", true: "Unknown"}[n.fault == "down"]}}},
		})
	}
	if from+limit < len(c.nodes) {
		return fields{"items": items, "metadata": fields{"continue": fmt.Sprint(from + limit)}}
	}
	return fields{"items": items}
}

func (c *cluster) Create(_ context.Context, _ string, object []byte) error {
	c.calls.Add(1)
	var job struct {
		Metadata struct{ Name string }
		Spec     struct {
			ActiveDeadlineSeconds int
			Template              struct {
				Spec struct {
					NodeName                     string
					AutomountServiceAccountToken *bool
					Containers                   []struct{ Name string }
				}
			}
		}
	}
	err := json.Unmarshal(object, &job)
	spec := job.Spec.Template.Spec
	if token := spec.AutomountServiceAccountToken; err != nil || token == nil || *token || job.Spec.ActiveDeadlineSeconds <= 0 {
		return errors.New("a Job must have a deadline and no token")
	}
	n, name := c.byName[spec.NodeName], job.Metadata.Name+"-abcde"
	state := map[string]fields{
		"image": {"waiting": fields{"reason": "ErrImagePull", "message": "no image for " + name + " on " + n.name}},
		"stuck": {"waiting": fields{"reason": "ContainerCreating"}},
	}[n.fault]
	if state == nil {
		state = fields{"running": fields{}}
	}
	c.mu.Lock()
	c.pods[name] = n
	c.mu.Unlock()
	c.changes <- fields{"type": "ADDED", "object": fields{
		"metadata": fields{"name": name, "uid": name}, "spec": fields{"nodeName": n.name},
		"status": fields{"containerStatuses": []fields{{"name": spec.Containers[0].Name, "state": state}}},
	}}
	return nil
}

func (c *cluster) Delete(_ context.Context, path string) error {
	c.calls.Add(1)
	u, err := url.Parse(path)
	if err != nil || u.Query().Get("propagationPolicy") == "" {
		return errors.New("the pods would be orphaned")
	}
	_, value, _ := strings.Cut(u.Query().Get("labelSelector"), "=")
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.pods {
		if strings.Contains(name, value+"-") {
			delete(c.pods, name)
			c.changes <- fields{"type": "DELETED", "object": fields{"metadata": fields{"name": name}}}
		}
	}
	return nil
}

func (c *cluster) Attach(ctx context.Context, _, pod, container string) (kube.Stream, error) {
	c.calls.Add(1)
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.pods[pod]
	if container != "reader" {
		return serve(ctx, func(in io.Reader, out io.Writer) { c.probe(n, in, out) }), nil
	}
	c.running++
	c.most = max(c.most, c.running)
	return serve(ctx, func(in io.Reader, out io.Writer) {
		_ = reader.Serve(ctx, in, out, func(_ context.Context, q reader.Question) (reader.Reading, error) { return c.read(n, q), nil })
		c.mu.Lock()
		defer c.mu.Unlock()
		c.running--
	}), nil
}

func (c *cluster) read(n node, q reader.Question) reader.Reading {
	s := c.sample
	switch {
	case q.Pod == "":
		return reader.Reading{Machine: audit.Machine{Host: s.Host, Self: s.Self, Features: s.Features, Landmarks: s.Landmarks, Readings: s.Before}}
	case n.fault == "elsewhere":
		return reader.Reading{Members: audit.Members{Unseen: "the node is not proven"}}
	}
	return reader.Reading{Members: audit.Members{Processes: s.Processes, Engine: report.Engine{Name: "runc", Version: cmp.Or(n.runc, "1.3.4"), Class: report.Container}}}
}

func (c *cluster) probe(n node, in io.Reader, out io.Writer) {
	var plan wire.Plan
	lines := json.NewDecoder(in)
	if lines.Decode(&plan) != nil {
		return
	}
	enc := wire.NewEncoder(out, plan.Nonce)
	_ = enc.Encode(wire.Record{Step: wire.Step{Op: wire.Start}})
	for _, step := range plan.Steps {
		record, _ := c.sample.Guest.Get(step)
		if _ = enc.Encode(record); step.Op == wire.Hold && lines.Decode(&wire.Release{}) != nil {
			return
		}
	}
	if n.fault != "cut" {
		_ = enc.Encode(wire.Record{Step: wire.Step{Op: wire.End}})
	}
}
