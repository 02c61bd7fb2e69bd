// Package fleet measures every RuntimeClass on every node of a cluster, and
// merges the results as they come.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/harden"
	"github.com/sandgauge/sandgauge/internal/collect/kube"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
)

// DefaultClass stands for no RuntimeClass. No real one has a capital letter.
const DefaultClass = "Default"

// poolLabels are where GKE, EKS, Karpenter and AKS name a node's pool.
var poolLabels = []string{"cloud.google.com/gke-nodepool", "eks.amazonaws.com/nodegroup", "karpenter.sh/nodepool", "kubernetes.azure.com/agentpool"}

// Selection says what to measure. An empty field selects all.
type Selection struct {
	// Selector is a label selector, and Nodes narrows it by name.
	Selector string
	Nodes    []string
	Classes  []string
	// PoolLabel names a node's pool, in place of the providers' labels.
	PoolLabel string
}

// Plan is what there is to measure.
type Plan struct {
	stops []stop
	// Pairs counts the pairs of a node and a class.
	Pairs    int
	Warnings []string
}

// stop is a node, and the classes that may run on it.
type stop struct {
	node    kube.Node
	pool    string
	classes []kube.Class
}

// Mistake is the error of a selection that names what the cluster lacks.
type Mistake struct{ error }

// pick keeps the named items, or all if none is named.
func pick[T any](all []T, name func(T) string, names []string, kind string) ([]T, error) {
	var known []string
	for _, item := range all {
		known = append(known, name(item))
	}
	for _, wanted := range names {
		if len(known) > 0 && !slices.Contains(known, wanted) {
			return nil, Mistake{fmt.Errorf("there is no %s %q%s", kind, wanted, suggest.Hint(wanted, known))}
		}
	}
	return slices.DeleteFunc(all, func(item T) bool { return len(names) > 0 && !slices.Contains(names, name(item)) }), nil
}

// Survey asks the cluster for its nodes and classes. A class, or a pod, is
// measured only on the nodes that its nodeSelector allows.
func Survey(ctx context.Context, api kube.API, sel Selection, pod kube.Template) (*Plan, error) {
	nodes, err := kube.Nodes(ctx, api, sel.Selector)
	if err != nil {
		return nil, fmt.Errorf("the nodes cannot be listed: %w", err)
	}
	classes, err := kube.Classes(ctx, api)
	if err != nil {
		return nil, fmt.Errorf("the RuntimeClasses cannot be listed: %w", err)
	}
	var none kube.Class
	none.Metadata.Name = DefaultClass
	classes, classErr := pick(append(classes, none), func(c kube.Class) string { return c.Metadata.Name }, sel.Classes, "RuntimeClass")
	nodes, nodeErr := pick(nodes, func(n kube.Node) string { return n.Metadata.Name }, sel.Nodes, "selected node")
	if err := cmp.Or(classErr, nodeErr); err != nil {
		return nil, err
	}

	p, placed, pooled := &Plan{}, map[string]bool{}, false
	labels := poolLabels
	if sel.PoolLabel != "" {
		labels = []string{sel.PoolLabel}
	}
	for _, n := range nodes {
		s := stop{node: n}
		for _, label := range labels {
			s.pool = cmp.Or(s.pool, n.Metadata.Labels[label])
		}
		pooled = pooled || s.pool != ""
		for _, c := range classes {
			if n.Has(c.Scheduling.NodeSelector) && n.Has(pod.NodeSelector) {
				s.classes, placed[c.Metadata.Name] = append(s.classes, c), true
			}
		}
		if p.Pairs += len(s.classes); len(s.classes) > 0 {
			p.stops = append(p.stops, s)
		}
	}
	switch {
	case p.Pairs == 0:
		return nil, errors.New("no node is selected, so there is nothing to measure")
	case sel.PoolLabel != "" && !pooled:
		return nil, Mistake{fmt.Errorf("no selected node has the label %q", sel.PoolLabel)}
	}
	for _, c := range classes {
		if !placed[c.Metadata.Name] {
			p.Warnings = append(p.Warnings, fmt.Sprintf("The RuntimeClass %s allows none of the selected nodes, and was not measured.", c.Metadata.Name))
		}
	}
	return p, nil
}

// Options says how to run a plan.
type Options struct {
	// Parallel is the number of nodes at a time.
	Parallel int
	Judge    assess.Options
	// Progress, if set, is told how many pairs have ended, one call at a time.
	Progress func(ended int)
}

// Run measures the plan's pairs in a session. It keeps the results of one node
// for each group that is alike, and only the names of the rest.
func (p *Plan) Run(ctx context.Context, s *kube.Session, opt Options) ([]report.Target, report.Coverage) {
	var mu sync.Mutex
	var nodes errgroup.Group
	merged, coverage := groups{}, report.Coverage{}
	nodes.SetLimit(opt.Parallel)
	for _, at := range p.stops {
		nodes.Go(func() error {
			at.measure(ctx, s, func(class kube.Class, ev evidence.Target) {
				t := assess.Target(ev, opt.Judge)
				t.Nodes = &report.Nodes{Class: class.Metadata.Name, Pool: at.pool, Names: []string{at.node.Metadata.Name}}
				mu.Lock()
				defer mu.Unlock()
				merged.add(t, class.Handler)
				if coverage.Of++; t.Error == "" {
					coverage.Measured++
				}
				if opt.Progress != nil {
					opt.Progress(coverage.Of)
				}
			})
			return nil
		})
	}
	_ = nodes.Wait() // none returns an error
	return merged.targets(), coverage
}

// measure runs the node's classes side by side, so that its reader lives briefly.
func (at stop) measure(ctx context.Context, s *kube.Session, done func(kube.Class, evidence.Target)) {
	machine, obstacle := at.node.Machine(), ""
	switch {
	case ctx.Err() != nil:
		return
	case !at.node.Ready():
		obstacle = "the node is not ready"
	case machine.OS != "linux":
		obstacle = "the node does not run Linux; leave it out with --selector kubernetes.io/os=linux"
	}
	if obstacle != "" {
		for _, class := range at.classes {
			done(class, evidence.Target{Driver: kube.Name, Settings: s.Settings(), Host: machine, HostUnproven: true, Failure: &evidence.Failure{Cause: obstacle}})
		}
		return
	}
	site := s.Site(ctx, at.node.Metadata.Name, machine)
	defer site.Close()
	var probes sync.WaitGroup
	for _, class := range at.classes {
		probes.Go(func() {
			t := audit.Target{Kind: kube.Name, Settings: s.Settings(), Timeout: s.Timeout}
			ev := audit.FromImage(ctx, t, site.Probe(RuntimeClassName(class.Metadata.Name)))
			if s.ReaderNamespace != "" && ev.HostUnproven && ev.Failure == nil {
				ev.Failure = &evidence.Failure{Cause: ev.Unseen} // it must not count as covered
			}
			if t.Driver = (kube.Driver{}); ev.Failure == nil {
				ev.Trials = harden.Stack(ctx, t, ev, nil) // for a pod it names each route, and launches nothing
			}
			done(class, ev)
		})
	}
	probes.Wait()
}

// RuntimeClassName returns what a pod of the class asks for.
func RuntimeClassName(class string) string {
	if class == DefaultClass {
		return ""
	}
	return class
}
