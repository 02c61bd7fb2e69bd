package kube

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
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
	Namespace, Class, Container string
	NodeSelector                map[string]string

	spec, container, annotations fields
	// specAt is where the manifest's object has the spec, and list the key of the spec
	// that holds the container.
	specAt []string
	list   string
	// token is set if the pod would get a service account's token. If that is up
	// to its account, account names it.
	token   bool
	account string
	// changes are notes for the report, dropped names what was left out, and gaps
	// what a result may rest on.
	changes, dropped []string
	gaps             []evidence.Gap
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

// ParseManifest reads a pod, or an object with a pod template. choice is a
// container, or, in a file with several pods, OBJECT or OBJECT/CONTAINER. It may be
// empty if there is only one.
func ParseManifest(file string, data []byte, choice string) (Template, error) {
	pods, err := findPods(data)
	var owner fields
	var t Template
	if err == nil {
		var chosen ownedPod
		if chosen, choice, err = choosePod(pods, choice); err == nil {
			owner = chosen.owner
			t, err = newTemplate(chosen.pod, choice)
		}
	}
	// agent-sandbox's controller turns the token off where a template leaves it open.
	if owner["kind"] == "SandboxTemplate" && t.account != "" {
		t.token, t.account = false, ""
	}
	t.Namespace, t.specAt = text(at(owner, "metadata"), "namespace"), keysToSpec(owner)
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

// isolating matches the annotations that a runtime reads.
const isolating = `^(io\.katacontainers|dev\.gvisor|io\.kubernetes\.cri(-o)?|run\.oci)\.|^([\w.-]+\.(crio\.io|cri-o\.io|nri\.io)|cdi\.k8s\.io)(/|$)`

// leaveOut returns an object without some keys, and records those that it had.
func (t *Template) leaveOut(object fields, keys ...string) fields {
	for _, key := range keys {
		if object[key] != nil {
			t.dropped = append(t.dropped, key)
		}
	}
	return without(object, keys...)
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
		return t, fmt.Errorf("choose one of its containers with --container, or as FILE:NAME: %s", strings.Join(names, ", "))
	}
	if len(containers) > 1 {
		t.changes = append(t.changes, fmt.Sprintf("Of the pod's %d containers, only %s was measured.", len(containers), names[i]))
		for _, other := range slices.Delete(slices.Clone(names), i, i+1) {
			t.dropped = append(t.dropped, "the container "+other)
		}
	}

	// Whatever is not named here stays, so that the server refuses a misspelt key.
	if t.Container, t.list = names[i], "containers"; i >= len(items(spec, t.list)) {
		t.list = "initContainers"
	}
	t.container = t.leaveOut(containers[i], "image", "imagePullPolicy", "command", "args", "envFrom", "ports", "lifecycle", "workingDir", "tty",
		"restartPolicy", "restartPolicyRules", "livenessProbe", "readinessProbe", "startupProbe", "volumeDevices")
	t.spec = without(t.leaveOut(spec, "ephemeralContainers", "nodeName", "overhead", "priority", "priorityClassName", "preemptionPolicy",
		"topologySpreadConstraints", "readinessGates", "schedulingGates", "serviceAccount", "serviceAccountName", "subdomain",
		"activeDeadlineSeconds", "restartPolicy", "terminationGracePeriodSeconds", "enableServiceLinks",
	), "containers", "initContainers", "runtimeClassName", "volumes", "affinity")
	if affinity := t.leaveOut(at(spec, "affinity"), "podAffinity", "podAntiAffinity"); len(affinity) > 0 {
		t.spec["affinity"] = affinity
	}
	t.leaveOut(at(pod, "metadata"), "labels")
	t.Class, t.NodeSelector, t.annotations = text(spec, "runtimeClassName"), map[string]string{}, fields{}
	for key, value := range at(spec, "nodeSelector") {
		t.NodeSelector[key] = fmt.Sprint(value)
	}
	annotations, forRuntime := at(pod, "metadata", "annotations"), regexp.MustCompile(isolating)
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if forRuntime.MatchString(key) || key == "container.apparmor.security.beta.kubernetes.io/"+names[i] {
			t.annotations[key] = annotations[key]
		} else {
			t.dropped = append(t.dropped, "the annotation "+key)
		}
	}
	t.keepVariableNames(containers[i])
	switch mount := spec["automountServiceAccountToken"].(type) {
	case bool:
		t.token = mount
	case nil:
		t.token, t.account = true, cmp.Or(text(spec, "serviceAccountName"), text(spec, "serviceAccount"), "default")
	default:
		return t, errors.New("automountServiceAccountToken must be true or false")
	}
	t.keepVolumes(items(spec, "volumes"))
	if t.chooseUser(); len(t.dropped) > 0 {
		t.changes = append(t.changes, "Left out of the manifest: "+strings.Join(t.dropped, ", ")+".")
	}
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

// keepVariableNames gives each variable a value that is no secret. A name still
// shows that the real pod has one.
func (t *Template) keepVariableNames(container fields) {
	var kept []any
	// These would steer the probe itself, or send it to a proxy.
	steering := regexp.MustCompile(`^(GO(DEBUG|GC|MAXPROCS|MEMLIMIT|TRACEBACK)|(?i:\w+_proxy))$`)
	for _, v := range items(container, "env") {
		switch name := text(v, "name"); {
		case steering.MatchString(name):
			if t.dropped = append(t.dropped, "the variable "+name); !strings.HasPrefix(name, "GO") {
				t.lacks("the pod's proxy", evidence.Network)
			}
		case text(v, "value") != "" || v["valueFrom"] != nil:
			kept = append(kept, fields{"name": name, "value": "stand-in-for-the-value"})
		}
	}
	if delete(t.container, "env"); len(kept) > 0 {
		t.container["env"], t.dropped = kept, append(t.dropped, "the values of env")
	}
	if container["envFrom"] != nil {
		t.lacks("the variables of envFrom", evidence.Secrets)
	}
}

func (t *Template) lacks(setting string, affects evidence.Aspect) {
	if gap := (evidence.Gap{Setting: setting, Affects: affects}); !slices.Contains(t.gaps, gap) {
		t.gaps = append(t.gaps, gap)
	}
}

// keepVolumes keeps the mounted volumes that are the node's. The rest hold the
// user's data, which a second pod could lock or have its owner changed. One that
// the pod does not list comes from its owner's volumeClaimTemplates.
func (t *Template) keepVolumes(volumes []fields) {
	byName := map[string]fields{}
	for _, v := range volumes {
		byName[text(v, "name")] = v
	}
	var kept []any
	var emptied []string
	mounted, atTokenDir := map[string]bool{}, t.tokenVolume()
	for _, m := range items(t.container, "volumeMounts") {
		name := text(m, "name")
		if mounted[name] {
			continue
		}
		mounted[name] = true
		v := byName[name]
		projects := func(kind string) bool {
			return slices.ContainsFunc(items(at(v, "projected"), "sources"), func(s fields) bool { return s[kind] != nil })
		}
		switch {
		case v["hostPath"] != nil || v["emptyDir"] != nil:
		case projects("serviceAccountToken"), v["secret"] != nil && name == atTokenDir:
			v = tokenStandIn(name)
		default:
			if v["secret"] != nil || projects("secret") {
				t.lacks("the pod's secret volumes", evidence.Secrets)
			}
			v, emptied = fields{"name": name, "emptyDir": fields{}}, append(emptied, name)
		}
		kept = append(kept, v)
	}
	if len(kept) > 0 {
		t.spec["volumes"] = kept
	}
	if len(emptied) > 0 {
		t.changes = append(t.changes, "These volumes were left empty, so what they give access to was not measured: "+strings.Join(emptied, ", ")+".")
	}
}

// tokenVolume returns the volume that is mounted where the token goes, or "".
func (t Template) tokenVolume() string {
	for _, m := range items(t.container, "volumeMounts") {
		if path.Clean(text(m, "mountPath")) == tokenDir {
			return text(m, "name")
		}
	}
	return ""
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
	if t.token && t.tokenVolume() == "" {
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
