package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// These need no cluster. Those that do are in lab/suite.

// withKubectl gives the shell, as its only program, a kubectl that runs a
// script. It returns the file that records the calls.
func (s *shell) withKubectl(script string) string {
	dir := tempDir(s.t)
	calls := filepath.Join(dir, "calls")
	if err := os.WriteFile(filepath.Join(dir, "kubectl"), []byte("#!/bin/sh\necho \"$*\" >>"+calls+"\n"+script), 0o755); err != nil {
		s.t.Fatal(err)
	}
	s.env = append(s.env, "PATH="+dir)
	return calls
}

func TestClusterIsAskedOnlyWhenNamed(t *testing.T) {
	s := newShell(t)
	calls := s.withKubectl("")
	if r := s.run("audit", "--dry-run"); r.says("kubernetes") {
		t.Errorf("a bare audit found the cluster: %v", r)
	}
	for _, args := range [][]string{{"fleet", "--reader", "--dry-run"}, {"audit", "kubernetes", "--reader", "--dry-run"}} {
		if r := s.run(args...); r.code != 0 || !r.says("kind: Job") || !r.says("pods/attach") || !r.says("enforce: privileged") {
			t.Errorf("%q: %v", args, r)
		}
	}
	const local = "config view --minify --output=jsonpath={.contexts[0].context.namespace}\n"
	if made, _ := os.ReadFile(calls); string(made) != local+local {
		t.Errorf("kubectl was called with:\n%s", made)
	}
}

func TestClusterThatRefuses(t *testing.T) {
	s := newShell(t)
	s.withKubectl(`[ "$1" = config ] || { echo 'Error from server (Forbidden): not you' >&2; exit 1; }`)
	for _, args := range [][]string{{"fleet"}, {"audit", "kubernetes"}} {
		if r := s.run(args...); r.code != 3 || !r.says("not you") || r.says("left for the cluster") {
			t.Errorf("%q: %v", args, r)
		}
	}
}

func TestClusterUsage(t *testing.T) {
	s := newShell(t)
	calls := s.withKubectl("")
	writeFile(t, filepath.Join(s.dir, "service.yaml"), "kind: Service\n")
	writeFile(t, filepath.Join(s.dir, "sandgauge.yaml"), "targets:\n  agent: {driver: kubernetes, manifest: service.yaml}\n")
	for said, args := range map[string][]string{
		"with the sign":           {"fleet", "--min-coverage", "0.9"},
		"at least 1":              {"fleet", "--parallel", "0"},
		"goes with --reader":      {"fleet", "--reader-namespace", "a"},
		"not a name":              {"fleet", "--namespace", "a/b"},
		"holds no pod":            {"audit", "agent"},
		"the target kubernetes":   {"audit", "control", "--reader"},
		"not a static build":      {"image", "-o", "image.tar", "--program", "service.yaml"},
		"takes REGISTRY/NAME:TAG": {"image", "-o", "image.tar", "--tag", "sandgauge"},
	} {
		if r := s.run(args...); r.code != 2 || !r.says(said) {
			t.Errorf("%q: %v", args, r)
		}
	}
	if made, err := os.ReadFile(calls); err == nil {
		t.Errorf("kubectl was called with:\n%s", made)
	}
}
