package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Name is the driver's.
const Name = "kubernetes"

// Choices are the user's. An empty one takes its default.
type Choices struct {
	Context, Namespace  string
	Manifest, Container string
	Reader              bool
	ReaderNamespace     string
	// Class and Node are those of a single pod.
	Class, Node string
}

// Config checks the choices, and reads the manifest. It leaves the namespace
// empty if that is the context's.
func (ch Choices) Config(image string, pull bool, timeout time.Duration) (Config, error) {
	c := Config{Image: cmp.Or(image, DefaultImage), Pull: pull, Timeout: cmp.Or(timeout, DefaultTimeout)}
	for _, name := range []string{ch.Namespace, ch.ReaderNamespace, ch.Class, ch.Node} {
		if name != "" && !ValidName(name) {
			return c, fmt.Errorf("%q is not a name that Kubernetes takes", name)
		}
	}
	switch {
	case ch.Reader:
		c.ReaderNamespace = cmp.Or(ch.ReaderNamespace, DefaultReaderNamespace)
	case ch.ReaderNamespace != "":
		return c, errors.New("--reader-namespace goes with --reader")
	}
	if ch.Manifest != "" {
		data, err := userfile.Read(ch.Manifest, MaxManifest)
		if err != nil {
			return c, err
		}
		if c.Template, err = ParseManifest(ch.Manifest, data, ch.Container); err != nil {
			return c, err
		}
	} else if ch.Container != "" {
		return c, errors.New("--container goes with --manifest")
	}
	c.Namespace = cmp.Or(ch.Namespace, c.Template.Namespace)
	return c, nil
}

// Kubectl returns the program at path, held to the chosen context.
func (ch Choices) Kubectl(path string, flags ...string) Kubectl {
	k := append(Kubectl{path}, flags...)
	if ch.Context != "" {
		k = append(k, "--context="+ch.Context)
	}
	return k
}

// Settings says whose the pod's are.
func (c Config) Settings() report.Settings {
	if c.Template.Given() {
		return report.SettingsOperator
	}
	return report.SettingsDefaults
}

// In returns the config with its namespace settled. It fails if kubectl has no
// cluster to talk to.
func (c Config) In(ctx context.Context, k Kubectl) (Config, error) {
	namespace, err := k.Namespace(ctx)
	if c.Namespace = cmp.Or(c.Namespace, namespace, "default"); err == nil && !ValidName(c.Namespace) {
		err = fmt.Errorf("the context's namespace %q is not a name that Kubernetes takes", c.Namespace)
	}
	return c, err
}

// Driver audits one pod.
type Driver struct {
	Kubectl Kubectl
	Config  Config
	// Class and Node may be empty, for the cluster to choose.
	Class, Node string
	// Warn is told what could not be removed.
	Warn func(string)
}

// Run implements driver.Driver. An audit calls Visit in its place.
func (Driver) Run(context.Context, *driver.Job) error {
	return errors.New("a pod runs the probe of its image, and cannot be given one")
}

// Visit implements audit.ImageDriver.
func (d Driver) Visit(ctx context.Context, measure func(audit.Visit) error) error {
	c, err := d.Config.In(ctx, d.Kubectl)
	if err != nil {
		return err
	}
	s := Open(ctx, d.Kubectl, c)
	site := s.Site(ctx, d.Node, report.Host{})
	err = site.Probe(d.Class).Visit(ctx, measure)
	site.Close()
	if left := s.Close(); left != nil && d.Warn != nil {
		d.Warn(left.Error())
	}
	return err
}

// Preview returns all that an audit needs and makes, as YAML. It asks no cluster.
func (d Driver) Preview(ctx context.Context) []byte {
	c, _ := d.Config.In(ctx, d.Kubectl) // the namespace is then "default"
	return append(c.Access(false), c.Jobs(d.Node, d.Class)...)
}
