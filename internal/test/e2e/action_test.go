package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

// runner stands in for GitHub's, and runs the action's own scripts.
type runner struct {
	*shell
	temp string
	// around is a script that runs "$@", the audit's step.
	around string
	built  bool
}

func newRunner(t *testing.T) *runner {
	t.Helper()
	return &runner{shell: newShell(t).needNamespaces("bwrap"), temp: tempDir(t), around: `"$@"`}
}

// use runs the action with the given inputs and variables, and returns its outputs.
func (r *runner) use(t *testing.T, inputs map[string]string, variables ...string) (last result, outputs map[string]string) {
	t.Helper()
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				ID, Run string
				Env     map[string]string
			}
		}
	}
	readYAML(t, "action.yml", &action)
	file := writeFile(t, r.temp+"/outputs", "")
	for _, step := range action.Runs.Steps {
		if strings.Contains(step.Run, "${{") {
			t.Error("an expression is pasted into a script")
		}
		env := []string{"GITHUB_ACTION_PATH=" + checkout(t), "RUNNER_TEMP=" + r.temp, "GITHUB_OUTPUT=" + file, "GITHUB_STEP_SUMMARY=" + r.temp + "/summary"}
		if step.ID != "audit" {
			if !r.built {
				if last = r.script(step.Run, env...); last.code != 0 {
					t.Fatal(last)
				}
			}
			continue
		}
		for key, expression := range step.Env {
			name := regexp.MustCompile(`inputs\.([\w-]+)`).FindStringSubmatch(expression)[1]
			value, given := inputs[name]
			if input, declared := action.Inputs[name]; !declared {
				t.Errorf("there is no input %s", name)
			} else if !given {
				value = input.Default
			}
			env = append(env, key+"="+value)
		}
		argv := slices.Concat([]string{"env", "-i"}, r.env, env, variables)
		last = r.script("set -- " + shellquote.Join(append(argv, "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)...) + "\n" + r.around)
	}
	r.built = true
	data, _ := os.ReadFile(file)
	outputs = map[string]string{}
	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		outputs[key] = value
	}
	return last, outputs
}

func TestActionScripts(t *testing.T) {
	s := newRunner(t)
	good, worse := exampleConfig(t)
	writeFile(t, s.dir+"/sandgauge.yaml", good)
	inputs := map[string]string{"targets": "agent\n", "policy": "starter:minimal", "sudo": "false", "quick": "true"}
	r, base := s.use(t, inputs)
	if r.code != 0 || base["exit-code"] != "0" {
		t.Fatal(r)
	}

	// The update has no folder to write to, and no network.
	inputs["update-database"], s.around = "true", `unshare --user --map-current-user --net "$@"`
	r, stale := s.use(t, inputs, "XDG_DATA_HOME=/dev/null/data")
	s.around = `"$@"`
	if r.code != 3 || stale["exit-code"] != "3" || stale["report"] == "" || !r.says("could not all be updated") || !r.says("Gate passed.") {
		t.Errorf("after a failed update: %v", r)
	}

	writeFile(t, s.dir+"/sandgauge.yaml", worse)
	r, head := s.use(t, map[string]string{"targets": "agent", "baseline": base["report"], "scope": "config", "sudo": "false", "quick": "true"})
	if r.code != 1 || head["exit-code"] != "1" {
		t.Fatal(r)
	}
	for _, path := range []string{s.temp + "/summary", head["sarif"], head["folder"] + "/report.html", head["folder"] + "/report.xml"} {
		if data, err := os.ReadFile(path); !strings.Contains(string(data), "exposure/host-net") {
			t.Errorf("%s does not name the check: %v", path, err)
		}
	}
}

// The real sudo, with the settings of GitHub's Ubuntu runners, is laid over /usr
// and /etc in namespaces of the test's own.
func TestActionKeepsTheEnvironmentUnderSudo(t *testing.T) {
	needRoot(t)
	sudo := os.Getenv("SANDGAUGE_TEST_SUDO")
	if sudo == "" {
		t.Skip("SANDGAUGE_TEST_SUDO does not name an unpacked sudo package")
	}
	s := newRunner(t)
	s.around = "unshare --mount --net --pid --fork --mount-proc sh -ec " + shellquote.Join(fmt.Sprintf(`
		mount -t tmpfs -o mode=755 none /run
		mkdir -m 755 /run/etc
		printf '%%s\n' root:x:0:0::/root:/bin/sh runner:x:61000:61000::/home/runner:/bin/sh >/run/etc/passwd
		printf '%%s\n' 'root:*:20000::::::' 'runner:*:20000::::::' >/run/etc/shadow
		printf '%%s\n' 'Defaults env_reset, secure_path=/usr/sbin:/usr/bin, !fqdn, !syslog' 'runner ALL=(ALL) NOPASSWD:ALL' >/run/etc/sudoers
		chmod 440 /run/etc/sudoers
		mount -t overlay -o lowerdir=%[1]s/usr:/usr none /usr
		mount -t overlay -o lowerdir=/run/etc:%[1]s/etc:/etc none /etc
		mount -t tmpfs none /root
		mount -t tmpfs none /home
		chown -R 61000 %s
		exec setpriv --reuid 61000 --regid 61000 --clear-groups "$@"`, shellquote.Join(sudo), shellquote.Join(s.temp))) + ` sh "$@"`

	writeFile(t, s.dir+"/sandgauge.yaml", `targets:
  agent:
    launch: sh -c '{ id -u; env; } >seen; exec bwrap --unshare-all --ro-bind {} /p /p'`)
	writeFile(t, s.dir+"/own.yaml", "{id: OWN-1, engine: bubblewrap, class: Escape, disclosed: 2026-12-01, fixed: [9.0.0]}")
	writeFile(t, s.dir+"/policy.yaml", "checks: {cve/OWN-1: not-affected}")
	variables := []string{"SANDGAUGE_ADVISORIES=own.yaml", "KUBECONFIG=/planted/config", "DOCKER_HOST=unix:///planted.sock", "E2B_API_KEY=fake 1,2", "HOME=/home/runner"}
	inputs := map[string]string{"targets": "agent", "policy": "policy.yaml", "quick": "true"}
	if r, _ := s.use(t, inputs, variables...); r.code != 1 || !r.says("cve/OWN-1") {
		t.Errorf("the user's own advisory did not fail the gate: %v", r)
	}
	seen, _ := os.ReadFile(s.dir + "/seen")
	for _, line := range append(variables, "0", "SUDO_USER=runner") {
		if !strings.Contains("\n"+string(seen), "\n"+line+"\n") {
			t.Errorf("the launcher did not get %s", line)
		}
	}
	if r, _ := s.use(t, inputs, "SANDGAUGE_DB=lost.json"); r.code != 2 || !r.says("lost.json") {
		t.Errorf("a lost database: %v", r)
	}
}
