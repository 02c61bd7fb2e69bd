//go:build lab

package suite

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/lab/planted"
)

// agent is a user's Deployment. Its workload, sidecar and secret must not be
// needed, and it has three mistakes: the node's root, its pids and a token.
const agent = `apiVersion: apps/v1
kind: Deployment
metadata: {name: agent}
spec:
  template:
    metadata:
      labels: {app: agent}
    spec:
      runtimeClassName: crun
      hostPID: true
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - {name: setup, image: localhost/missing}
      containers:
        - name: agent
          image: localhost/missing
          envFrom: [{secretRef: {name: missing}}]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: node, mountPath: /node, readOnly: true}
            - {name: keys, mountPath: /keys}
      volumes:
        - {name: node, hostPath: {path: /}}
        - {name: keys, secret: {secretName: missing}}
`

// TestKubernetes runs all as a user who has only the rights that --dry-run prints.
func TestKubernetes(t *testing.T) {
	startCluster(t)
	if err := os.WriteFile(clusterDir+"/agent.yaml", []byte(agent), 0o600); err != nil {
		t.Fatal(err)
	}
	root.sh(t, asAdmin+`sandgauge image -o - | ctr --address $PWD/containerd.sock --namespace k8s.io images import -
		sandgauge fleet --reader --manifest agent.yaml --dry-run=access | sed s/AUDITOR/auditor/ >access.yaml
		sandgauge fleet --namespace strict --dry-run=access | sed s/AUDITOR/auditor/ >>access.yaml
		kubectl apply --server-side --validate=false -f access.yaml
		kubectl wait --for=create node/node-a --timeout=5m
		kubectl wait --for=condition=Ready node/node-a --timeout=5m
		kubectl taint node node-a node.kubernetes.io/not-ready- || true # no controller here lifts it`)
	t.Setenv("KUBECONFIG", clusterDir+"/auditor.conf")

	for _, part := range []struct {
		name string
		test func(*testing.T)
	}{{"fleet", fleetOfClasses}, {"manifest", podOfManifest}, {"no reader", podWithoutReader}, {"Ctrl-C", interruptedFleet}, {"real gVisor", podUnderGVisor}} {
		t.Run(part.name, func(t *testing.T) {
			part.test(t)
			if left := root.sh(t, asAdmin+"kubectl get jobs,pods --all-namespaces --output=name"); left != "" {
				t.Errorf("left in the cluster:\n%s", left)
			}
		})
	}
}

// fleet returns a fleet's report, and wants the given exit code.
func fleet(t *testing.T, code int, args ...string) (report.Report, outcome) {
	t.Helper()
	o := root.sandgauge(t, slices.Concat([]string{"fleet", "--format=json", "--timeout", (2 * patience).String()}, args)...)
	var r report.Report
	if err := json.Unmarshal([]byte(o.stdout), &r); err != nil || o.code != code {
		t.Fatalf("exit %d (%v)\n%s", o.code, err, o.stderr)
	}
	for _, value := range planted.All() {
		if strings.Contains(o.stdout, value) {
			t.Errorf("the report holds the node's %s", value)
		}
	}
	return r, o
}

func fleetOfClasses(t *testing.T) {
	r, o := fleet(t, 3, "--reader", "--pool-label=pool")
	rows := map[string]audited{}
	for _, target := range r.Targets {
		rows[target.Name] = audited{Target: target}
	}
	if !strings.Contains(o.stderr, "measured 3 of 8") {
		t.Errorf("coverage: %s", o.stderr)
	}
	for name, engine := range map[string]string{"Default@blue": "runc", "crun@blue": "crun", "kata@blue": "runc"} {
		if rows[name].Error != "" || rows[name].Engine.Version == "" {
			t.Errorf("%s: %+v, %s", name, rows[name].Engine, rows[name].Error)
		}
		rows[name].expect(t, want{
			"engine/name": engine, "engine/class": "container", "engine/kernel": "host",
			"leak/dmi-product-name": "leak", "leak/dmi-board-serial": "leak", "leak/hostname-cmd": "virtualized",
			"layer/seccomp": "off", "layer/apparmor": "applied", "layer/no-new-privs": "off",
			"exposure/host-root": "closed", "exposure/host-pid": "closed", "exposure/host-net": "closed", "exposure/cluster-token": "closed",
			"reach/credentials": "closed", "reach/startup-files": "closed", "reach/sockets": "closed", "grant/folder": 0, "grant/file": 0,
		})
	}
	if first := r.Targets[0]; first.Name != "kata@blue" || !strings.Contains(strings.Join(first.Nodes.Odd, ""), "under runc") || len(r.Targets[1].Nodes.Odd) > 0 {
		t.Errorf("the class that is secretly runc is not the one odd row, and first: %s %+v", first.Name, first.Nodes)
	}
	for name, reason := range map[string]string{"gvisor@blue": "containerd-shim-runsc-v1", "crun@green": "not ready"} {
		if !strings.Contains(rows[name].Error, reason) {
			t.Errorf("%s: %q does not say %q", name, rows[name].Error, reason)
		}
	}

	// The baseline's node has gone, and another of its pool has come.
	baseline := rows["crun@blue"].Target
	baseline.Nodes.Names, r.Targets = []string{"node-gone"}, []report.Target{baseline}
	saved, _ := json.Marshal(r)
	const policy = "targets: {crun@*: {checks: {layer/seccomp: applied, exposure/host-root: closed}}}"
	if err := errors.Join(os.WriteFile(clusterDir+"/base.json", saved, 0o600), os.WriteFile(clusterDir+"/policy.yaml", []byte(policy), 0o600)); err != nil {
		t.Fatal(err)
	}
	gated, _ := fleet(t, 1, "--reader", "--pool-label=pool", "--node=node-a", "--runtime-class=crun", "--baseline", clusterDir+"/base.json", "--policy", clusterDir+"/policy.yaml")
	failed := slices.DeleteFunc(gated.Gate.Requirements, func(r report.Requirement) bool { return r.Status == report.Passed })
	if len(gated.Diff.Changes) > 0 || len(failed) != 1 || failed[0].Check != "layer/seccomp" {
		t.Errorf("want no change, and one broken rule: %+v, %+v", gated.Diff.Changes, failed)
	}
}

func interruptedFleet(t *testing.T) {
	signalWhen(t, syscall.SIGINT, "attach", "fleet", "--reader", "--node=node-a", "--runtime-class=crun")
}

func podOfManifest(t *testing.T) {
	needKeys(t)
	a := root.audit(t, "kubernetes", "--reader", "--manifest", clusterDir+"/agent.yaml")
	a.expectItems(t, "reach/credentials", "~/.kube/config")
	if fix := a.Checks.Get("reach/credentials").Remedy; !strings.Contains(fix, "hostPath") {
		t.Errorf("the fix is not in a pod's words: %s", fix)
	}
	a.expect(t, want{
		"engine/name": "crun", "layer/seccomp": "applied", "layer/no-new-privs": "applied", "layer/cap-drop": "applied", "layer/user-ns": "off",
		"exposure/host-root": "open", "exposure/host-pid": "open", "exposure/cluster-token": "open", "exposure/privileged": "closed",
		"reach/startup-files": "closed", "reach/host-services": "routed", "limit/cpu": "unlimited", "limit/disk": "unlimited",
	})
	if ceiling := a.number(t, "surface/ceiling"); ceiling < 200 {
		t.Errorf("the runtime's default filter allows only %d calls", ceiling)
	}
	if reason := a.Checks.Get("layer/user-ns").Reason; !strings.Contains(reason, "hostUsers: false") {
		t.Errorf("no route to a user namespace: %s", reason)
	}

	manifest, timeout := clusterDir+"/agent.yaml", "--timeout="+(2*patience).String()
	if o := root.sandgauge(t, "audit", manifest, "--reader", timeout, "--policy=starter:container"); o.code != 1 || !strings.Contains(o.stdout, "exposure/host-pid") {
		t.Errorf("the gate: exit %d\n%s%s", o.code, o.stdout, o.stderr)
	}
	o := root.sandgauge(t, "harden", manifest, "--reader", timeout, "--save", clusterDir+"/tight")
	if patched := root.sh(t, asAdmin+"kubectl patch --local --filename=agent.yaml --patch-file=tight/pod.patch.yaml --output=yaml"); strings.Contains(patched, "hostPID: true") {
		t.Errorf("harden: exit %d\n%s%s\n%s", o.code, o.stdout, o.stderr, patched)
	}
}

func podWithoutReader(t *testing.T) {
	// This runs on the node itself, and must not take that for granted.
	listener, err := net.Listen("tcp", ":0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	root.audit(t, "kubernetes", "--node=node-a", "--dial", fmt.Sprint("10.88.0.1:", listener.Addr().(*net.TCPAddr).Port)).expect(t, want{
		"reach/credentials": "unmeasured", "reach/endpoints": "open", "reach/host-services": "unmeasured", "limit/memory": "unmeasured",
		"primitive/bpf": "denied", "exposure/cluster-token": "closed", "engine/name": "unmeasured", "layer/seccomp": "unmeasured",
		"layer/selinux": "unmeasured", "exposure/host-root": "unmeasured", "leak/dmi-product-name": "unmeasured",
	})
	for flag, reason := range map[string]string{"--namespace=strict": "violates PodSecurity", "--image=localhost/missing:1": "cannot get the image"} {
		r, _ := fleet(t, 3, flag, "--node=node-a", "--runtime-class=Default")
		if len(r.Targets) != 1 || !strings.Contains(r.Targets[0].Error, reason) {
			t.Errorf("%s: %q does not say %q", flag, r.Targets[0].Error, reason)
		}
	}
}
