package kube

import (
	"cmp"
	"maps"
	"time"

	"github.com/sandgauge/sandgauge/internal/collect/kube/reader"
)

// fields is an object of a manifest.
type fields = map[string]any

const (
	ownerLabel = "app.kubernetes.io/managed-by"
	runLabel   = "sandgauge/run"
	jobLabel   = "sandgauge/job"
	// keepFinished is how long the cluster keeps a Job that has ended, in seconds.
	keepFinished = 30
)

// pod is one that has yet to get its name and its node.
type pod struct {
	namespace, container string
	annotations, spec    fields
	deadline             time.Duration
}

// ours turns a container into one that runs a program of our image. The program
// waits on its input, and exits when that ends: so also if we die.
func (c Config) ours(container fields, command ...string) fields {
	policy := "Never"
	if c.Pull {
		policy = "IfNotPresent"
	}
	maps.Copy(container, fields{
		"image": c.Image, "imagePullPolicy": policy, "command": command,
		"stdin": true, "stdinOnce": true, "terminationMessagePolicy": "FallbackToLogsOnError",
	})
	return container
}

func (c Config) probePod(class string) pod {
	spec, container := c.Template.pod()
	name, _ := container["name"].(string)
	container["name"] = cmp.Or(name, "probe")
	spec["containers"] = []any{c.ours(container, reader.ProbePath)}
	if class != "" {
		spec["runtimeClassName"] = class
	}
	return pod{c.Namespace, cmp.Or(name, "probe"), c.Template.annotations, spec, c.Timeout}
}

func (c Config) readerPod() pod {
	container := c.ours(fields{
		"name": "reader", "securityContext": fields{"privileged": true, "runAsUser": 0, "readOnlyRootFilesystem": true},
	}, reader.ProgramPath, reader.Command)
	// With the node's network it needs no address of its own. It opens no port.
	return pod{c.ReaderNamespace, "reader", nil, fields{"hostPID": true, "hostNetwork": true, "containers": []any{container}}, c.Timeout}
}

// job returns the Job that runs the pod once, on the node if one is given.
func (p pod) job(name, run, node string) fields {
	spec := maps.Clone(p.spec)
	maps.Copy(spec, fields{
		"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "automountServiceAccountToken": false, "enableServiceLinks": false,
	})
	if node != "" { // a sandbox pool is usually tainted
		spec["nodeName"], spec["tolerations"] = node, []any{fields{"operator": "Exists"}}
	}
	labels := fields{ownerLabel: "sandgauge", runLabel: run, jobLabel: name}
	podMetadata := fields{"labels": labels}
	if len(p.annotations) > 0 {
		podMetadata["annotations"] = p.annotations
	}
	return fields{
		"apiVersion": "batch/v1", "kind": "Job", "metadata": fields{"name": name, "namespace": p.namespace, "labels": labels},
		"spec": fields{
			// The cluster's deadline comes after ours, which knows the reason.
			"activeDeadlineSeconds": int(p.deadline/time.Second) + 10, "ttlSecondsAfterFinished": keepFinished, "backoffLimit": 0,
			"template": fields{"metadata": podMetadata, "spec": spec},
		},
	}
}
