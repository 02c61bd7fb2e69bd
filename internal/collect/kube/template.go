package kube

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sandgauge/sandgauge/internal/text/plaintext"
)

// MaxManifest is the largest manifest that is read.
const MaxManifest = 1 << 20

const (
	tokenDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	// nobody runs the probe of a pod that leaves its user to its image.
	nobody = 65534
)

// Template is the user's pod, cut down to what decides its isolation. Nothing
// is left that would start their workload, draw its traffic or hold its secrets.
type Template struct {
	Namespace, Class string
	NodeSelector     map[string]string

	spec, container, annotations fields
	// token is set if the pod would get a service account's token. If that is up
	// to its account, account names it.
	token   bool
	account string
	changes []string
}

// Given reports whether the template came from a manifest.
func (t Template) Given() bool { return t.spec != nil }

// ValidName reports whether Kubernetes could call an object name.
func ValidName(name string) bool {
	return len(name) <= 253 && regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`).MatchString(name)
}

func at(object fields, keys ...string) fields {
	for _, key := range keys {
		object, _ = object[key].(fields)
	}
	return object
}

func text(object fields, key string) string {
	s, _ := object[key].(string)
	return s
}

func items(object fields, key string) (list []fields) {
	values, _ := object[key].([]any)
	for _, value := range values {
		if item, ok := value.(fields); ok {
			list = append(list, item)
		}
	}
	return list
}

func without(object fields, keys ...string) fields {
	object = maps.Clone(object)
	for _, key := range keys {
		delete(object, key)
	}
	return object
}

// ParseManifest reads a file that holds one pod, or one object with a pod
// template. container may be empty if the pod has only one.
func ParseManifest(file string, data []byte, container string) (Template, error) {
	owner, pod, err := onlyPod(plaintext.Clean(data))
	var t Template
	if err == nil {
		t, err = newTemplate(pod, container)
	}
	t.Namespace = text(at(owner, "metadata"), "namespace")
	for _, name := range []string{t.Namespace, t.Class, t.account} {
		if err == nil && name != "" && !ValidName(name) {
			err = fmt.Errorf("%q is not a name that Kubernetes takes", name)
		}
	}
	if err != nil {
		return Template{}, fmt.Errorf("%s: %w", file, err)
	}
	return t, nil
}

func onlyPod(data []byte) (owner, pod fields, err error) {
	for dec := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var decoded any
		if err := dec.Decode(&decoded); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, fmt.Errorf("not valid YAML: %s", strings.TrimPrefix(err.Error(), "yaml: "))
		}
		var doc fields
		if encoded, err := json.Marshal(decoded); err != nil || json.Unmarshal(encoded, &doc) != nil {
			return nil, nil, errors.New("it holds a document that is no Kubernetes object")
		}
		for _, object := range append(items(doc, "items"), doc) {
			for _, found := range []fields{object, at(object, "spec", "template"), at(object, "spec", "jobTemplate", "spec", "template")} {
				if len(items(at(found, "spec"), "containers")) == 0 {
					continue
				} else if pod != nil {
					return nil, nil, errors.New("it holds more than one pod; give a file with one")
				}
				owner, pod = object, found
			}
		}
	}
	if pod == nil {
		return nil, nil, errors.New("it holds no pod: expected spec.containers, or a Deployment, Job or the like")
	}
	return owner, pod, nil
}

func newTemplate(pod fields, name string) (t Template, err error) {
	spec := at(pod, "spec")
	containers := slices.Concat(items(spec, "containers"), items(spec, "initContainers"))
	var names []string
	for _, c := range containers {
		names = append(names, text(c, "name"))
	}
	i := slices.Index(names, name)
	if name == "" && len(items(spec, "containers")) == 1 {
		i = 0
	} else if name == "" || i < 0 {
		return t, fmt.Errorf("choose one of its containers with --container: %s", strings.Join(names, ", "))
	}
	if len(containers) > 1 {
		t.changes = append(t.changes, fmt.Sprintf("Of the pod's %d containers, only %s was measured.", len(containers), names[i]))
	}

	// Whatever is not named here stays, so that the server refuses a misspelt key.
	t.container = without(containers[i], "args", "env", "envFrom", "ports", "lifecycle", "workingDir", "tty", "restartPolicy",
		"restartPolicyRules", "livenessProbe", "readinessProbe", "startupProbe", "volumeDevices")
	t.spec = without(spec, "containers", "initContainers", "ephemeralContainers", "nodeName", "runtimeClassName", "overhead",
		"priority", "priorityClassName", "preemptionPolicy", "topologySpreadConstraints", "readinessGates", "schedulingGates",
		"serviceAccount", "serviceAccountName", "subdomain", "volumes", "affinity", "activeDeadlineSeconds")
	if nodes := at(spec, "affinity", "nodeAffinity"); nodes != nil {
		t.spec["affinity"] = fields{"nodeAffinity": nodes}
	}
	t.Class, t.NodeSelector, t.annotations = text(spec, "runtimeClassName"), map[string]string{}, fields{}
	for key, value := range at(spec, "nodeSelector") {
		t.NodeSelector[key] = fmt.Sprint(value)
	}
	isolating := regexp.MustCompile(`^(io\.katacontainers|dev\.gvisor|io\.kubernetes\.cri-o|run\.oci)\.`)
	for key, value := range at(pod, "metadata", "annotations") {
		if isolating.MatchString(key) || key == "container.apparmor.security.beta.kubernetes.io/"+names[i] {
			t.annotations[key] = value
		}
	}
	switch mount := spec["automountServiceAccountToken"].(type) {
	case bool:
		t.token = mount
	case nil:
		t.token, t.account = true, cmp.Or(text(spec, "serviceAccountName"), text(spec, "serviceAccount"), "default")
	default:
		return t, errors.New("automountServiceAccountToken must be true or false")
	}
	t.keepVolumes(items(spec, "volumes"), len(items(containers[i], "volumeDevices")) > 0)
	t.chooseUser()
	return t, nil
}

// tokenStandIn is a volume with a token's file names, which hold the pod's name.
// The probe finds it where it would find the token.
func tokenStandIn(name string) fields {
	file := func(path string) fields {
		return fields{"path": path, "fieldRef": fields{"fieldPath": "metadata.name"}}
	}
	return fields{"name": name, "downwardAPI": fields{"items": []any{file("token"), file("ca.crt")}}}
}

// keepVolumes keeps the mounted volumes that are the node's. The rest hold the
// user's data, which a second pod could lock or have its owner changed.
func (t *Template) keepVolumes(volumes []fields, blockDevices bool) {
	var kept []any
	emptied := blockDevices
	for _, v := range volumes {
		name := text(v, "name")
		switch {
		case !slices.ContainsFunc(items(t.container, "volumeMounts"), func(m fields) bool { return text(m, "name") == name }):
			continue
		case v["hostPath"] != nil || v["emptyDir"] != nil:
		case slices.ContainsFunc(items(at(v, "projected"), "sources"), func(s fields) bool { return s["serviceAccountToken"] != nil }),
			v["secret"] != nil && t.mountsTokenDir(name):
			v = tokenStandIn(name)
		default:
			v, emptied = fields{"name": name, "emptyDir": fields{}}, true
		}
		kept = append(kept, v)
	}
	if len(kept) > 0 {
		t.spec["volumes"] = kept
	}
	if emptied {
		t.changes = append(t.changes, "Volumes other than hostPath were left empty, so what they give access to was not measured.")
	}
}

// mountsTokenDir reports whether a volume, or any if none is named, is mounted
// where the token goes.
func (t Template) mountsTokenDir(volume string) bool {
	return slices.ContainsFunc(items(t.container, "volumeMounts"), func(m fields) bool {
		return path.Clean(text(m, "mountPath")) == tokenDir && (volume == "" || text(m, "name") == volume)
	})
}

// chooseUser stands in for the USER of the user's image, which ours is not.
func (t *Template) chooseUser() {
	context := fields{}
	maps.Copy(context, at(t.spec, "securityContext"))
	maps.Copy(context, at(t.container, "securityContext"))
	switch {
	case context["runAsUser"] != nil:
	case context["runAsNonRoot"] == true:
		own := fields{}
		maps.Copy(own, at(t.container, "securityContext"))
		own["runAsUser"], t.container["securityContext"] = nobody, own
		t.changes = append(t.changes, fmt.Sprintf("The manifest leaves the user to the image. The probe ran as user %d.", nobody))
	default:
		t.changes = append(t.changes, "The manifest leaves the user to the image. The probe ran as root.")
	}
}

// pod returns a spec and its container, whose top levels the caller may change.
func (t Template) pod() (spec, container fields) {
	spec, container = fields{}, fields{}
	maps.Copy(spec, t.spec)
	maps.Copy(container, t.container)
	if t.token && !t.mountsTokenDir("") {
		const name = "sandgauge-token-stand-in"
		volumes, _ := spec["volumes"].([]any)
		mounts, _ := container["volumeMounts"].([]any)
		spec["volumes"] = append(slices.Clip(volumes), tokenStandIn(name))
		container["volumeMounts"] = append(slices.Clip(mounts), fields{"name": name, "mountPath": tokenDir, "readOnly": true})
	}
	return spec, container
}

func (t Template) notes() []string {
	if !t.Given() {
		return []string{"Our pod asks for no security context and no service account token. For your own pod, give --manifest."}
	}
	return slices.Clone(t.changes)
}
