package kube

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

const deployment = `apiVersion: v1
kind: Service
metadata: {name: agent}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: agent, namespace: agents}
spec:
  template:
    metadata:
      labels: {app: DROPPED}
      annotations:
        container.apparmor.security.beta.kubernetes.io/agent: localhost/KEPT1
        container.apparmor.security.beta.kubernetes.io/proxy: DROPPED
    spec:
      runtimeClassName: gvisor
      serviceAccountName: agent
      priorityClassName: DROPPED
      securityContext: {runAsNonRoot: true, seLinuxOptions: {type: KEPT2}}
      initContainers: [{name: setup, image: DROPPED}]
      containers:
        - {name: proxy, image: DROPPED}
        - name: agent
          image: DROPPED
          command: [DROPPED]
          args: [DROPPED]
          env: [{name: KEY, value: DROPPED}]
          ports: [{name: DROPPED, hostPort: 80}]
          lifecycle: {postStart: {exec: {command: [DROPPED]}}}
          securityContext: {capabilities: {add: [KEPT3]}}
          volumeMounts: [{name: node, mountPath: /node}, {name: data, mountPath: /data}, {name: cloud, mountPath: /cloud}]
      volumes:
        - {name: node, hostPath: {path: /KEPT4}}
        - {name: data, persistentVolumeClaim: {claimName: DROPPED}}
        - {name: cloud, projected: {sources: [{serviceAccountToken: {audience: DROPPED}}]}}
        - {name: unmounted, hostPath: {path: /DROPPED}}
`

func probeJob(t *testing.T, template Template) string {
	t.Helper()
	data, err := json.Marshal(Config{Template: template, Timeout: time.Minute}.probePod(template.Class).job("job", "run", ""))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestManifestKeepsIsolationAndNothingElse(t *testing.T) {
	for _, data := range []string{deployment, "\ufeff" + strings.ReplaceAll(deployment, "\n", "\r\n")} {
		template, err := ParseManifest("pod.yaml", []byte(data), "agent")
		if err != nil || template.Namespace != "agents" || template.account != "agent" {
			t.Fatalf("%+v, %v", template, err)
		}
		job := probeJob(t, template)
		for _, want := range []string{
			"KEPT1", "KEPT2", "KEPT3", "KEPT4", `"runtimeClassName":"gvisor"`, `"runAsUser":65534`, `"automountServiceAccountToken":false`, `"imagePullPolicy":"Never"`,
		} {
			if !strings.Contains(job, want) {
				t.Errorf("the Job lacks %s: %s", want, job)
			}
		}
		if strings.Contains(job, "DROPPED") || strings.Contains(job, "serviceAccountName") || job != probeJob(t, template) {
			t.Errorf("the Job holds too much, or changed its template: %s", job)
		}
	}
}

// Our pod has no token, and that must not clear a pod that would have one.
func TestTokenIsStoodInFor(t *testing.T) {
	for setting, want := range map[string]bool{"": true, "automountServiceAccountToken: true": true, "automountServiceAccountToken: false": false} {
		template, err := ParseManifest("pod.yaml", []byte("spec:\n  containers: [{name: a}]\n  "+setting), "")
		if got := strings.Contains(probeJob(t, template), tokenDir); err != nil || got != want {
			t.Errorf("%q: a stand-in is %v: %v", setting, got, err)
		}
	}
}

func TestBadManifests(t *testing.T) {
	const pod = "spec: {containers: [{name: a}]}\n"
	for data, said := range map[string]string{
		"": "holds no pod", "kind: Service": "holds no pod", "a: [": "not valid YAML", "words": "no Kubernetes object",
		pod + "---\n" + pod: "more than one pod", deployment: "FILE:NAME: proxy, agent, setup",
		pod + "metadata: {namespace: a/b}":                                    "not a name",
		"spec: {containers: [{name: a}], automountServiceAccountToken: 'no'}": "true or false",
	} {
		if _, err := ParseManifest("pod.yaml", []byte(data), ""); err == nil || !strings.Contains(err.Error(), said) || !strings.HasPrefix(err.Error(), "pod.yaml: ") {
			t.Errorf("%q: %v", data, err)
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add([]byte(deployment), "agent")
	f.Add([]byte(`{"items": [{"spec": {"jobTemplate": {"spec": {"template": {"spec": {"containers": [{}]}}}}}}]}`), "")
	f.Fuzz(func(t *testing.T, data []byte, container string) {
		if template, err := ParseManifest("pod.yaml", data, container); err == nil && !strings.Contains(probeJob(t, template), `"automountServiceAccountToken":false`) {
			t.Error("the pod would get a token")
		}
	})
}

func TestOnlyTheReaderNeedsAnExemption(t *testing.T) {
	c := Config{Namespace: "agents"}
	if all := string(c.Access(true)) + string(c.Jobs("node", "")); strings.Contains(all, "privileged") || strings.Contains(all, "hostPID") {
		t.Errorf("without a reader:\n%s", all)
	}
	c.ReaderNamespace = "readers"
	if access := string(c.Access(false)); strings.Count(access, "enforce: privileged") != 1 || strings.Contains(access, "ClusterRole") {
		t.Errorf("with one:\n%s", access)
	}
}

func TestAnyObjectWithAPodTemplate(t *testing.T) {
	const spec = "{runtimeClassName: gvisor, containers: [{name: a, volumeMounts: [{name: claimed, mountPath: /c}]}]}"
	for _, object := range []string{
		"spec: {podTemplate: {spec: %s}}", "template: {spec: %s}", "spec: {jobTemplate: {spec: {template: {spec: %s}}}}",
		"spec: {groups: [{template: {spec: %s}}]}", "spec: {podSpec: %s}", "items: [{spec: %s}]",
	} {
		template, err := ParseManifest("pod.yaml", fmt.Appendf(nil, object, spec), "")
		if err != nil || template.Class != "gvisor" || !strings.Contains(probeJob(t, template), `{"emptyDir":{},"name":"claimed"}`) {
			t.Errorf("%s: %v: %s", object, err, probeJob(t, template))
		}
	}
}

func TestWhateverIsDroppedIsNamed(t *testing.T) {
	template, err := ParseManifest("pod.yaml", []byte(`
metadata:
  labels: {a: b}
  annotations: {devices.crio.io: /dev/fuse, seccomp-profile.crio.io/a: x, prometheus.io/scrape: "true", notcrio.io: x}
spec:
  hostPID: yes
  affinity: {podAffinity: {}}
  containers:
    - name: a
      securityContext: {runAsUser: 1000660000}
      env: [{name: API_KEY, value: hunter2}]
      envFrom: [{secretRef: {name: s}}]
      volumeMounts: [{name: keys, mountPath: /k}]
  volumes: [{name: keys, secret: {secretName: s}}]
`), "")
	if err != nil {
		t.Fatal(err)
	}
	preview := string(Config{Template: template}.Jobs("", ""))
	for _, want := range []string{
		"devices.crio.io: /dev/fuse", "seccomp-profile.crio.io/a: x", "hostPID: true", "runAsUser: 1000660000", "name: API_KEY", "measured: keys.",
		"# Left out of the manifest: envFrom, podAffinity, labels, the annotation notcrio.io, the annotation prometheus.io/scrape, the values of env.",
	} {
		if !strings.Contains(preview, want) {
			t.Errorf("it lacks %q:\n%s", want, preview)
		}
	}
	if strings.Contains(preview, "hunter2") || len(template.gaps) != 2 {
		t.Errorf("it holds a value, or has the gaps %v", template.gaps)
	}
}

func TestChoosingAmongPods(t *testing.T) {
	const two = "kind: SandboxTemplate\nmetadata: {name: one}\nspec: {podTemplate: {spec: {containers: [{name: a}]}}}\n---\n" +
		"kind: Sandbox\nmetadata: {name: two}\nspec: {podTemplate: {spec: {containers: [{name: b}, {name: c}]}}}"
	for choice, want := range map[string]string{"one": "a false", "two/c": "c true", "": "one, two", "a": "one, two", "two": "b, c"} {
		template, err := ParseManifest("pods.yaml", []byte(two), choice)
		got := fmt.Sprint(template.Container, " ", template.token)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasSuffix(got, want) {
			t.Errorf("%q: got %s, want %s", choice, got, want)
		}
	}
}
