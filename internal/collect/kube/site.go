package kube

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/kube/reader"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Site is a node, and the one reader that all probes on it share.
type Site struct {
	session *Session
	// node is empty if the scheduler is to choose. The site then takes one probe.
	node    string
	machine report.Host
	// ctx bounds the reader.
	ctx    context.Context
	cancel context.CancelFunc

	once   sync.Once
	stream Stream
	client *reader.Client
	err    error
}

// Site returns a site, which must be closed. It lasts one timeout at most.
func (s *Session) Site(ctx context.Context, node string, machine report.Host) *Site {
	site := &Site{session: s, node: node, machine: machine}
	site.ctx, site.cancel = context.WithTimeout(ctx, s.Timeout)
	if node != "" {
		go site.startReader(node) // beside the probes
	}
	return site
}

func (site *Site) startReader(node string) {
	site.once.Do(func() {
		s := site.session
		if s.ReaderNamespace == "" {
			return
		}
		j, err := s.run(site.ctx, s.readerPod(), node)
		if site.err = err; err != nil {
			return
		}
		if site.stream, site.err = s.api.Attach(site.ctx, j.namespace, j.pod.Metadata.Name, j.container); site.err == nil {
			site.client = reader.NewClient(site.stream)
		}
	})
}

// Close ends the reader.
func (site *Site) Close() {
	defer site.cancel()
	site.once.Do(func() {}) // waits for one that is starting
	if site.stream != nil {
		_ = site.stream.Close() // a reader that failed has said so
	}
}

// Probe returns the site's sandbox of a RuntimeClass, or of the default runtime.
func (site *Site) Probe(class string) audit.ImageDriver { return probe{site, class} }

type probe struct {
	*Site
	class string
}

func (p probe) Visit(ctx context.Context, measure func(audit.Visit) error) error {
	s := p.session
	j, err := s.run(ctx, s.probePod(p.class), p.node)
	if err != nil {
		return err
	}
	stream, err := s.api.Attach(ctx, j.namespace, j.pod.Metadata.Name, j.container)
	if err != nil {
		return err
	}
	v := audit.Visit{
		Probe: stream, Machine: p.machine, Notes: s.Template.notes(), Gaps: s.Template.gaps,
		Unseen: "nothing of ours ran on the node; add --reader, which starts a privileged pod there",
	}
	if p.startReader(j.pod.Spec.NodeName); p.client != nil {
		v.Witness = witness{p.client, j.pod.Metadata.UID}
	} else if p.err == nil {
		v.Notes = append(v.Notes, "Without --reader, the engine, the layers and all that is compared with the node are not measured.")
	}
	if err := measure(v); err != nil {
		err = explained(err, stream.Close())
		if f, ok := errors.AsType[*evidence.Failure](err); ok {
			return s.anonymous(f, j.pod.Spec.NodeName)
		}
		return err
	}
	if _ = stream.Close(); p.err == nil { // the probe's last record has come
		return nil
	}
	// The user asked for the node's side, so this is no whole result.
	f, _ := errors.AsType[*evidence.Failure](p.err)
	f = cmp.Or(f, &evidence.Failure{Cause: p.err.Error()})
	return &evidence.Failure{Cause: "there is no reader, since " + f.Cause, Output: f.Output, Advice: f.Advice}
}

// witness asks a node's reader about one pod.
type witness struct {
	client *reader.Client
	pod    string
}

func (w witness) Machine(context.Context) (audit.Machine, error) {
	r, err := w.client.Ask(reader.Question{})
	return r.Machine, err
}

func (w witness) Members(_ context.Context, processName string) (audit.Members, error) {
	r, err := w.client.Ask(reader.Question{Pod: w.pod, Process: processName})
	return r.Members, err
}
