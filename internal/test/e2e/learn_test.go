package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/test/jobs"
)

// workshop is a project, and a loose sandbox for it with the host's programs.
type workshop struct {
	*shell
	project, unused, saved string
	// readOnly are the host's folders that the sandbox is given.
	readOnly []string
}

func newWorkshop(t testing.TB, programs ...string) *workshop {
	t.Helper()
	needRoot(t)
	s := newShell(t).needNamespaces(programs...)
	w := &workshop{shell: s, project: s.dir, unused: tempDir(t), saved: tempDir(t) + "/tight", readOnly: []string{"/usr", "/etc/alternatives"}}
	if err := os.Chmod(w.project, 0o755); err != nil {
		t.Fatal(err)
	}
	return w
}

func (w *workshop) bwrap(flags ...string) []string {
	line := []string{"--", "bwrap", "--symlink", "usr/bin", "/bin", "--symlink", "usr/lib", "/lib", "--symlink", "usr/lib64", "/lib64",
		"--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--bind", w.project, "/project", "--bind", w.unused, "/unused"}
	for _, dir := range w.readOnly {
		line = append(line, "--ro-bind", dir, dir)
	}
	return slices.Concat(line, flags, []string{"--ro-bind", "{}", "/p", "/p"})
}

// config returns the config.json that runc itself writes, with the workshop's mounts.
func (w *workshop) config(patches ...string) string {
	w.t.Helper()
	mounts := `{"destination": "/proc", "type": "proc", "source": "proc"}, {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
		{"destination": "/tmp", "type": "tmpfs", "source": "tmpfs", "options": ["mode=1777"]}`
	bind := func(source, at, mode string) {
		mounts += fmt.Sprintf(`, {"destination": %q, "source": %q, "options": ["rbind", %q]}`, at, source, mode)
	}
	bind(w.project, "/project", "rw")
	bind(w.unused, "/unused", "rw")
	for _, dir := range append([]string{"/bin", "/lib", "/lib64"}, w.readOnly...) {
		bind(dir, dir, "ro")
	}
	config := []byte(w.sh("cd " + tempDir(w.t) + "; runc spec; cat config.json"))
	for _, patch := range append([]string{`{"process": {"terminal": false}, "root": {"readonly": false}, "mounts": [` + mounts + `]}`}, patches...) {
		var err error
		if config, err = jsonpatch.MergePatch(config, []byte(patch)); err != nil {
			w.t.Fatal(err)
		}
	}
	return string(config)
}

// runc returns the name of a target that has the config.
func (w *workshop) runc(patches ...string) []string {
	writeFile(w.t, w.dir+"/sandgauge.yaml", "targets: {box: {driver: runc, patch: "+writeFile(w.t, tempDir(w.t)+"/config.json", w.config(patches...))+"}}")
	return []string{"box"}
}

func (w *workshop) sh(script string) string {
	w.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = w.project, w.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%v: %s\n%s", err, out, script)
	}
	return string(out)
}

func (w *workshop) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(w.saved, name))
	return strings.TrimSpace(string(text))
}

func (w *workshop) tryToLearn(target []string, workloads ...string) result {
	args := []string{"harden", "--learn", "--format", "json", "--save", w.saved}
	for _, workload := range workloads {
		args = append(args, "--workload", workload)
	}
	return w.run(append(args, target...)...)
}

func (w *workshop) learn(target []string, workloads ...string) (recipe *report.Recipe, after report.Target) {
	w.t.Helper()
	targets := w.tryToLearn(target, workloads...).report(w.t, 0).Targets
	for _, c := range targets[1].Checks.With(report.Unmeasured) {
		if was := targets[0].Checks.Get(c.ID); was.Result != report.Unmeasured && catalog.Describe(c.ID).Question == nil && c.ID != catalog.Landlock {
			w.t.Errorf("under the learned settings, the probe cannot measure %s: %s", c.ID, c.Reason)
		}
	}
	return targets[0].Recipe, targets[1]
}

// expectChanges wants each setting, by its start, to have the result.
func expectChanges(t testing.TB, recipe *report.Recipe, want report.Result, settings ...string) {
	t.Helper()
	for _, setting := range settings {
		if !slices.ContainsFunc(recipe.Changes, func(c report.Tightening) bool { return strings.HasPrefix(c.Setting, setting) && c.Result == want }) {
			t.Errorf("%q is not %s: %+v", setting, want, recipe.Changes)
		}
	}
}

// asUnit returns a script's start that does by hand what the saved drop-in asks of
// systemd, for the commands after it.
func (w *workshop) asUnit() (script string) {
	set := map[string]string{}
	for line := range strings.Lines(w.read("hardened.conf")) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		set[key] = value
	}
	for controller, limits := range map[string][][2]string{
		"pids":   {{"pids.max", set["TasksMax"]}},
		"memory": {{"memory.limit_in_bytes", set["MemoryMax"]}, {"memory.memsw.limit_in_bytes", set["MemoryMax"]}, {"memory.max", set["MemoryMax"]}, {"memory.swap.max", set["MemorySwapMax"]}},
	} {
		mount, _ := host.Hierarchy(controller)
		cgroup := filepath.Join(mount.Point, "pasted-"+filepath.Base(filepath.Dir(w.project)))
		w.t.Cleanup(func() { os.Remove(cgroup) })
		script += fmt.Sprintf("mkdir -p %s; echo $$ >%[1]s/cgroup.procs\n", cgroup)
		for _, limit := range limits {
			script += fmt.Sprintf("[ ! -e %s/%s ] || echo %s >%[1]s/%[2]s\n", cgroup, limit[0], limit[1])
		}
	}
	if set["User"] != "" {
		return script + fmt.Sprintf("exec setpriv --reuid %s --regid %s --clear-groups ", set["User"], set["Group"])
	}
	return script + "exec "
}

// TestLearnedSettingsRunTheJob runs a slice of the jobs and the engines, and with
// SANDGAUGE_TEST_ALL_JOBS set, all of them.
func TestLearnedSettingsRunTheJob(t *testing.T) {
	slice := []string{"compile/bwrap", "node/runc"}
	for _, job := range jobs.All {
		for _, engine := range []string{"bwrap", "runc"} {
			name := job.Name + "/" + engine
			if !slices.Contains(slice, name) && os.Getenv("SANDGAUGE_TEST_ALL_JOBS") == "" {
				continue
			}
			t.Run(name, func(t *testing.T) {
				w := newWorkshop(t, engine, job.Program, "setpriv")
				program := host.FindProgram(job.Program)
				if prefix := filepath.Dir(filepath.Dir(program)); !strings.HasPrefix(prefix+"/", "/usr/") {
					w.readOnly = append(w.readOnly, prefix)
				}
				w.sh(job.SetUp)
				command, target := program+" "+job.Args, w.bwrap()
				if engine == "runc" {
					target = w.runc()
				}
				recipe, after := w.learn(target, command)
				ceiling, bounded := after.Checks.Get(catalog.Ceiling).Int()
				t.Logf("ceiling %d, %d calls recorded, %d added, %d launches", ceiling, len(recipe.Proof.Calls), len(recipe.Proof.Added), recipe.Proof.Launches)
				if !bounded || ceiling >= 120 {
					t.Errorf("the ceiling is %d", ceiling)
				}
				expect(t, after, "feature/af-alg=closed", "feature/netfilter=closed", "containment/network=qualifies", "limit/memory=limited", "limit/tasks=limited")
				expectChanges(t, recipe, report.Applied, "stop sharing /unused", "drop all capabilities", "make the root", "limit memory", "limit tasks")
				expectChanges(t, recipe, report.Breaks, "stop sharing /project", "make /project read-only")

				var launch string
				audit := []string{"--policy", w.saved + "/policy.yaml"}
				if engine == "bwrap" {
					launch = w.asUnit() + "bwrap " + w.read("flags") + " " + command
					script := w.asUnit() + "bwrap " + w.read("flags") + ` --ro-bind "$0" /tmp/p /tmp/p`
					audit = append(audit, "--name", "bwrap", "--", "sh", "-ec", script)
				} else {
					words, _ := json.Marshal(strings.Split(strings.TrimSuffix(w.sh(`printf '%s\n' `+command), "\n"), "\n"))
					bundle := tempDir(t)
					writeFile(t, bundle+"/config.json", w.config(w.read("config.patch.json"), `{"process": {"args": `+string(words)+`}}`))
					launch = fmt.Sprintf("mkdir -p %s/rootfs; runc --root %[1]s/state run --bundle %[1]s pasted-$$", bundle)
					audit = append(audit, w.runc(w.read("config.patch.json"))...)
				}
				for range 20 {
					w.sh(job.Undo)
					w.sh(launch)
					w.sh(job.Check)
				}
				for _, c := range w.audit(audit...).Checks {
					if said := after.Checks.Get(c.ID); c.Describe() != said.Describe() && c.ID != catalog.Threads && c.ID != catalog.ThreadsFiltered {
						t.Errorf("%s is %s (%s), and harden said %s", c.ID, c.Describe(), c.Reason, said.Describe())
					}
				}
			})
		}
	}
}

func TestAJobKeepsExactlyWhatItNeeds(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	go func() {
		for c, err := server.Accept(); err == nil; c, err = server.Accept() {
			c.Close()
		}
	}()
	w := newWorkshop(t, "bwrap", "busybox", "socat")
	writeFile(t, w.project+"/optional/settings", "x")
	// Each of them exits 0 whatever happens. With a timeout, connect does not block.
	recipe, after := w.learn(w.bwrap("--ro-bind", w.project+"/optional", "/optional"),
		"busybox sh -c 'touch /tmp/f; chown 7 /tmp/f; cat /optional/settings; true'",
		"busybox sh -c 'socat -u TCP:"+server.Addr().String()+",connect-timeout=5 -; true'")
	expectChanges(t, recipe, report.Breaks, "drop CAP_CHOWN", "cut off the network", "stop sharing /optional")
	expectChanges(t, recipe, report.Applied, "stop sharing /project")
	expect(t, after, "primitive/unprivileged_userns_clone=denied")

	flags := "bwrap " + w.read("flags")
	if got := w.sh(flags + " busybox sh -c 'touch /tmp/f; chown 7 /tmp/f; cat /proc/self/status'"); !strings.Contains(got, "CapEff:\t0000000000000001") {
		t.Errorf("want CAP_CHOWN alone:\n%s", got)
	}
	if got := w.sh(flags + " socat -u SCTP:127.0.0.1:1 - || true"); !strings.Contains(got, "socket(") {
		t.Errorf("a socket that the job did not use is not refused: %s", got)
	}
}

func TestEachSocketAndSecretIsTried(t *testing.T) {
	w := newWorkshop(t, "bwrap", "busybox", "socat")
	for _, name := range []string{"used", "idle"} {
		writeFile(t, w.project+"/"+name+"/.env", "KEY=fake-"+name+"\n")
		server, err := net.Listen("unix", w.project+"/"+name+"/docker.sock")
		if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		go func() {
			for c, err := server.Accept(); err == nil; c, err = server.Accept() {
				fmt.Fprintln(c, name+"-socket")
				c.Close()
			}
		}()
	}
	w.env = append(w.env, "USED_TOKEN=fake-used-token", "IDLE_TOKEN=fake-idle-token")
	const use = "cat .env; socat -u UNIX:docker.sock -"
	recipe, _ := w.learn(w.bwrap("--unshare-net"), `busybox sh -c 'cd /project/used; `+use+`; [ -n "$USED_TOKEN" ]'`)
	expectChanges(t, recipe, report.Breaks, "hide /project/used/.env", "hide /project/used/docker.sock", "unset USED_TOKEN")

	got := w.sh("bwrap " + w.read("flags") + ` busybox sh -c 'for d in used idle; do cd /project/$d; ` + use + `; done; echo $USED_TOKEN $IDLE_TOKEN' 2>/dev/null`)
	if got != "KEY=fake-used\nused-socket\nfake-used-token\n" || strings.Contains(w.read("README.txt")+w.read("policy.yaml"), "fake-") {
		t.Errorf("with the saved flags, the job finds:\n%s\n%s", got, w.read("README.txt"))
	}
}

func TestTheSettingsNeedNothingThatEarlierRunsLeft(t *testing.T) {
	w := newWorkshop(t, "bwrap", "busybox")
	w.sh("chown 7:7 .")
	const job = "busybox sh -c 'echo done >/project/out'"
	w.learn(w.bwrap("--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE"), job)
	w.sh("rm out; bwrap " + w.read("flags") + " " + job)
}

// nthRun returns a workload that runs a command from its nth run on.
func nthRun(n int, command string) string {
	return fmt.Sprintf(`busybox sh -c 'echo >>/project/runs; n=$(wc -l </project/runs); [ $n -lt %d ] || %s'`, n, command)
}

func TestTheProofCatchesASwallowedRefusal(t *testing.T) {
	// Nothing breaks for the project's owner, so the search takes one run, and the proof starts with the fifth.
	tight := func(w *workshop) []string {
		w.sh("touch runs; chown -R 7:7 .")
		w.readOnly = w.readOnly[:1]
		return w.bwrap()
	}
	w := newWorkshop(t, "bwrap", "busybox")
	recipe, _ := w.learn(tight(w), nthRun(7, "sync || true"))
	if !slices.Equal(recipe.Proof.Added, []string{"sync"}) || !strings.Contains(w.read("seccomp.json"), `"sync"`) {
		t.Errorf("sync was refused in the proof, and not added: %+v", recipe.Proof)
	}

	w = newWorkshop(t, "bwrap", "busybox")
	if r := w.tryToLearn(tight(w), nthRun(7, "touch /new || true")); r.code != 3 || !r.says("exits 0, but is refused") || w.read("flags") != "" {
		t.Error(r.code, r.stderr)
	}

	w = newWorkshop(t, "bwrap", "busybox")
	if recipe, _ := w.learn(tight(w), nthRun(1, "true")); recipe.Proof.Launches > 12 {
		t.Errorf("nothing breaks, and it took %d launches: %+v", recipe.Proof.Launches, recipe.Changes)
	}
}

func TestNothingIsLearnedFromAFailingJob(t *testing.T) {
	for workload, want := range map[string]string{
		"busybox ls /absent":     "with nothing changed, the workload fails: exit status 1; it said: ls: /absent",
		nthRun(2, "false"):       "does not succeed every time",
		nthRun(4, "[ $n != 4 ]"): "does not succeed every time",
	} {
		w := newWorkshop(t, "bwrap", "busybox")
		w.sh("touch runs; chown -R 7:7 .")
		r := w.tryToLearn(w.bwrap(), workload)
		if _, err := os.Stat(w.saved); r.code != 3 || !r.says(want) || !r.says("real mounts") || r.stdout != "" || err == nil {
			t.Errorf("%s: exit %d: %s", workload, r.code, r.stderr)
		}
	}
}

func TestTheAllowListStaysWithinTheFilterInForce(t *testing.T) {
	w := newWorkshop(t, "runc", "busybox")
	// ioctl is used, and may not be TIOCSTI. rmdir is a sibling of what is used.
	const old = `{"linux": {"seccomp": {"defaultAction": "SCMP_ACT_ALLOW", "architectures": ["SCMP_ARCH_X86"], "syscalls": [
		{"names": ["ioctl"], "action": "SCMP_ACT_ERRNO", "args": [{"index": 1, "value": 4294967295, "valueTwo": 21522, "op": "SCMP_CMP_MASKED_EQ"}]},
		{"names": ["rmdir"], "action": "SCMP_ACT_ERRNO"}]}}}`
	w.learn(w.runc(old), "busybox sh -c 'touch /tmp/f; rm /tmp/f; tty; true'")
	r := w.run("seccomp", "--format", "json", w.saved+"/seccomp.json")
	var doc struct {
		Filters []struct{ Allowed, Conditional []string }
	}
	if err := json.Unmarshal([]byte(r.stdout), &doc); err != nil || len(doc.Filters) != 1 {
		t.Fatal(r)
	}
	if f := doc.Filters[0]; slices.Contains(f.Allowed, "rmdir") || !slices.Contains(f.Allowed, "unlinkat") || !slices.Contains(f.Conditional, "ioctl") {
		t.Errorf("%+v", f)
	}
}

func TestLearningAroundAnyLauncher(t *testing.T) {
	w := newWorkshop(t, "busybox")
	_, after := w.learn([]string{"--", "unshare", "--net", "--pid", "--fork"}, "busybox true")
	if ceiling, bounded := after.Checks.Get(catalog.Ceiling).Int(); !bounded || ceiling >= 120 || !strings.Contains(w.read("hardened.conf"), " unshare") {
		t.Errorf("the ceiling is %d, with:\n%s", ceiling, w.read("hardened.conf"))
	}
}

func TestLearningNamesTheKernelHolesThatItCloses(t *testing.T) {
	w := newWorkshop(t, "busybox", "mount")
	old := writeFile(t, w.unused+"/release", "6.12.1\n")
	w.prefix = []string{"unshare", "--mount", "sh", "-ec", `mount --bind "$0" /proc/sys/kernel/osrelease; exec "$@"`, old}
	r := w.run("harden", "--learn", "--workload", "busybox true", "--", "unshare", "--net", "--pid", "--fork")
	if r.code != 0 || !r.says("Kernel holes put out of reach: CVE-") || !r.says("systemd-run ") {
		t.Error(r)
	}
}

func TestNoFilterIsLearnedInsideGVisor(t *testing.T) {
	w := newWorkshop(t, "runsc", "busybox")
	writeFile(t, w.dir+"/patch.json", fmt.Sprintf(`{"mounts": [{"destination": "/busybox", "type": "bind", "source": %q, "options": ["ro"]}]}`, host.FindProgram("busybox")))
	writeFile(t, w.dir+"/sandgauge.yaml", "targets: {box: {driver: runsc, patch: patch.json}}")
	r := w.run("harden", "--learn", "--workload", "/busybox true", "--save", w.saved, "box")
	if r.code != 0 || !r.says("would not shrink the host's surface") || w.read("seccomp.json") != "" || !strings.Contains(w.read("config.patch.json"), `"pids"`) {
		t.Error(r)
	}
}

func TestLearnRefusesBadUse(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap").asPlainUser()
	writeFile(t, s.dir+"/mine/flags", "mine")
	s.withKubectl("exit 1")
	s.env = append(s.env, s.env[len(s.env)-1]+":"+os.Getenv("PATH"))
	for want, args := range map[string]string{
		"2 --workload COMMAND":          "--learn bwrap",
		"2 mine is not empty":           "--save mine bwrap",
		"2 no such file or directory":   "--save no/such bwrap",
		"3 CAP_SYS_ADMIN on the host":   "--learn --workload true bwrap",
		"3 is a reference, and is not ": "--learn --workload true control",
		"3 Learn with -- docker run":    "--learn --workload true kubernetes",
	} {
		if r := s.run(append([]string{"harden"}, strings.Fields(args)...)...); fmt.Sprint(r.code) != want[:1] || !r.says(want[2:]) {
			t.Errorf("%s: %v", args, r)
		}
	}
}
