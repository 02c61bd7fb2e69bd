package kube

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// documents is a YAML stream.
type documents struct{ bytes.Buffer }

func (d *documents) add(comment string, object fields) {
	d.WriteString("---\n")
	for line := range strings.Lines(comment) {
		d.WriteString("# " + strings.TrimSpace(line) + "\n")
	}
	enc := yaml.NewEncoder(d)
	enc.SetIndent(2)
	_, _ = enc.Encode(object), enc.Close() // it holds only what JSON can
}

func rule(group, resource string, verbs ...string) fields {
	return fields{"apiGroups": []string{group}, "resources": []string{resource}, "verbs": verbs}
}

// grant adds a role, which with no namespace is the cluster's, and its binding.
func (d *documents) grant(comment, namespace string, rules ...fields) {
	const group = "rbac.authorization.k8s.io"
	kind, meta := "Role", fields{"name": "sandgauge", "namespace": namespace}
	if namespace == "" {
		kind, meta = "ClusterRole", fields{"name": "sandgauge"}
	}
	d.add(comment, fields{"apiVersion": group + "/v1", "kind": kind, "metadata": meta, "rules": rules})
	d.add("Put whoever runs sandgauge in place of AUDITOR.", fields{
		"apiVersion": group + "/v1", "kind": kind + "Binding", "metadata": meta,
		"roleRef":  fields{"apiGroup": group, "kind": kind, "name": "sandgauge"},
		"subjects": []fields{{"apiGroup": group, "kind": "User", "name": "AUDITOR"}},
	})
}

// Access returns, as YAML, what an administrator must apply first: the least
// rights that a session needs, and the reader's exemption. A fleet also lists
// nodes and classes.
func (c Config) Access(fleet bool) []byte {
	var d documents
	if c.ReaderNamespace != "" {
		d.add(`The reader is privileged and shares the node's pids and network, which Pod
			Security allows only at this level. Whoever may create Jobs in this namespace
			is root on every node, so keep all else out of it.`, fields{
			"apiVersion": "v1", "kind": "Namespace",
			"metadata": fields{"name": c.ReaderNamespace, "labels": fields{"pod-security.kubernetes.io/enforce": "privileged"}},
		})
	}
	if fleet {
		d.grant("To learn what there is to measure.", "", rule("", "nodes", "list"), rule("node.k8s.io", "runtimeclasses", "list"))
	}
	for _, namespace := range c.namespaces() {
		rules := []fields{
			rule("batch", "jobs", "create", "deletecollection"), rule("", "pods", "get", "watch"),
			rule("", "pods/attach", "create", "get"), rule("", "events", "watch"),
		}
		if c.Template.account != "" && namespace == c.Namespace {
			account := rule("", "serviceaccounts", "get")
			account["resourceNames"] = []string{c.Template.account}
			rules = append(rules, account)
		}
		d.grant("To run Jobs, talk to their pods, and learn why one does not start.", namespace, rules...)
	}
	return d.Bytes()
}

// Jobs returns, as YAML, the Jobs that a session makes on one node.
func (c Config) Jobs(node string, classes ...string) []byte {
	var d documents
	for i, class := range slices.Compact(classes) {
		d.add(strings.Join(append([]string{"A probe. sandgauge makes this Job itself."}, c.Template.changes...), "\n"), c.probePod(class).job("sandgauge-run-"+string(rune('a'+i%26)), "run", node))
	}
	if c.ReaderNamespace != "" {
		if node == "" {
			node = "the-probes-node"
		}
		d.add("The reader, one for each node. sandgauge makes this Job itself.", c.readerPod().job("sandgauge-run-reader", "run", node))
	}
	return d.Bytes()
}
