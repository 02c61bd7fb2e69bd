package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// This file holds the little that is read of the cluster's objects.

// maxPage bounds one answer of the API server.
const maxPage = 64 << 20

type metadata struct {
	Name, UID string
	Labels    map[string]string
}

type condition struct{ Type, Status, Reason string }

// Node is a machine of the cluster.
type Node struct {
	Metadata metadata
	Status   struct {
		Conditions []condition
		NodeInfo   struct{ OperatingSystem, Architecture, KernelVersion string }
	}
}

// Ready reports whether the node's kubelet says that it can run pods.
func (n Node) Ready() bool {
	return slices.ContainsFunc(n.Status.Conditions, func(c condition) bool { return c.Type == "Ready" && c.Status == "True" })
}

// Machine returns what the kubelet says of the node.
func (n Node) Machine() report.Host {
	info := n.Status.NodeInfo
	return report.Host{OS: cmp.Or(info.OperatingSystem, "linux"), Arch: info.Architecture, Kernel: info.KernelVersion}
}

// Has reports whether the node carries all of the labels.
func (n Node) Has(labels map[string]string) bool {
	for key, want := range labels {
		if value, ok := n.Metadata.Labels[key]; !ok || value != want {
			return false
		}
	}
	return true
}

// Class is a RuntimeClass. Its handler is only a name, which each node resolves.
type Class struct {
	Metadata   metadata
	Handler    string
	Scheduling struct{ NodeSelector map[string]string }
}

// Nodes returns the nodes that a label selector matches.
func Nodes(ctx context.Context, api API, selector string) ([]Node, error) {
	return list[Node](ctx, api, "/api/v1/nodes", url.Values{"labelSelector": {selector}})
}

// Classes returns the cluster's RuntimeClasses.
func Classes(ctx context.Context, api API) ([]Class, error) {
	return list[Class](ctx, api, "/apis/node.k8s.io/v1/runtimeclasses", url.Values{})
}

func list[T any](ctx context.Context, api API, path string, query url.Values) (all []T, err error) {
	for query.Set("limit", "500"); ; {
		var page struct {
			Metadata struct{ Continue string }
			Items    []T
		}
		if err := get(ctx, api, path+"?"+query.Encode(), &page); err != nil {
			return nil, err
		}
		if all = append(all, page.Items...); page.Metadata.Continue == "" {
			return all, nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

func get(ctx context.Context, api API, path string, into any) error {
	answer, err := api.Get(ctx, path)
	if err != nil {
		return err
	}
	err = json.NewDecoder(io.LimitReader(answer, maxPage)).Decode(into)
	if said := answer.Close(); err != nil {
		return cmp.Or(said, context.Cause(ctx), fmt.Errorf("the cluster's answer cannot be read: %w", err))
	}
	return nil
}

type containerStatus struct {
	Name  string
	State struct {
		Running             *struct{}
		Waiting, Terminated *struct{ Reason, Message string }
	}
}

// object is a pod, or an event about a pod or a Job.
type object struct {
	Metadata metadata
	Spec     struct{ NodeName string }
	Status   podStatus

	InvolvedObject  struct{ Kind, Name string }
	Reason, Message string
}

type podStatus struct {
	Phase, Reason, Message string
	ContainerStatuses      []containerStatus
}
