package target

import (
	"cmp"
	"fmt"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/kube"
	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/files/config"
)

// The reader is not among these: a privileged pod is asked for on the command
// line, each time.
var kubernetesKeys = []string{"path", "flags", "image", "runtime-class", "namespace", "manifest", "container"}

func setUpKubernetes(t *audit.Target, spec config.Target, req Request) error {
	ch := req.Pod
	ch.Manifest, ch.Container = cmp.Or(ch.Manifest, spec.Manifest), cmp.Or(ch.Container, spec.Container)
	ch.Namespace, ch.Class = cmp.Or(ch.Namespace, spec.Namespace), cmp.Or(ch.Class, spec.RuntimeClass)
	c, err := ch.Config(cmp.Or(req.Images.Image, spec.Image), req.Images.Pull, t.Timeout)
	if err != nil {
		return badInput{err}
	}
	d := kube.Driver{Kubectl: ch.Kubectl(t.Engine.Path, spec.Flags...), Config: c, Class: cmp.Or(ch.Class, c.Template.Class), Node: ch.Node}
	if req.Notify != nil {
		d.Warn = func(warning string) { req.Notify(fmt.Sprintf("warning: %s: %s", t.Name, warning)) }
	}
	t.Driver, t.Engine, t.Settings, t.Timeout, t.Public = d, driver.Engine{}, c.Settings(), c.Timeout, nil
	if ch.Manifest != "" {
		t.Source = audit.Source{Files: absolute(ch.Manifest), Part: c.Template.Container}
	}
	if d.Class != "" {
		t.Notes = append(t.Notes, "The pod's RuntimeClass was "+d.Class+".")
	}
	return nil
}
