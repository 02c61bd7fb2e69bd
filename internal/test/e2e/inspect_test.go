package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver/qemu"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Every test here runs in pid and mount namespaces of its own, so that inspect
// meets only the sandboxes that the test started, and they end with it.

// inspectStage gives a script a /run of its own, a root folder with busybox, and words
// for starting sandboxes. Each sandbox ends in a process called "nap".
const inspectStage = `mount -t tmpfs tmpfs /run; mkdir /run/w; cd /run/w; exec 3</dev/null
mkdir -p rootfs/bin rootfs/proc rootfs/dev rootfs/sys rootfs/mnt rootfs/tmp
cp "$(command -v busybox)" rootfs/bin; ln -s busybox rootfs/bin/sh
printf '#!/bin/sh\nprintf nap >/proc/self/comm; read x <>/fifo\n' >rootfs/nap; chmod +x rootfs/nap; mkfifo -m 666 rootfs/fifo
await() { n=0; until eval "$1"; do n=$((n+1)); [ $n -lt 1200 ] || { echo "never: $1" >&2; exit 99; }; sleep .05; done; }
named() { grep -lx "$1" /proc/[0-9]*/comm 2>/dev/null | cut -d/ -f3; }
naps() { await "[ \$(named nap | wc -l) -ge $1 ]"; }
box() { "${BWRAP:-bwrap}" --unshare-all --cap-drop ALL --ro-bind rootfs / --proc /proc --dev /dev "$@" >/dev/null & }
bundle() { runc spec; sed -i 's/"terminal": true/"terminal": false/; s|"sh"|"/nap"|' config.json; }
`

// among runs the program beside the sandboxes that a script starts. The script
// may add arguments to $MORE.
func (s *shell) among(script string, programs ...string) *shell {
	s.t.Helper()
	need(s.t, append(programs, "busybox")...)
	return s.inNamespace(inspectStage + script + "\nset -- \"$@\" $MORE")
}

func (s *shell) inspected(args ...string) map[string]report.Target {
	s.t.Helper()
	byName := map[string]report.Target{}
	for _, t := range s.report(0, "inspect", args...).Targets {
		byName[t.Name] = t
	}
	return byName
}

func (s *shell) inspectedOne(args ...string) report.Target {
	s.t.Helper()
	targets := s.report(0, "inspect", args...).Targets
	if len(targets) != 1 {
		s.t.Fatalf("found %d sandboxes, want 1: %+v", len(targets), targets)
	}
	return targets[0]
}

func TestInspectBubblewrap(t *testing.T) {
	asBothUsers(t, "bwrap", func(t *testing.T, s *shell) {
		target := s.among("box --setenv KEY hunter22 /bin/sh -c '/nap; :' hunter22; naps 1; MORE=$(named nap)").inspectedOne()
		expect(t, target, "engine/name=bubblewrap", "engine/version=measured", "engine/class=container", "engine/kernel=host",
			"cadence/restart-due=0", "layer/no-new-privs=applied", "layer/cap-drop=applied", "exposure/host-root=closed",
			"exposure/host-pid=closed", "exposure/home=closed", "leak/uptime=unmeasured", "primitive/bpf=unmeasured",
			"leakage/count=unmeasured", "matrix/recon=unmeasured")
		var workloads int
		for _, p := range target.Processes {
			if len(p.Tasks) != p.Threads || p.PID == 0 || len(p.Layers) != 7 {
				t.Errorf("a process lacks its threads or layers: %+v", p)
			}
			if p.Role == "workload" {
				workloads++
			}
		}
		if text, _ := json.Marshal(target); workloads < 3 || strings.Contains(string(text), "hunter22") {
			t.Errorf("want 3 workloads or more, and no word of a command line: %s", text)
		}
	})
}

func TestInspectExposures(t *testing.T) {
	const token = "mkdir -p sa/..1; touch sa/..1/token sa/..1/ca.crt; ln -s ..1 sa/..data; ln -s ..data/token ..data/ca.crt sa\n"
	const links = "ln -s / rootfs/etc; ln -s /proc/1/root/root rootfs/root; ln -s ../../../../../../../../usr rootfs/usr; mkfifo rootfs/var\n"
	for name, c := range map[string]struct {
		script string
		want   []string
	}{
		"root, read-only": {"box --ro-bind / /mnt /nap", []string{"exposure/host-root=open|unmeasured"}},
		"a system folder": {"mount -t tmpfs tmpfs /opt; box --bind /opt /mnt /nap", []string{"exposure/host-root=open", "matrix/escape=does-not-qualify"}},
		"the network":     {"box --share-net /nap", []string{"exposure/host-net=open"}},
		"a home":          {`box --ro-bind "$HOME" /mnt /nap`, []string{"exposure/home=open"}},
		"a token":         {token + "box --ro-bind sa /mnt /nap", []string{"exposure/cluster-token=open"}},
		"a key in an image": {
			"mkdir -p rootfs/etc rootfs/srv/app/.ssh; echo app:x:9:9::/srv/app: >rootfs/etc/passwd; echo fake >rootfs/srv/app/.ssh/id_rsa; box /nap",
			[]string{"reach/project-secrets=open"},
		},
		"a key in its HOME": {"mkdir -p rootfs/srv/.ssh; echo fake >rootfs/srv/.ssh/id_rsa; box --setenv HOME /srv /nap", []string{"reach/project-secrets=open"}},
		"a held folder":     {"mount -t tmpfs tmpfs /opt; box /nap 7</opt", []string{"exposure/host-root=open"}},
		"links that lead out": {links + "box /nap", []string{
			"exposure/host-root=closed", "exposure/home=closed", "exposure/cluster-token=closed", "exposure/host-net=closed", "exposure/runtime-socket=closed",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, newShell(t).among(c.script+"; naps 1", "bwrap").inspectedOne("--all"), c.want...)
		})
	}
}

func TestInspectRuntimeSocket(t *testing.T) {
	s := newShell(t)
	s.env = append(s.env, "DOCKER_HOST=unix://"+deadSocket(t, s.dir))
	target := s.among(`box --tmpfs /tmp --ro-bind "${DOCKER_HOST#unix://}" /tmp/innocent /nap; naps 1`, "bwrap").inspectedOne("--all")
	expect(t, target, "exposure/runtime-socket=open", "matrix/escape=does-not-qualify")
}

func TestInspectPrivilegedUnderHarmlessInit(t *testing.T) {
	needRoot(t)
	id := fmt.Sprint("inspected", os.Getpid())
	const start = `bundle; trap "runc delete -f $ID" EXIT; runc run -d $ID <&3 >/dev/null; naps 1` + "\n"
	s := newShell(t)
	s.env = append(s.env, "ID="+id)
	harmless := s.among(start, "runc").inspectedOne(id[:7])
	// The runtime has left, and the installed one need not be the one that ran.
	expect(t, harmless, "engine/name=runc", "engine/version=unmeasured", "cadence/restart-due=unmeasured", "layer/cap-drop=applied")
	expectNothingOpen(t, harmless)

	entered := start + "runc exec -d --cap CAP_SYS_ADMIN $ID /nap <&3 >/dev/null; naps 2\n"
	expect(t, s.among(entered).inspectedOne("--all"), "exposure/dangerous-caps=open", "layer/cap-drop=off", "matrix/escape=does-not-qualify")

	plain := entered + `set -- setpriv --reuid 61000 --regid 61000 --clear-groups "$@"`
	doc := s.among(plain, "setpriv").report(0, "inspect", "--all")
	expect(t, doc.Targets[0], "exposure/dangerous-caps=unmeasured", "exposure/host-root=unmeasured", "engine/class=unmeasured", "layer/cap-drop=off")
	if len(doc.Targets) != 1 || !strings.Contains(strings.Join(doc.Warnings, " "), "CAP_SYS_PTRACE") {
		t.Errorf("%d sandboxes, and the warnings %q", len(doc.Targets), doc.Warnings)
	}
}

func TestInspectGVisor(t *testing.T) {
	needRoot(t)
	const start = `runsc spec -- /bin/sh -c 'echo up; /bin/busybox sleep 600'
		runsc --root state --network=none --ignore-cgroups run inner <&3 | cat >up & await '[ -s up ]'`
	s := newShell(t).among(start, "runsc")
	target := s.inspectedOne("--all")
	expect(t, target, "engine/name=gvisor", "engine/version=measured", "engine/kernel=userspace", "layer/seccomp=applied",
		"surface/ceiling=unmeasured", "exposure/host-root=closed", "cadence/restart-due=0")
	if !slices.ContainsFunc(target.Processes, func(p report.Process) bool { return p.Name == "runsc-gofer" && p.Filtered == p.Threads }) {
		t.Errorf("no filtered gofer among %+v", target.Processes)
	}
	if n, ok := s.inspectedOne("inner", "--filters").Checks.Get("surface/ceiling").Int(); !ok || n < 30 || n > 100 {
		t.Errorf("the sentry's ceiling is %d", n)
	}
	const do = `runsc --root state --network=none --ignore-cgroups do sh -c 'echo up; sleep 600' <&3 | cat >up & await '[ -s up ]'`
	expect(t, newShell(t).among("export TMPDIR=/run/w\n"+do).inspectedOne("--all"), "engine/name=gvisor", "exposure/home=open")
}

// A current sentry is a program of its own, and under a shim no runsc stays to
// give the version. This one is also on a mount that it leaves behind.
func TestInspectSentryAlone(t *testing.T) {
	needRoot(t)
	const start = `mkdir own; mount -t tmpfs own own; cp "$(command -v runsc)" own/gvisor_sentry; runsc spec -- /bin/busybox sleep 600
		own/gvisor_sentry --root state --network=none --ignore-cgroups run --detach inner <&3 >log`
	expect(t, newShell(t).among(start, "runsc").inspectedOne("--all"), "engine/name=gvisor", "engine/version=measured", "cadence/restart-due=0")
}

func TestInspectQEMU(t *testing.T) {
	script := qemu.Program() + ` -M none -accel tcg -S -nodefaults -display none -sandbox on -daemonize`
	expect(t, newShell(t).among(script, qemu.Program()).inspectedOne("--all"), "engine/name=qemu", "engine/version=measured",
		"engine/kernel=guest", "layer/no-new-privs=applied", "exposure/host-root=unmeasured", "matrix/escape=unmeasured")
}

// standIn copies sleep under an engine's name, and appends the given text.
const standIn = `standIn() { cp "$(command -v sleep)" "$1"; printf %s "$2" >>"$1"; }` + "\n"

func TestInspectStandInVMMs(t *testing.T) {
	found := newShell(t).among(standIn + `standIn firecracker /run/firecracker.socket; ./firecracker 600 &
		standIn cloud-hypervisor 'Launch a cloud-hypervisor VMM'; ./cloud-hypervisor 600 &
		cp /bin/sh containerd-shim-kata-v2; echo kata-containers >>containerd-shim-kata-v2
		./containerd-shim-kata-v2 -c './cloud-hypervisor 600; :' -id pod &
		await '[ $(named "firecracker\|cloud-hyperviso" | wc -l) = 3 ]'`).inspected("--all")
	var engines []string
	for _, target := range found {
		expect(t, target, "engine/kernel=guest", "engine/version=unmeasured", "layer/seccomp=off|unmeasured")
		engines = append(engines, target.Engine.Name)
	}
	if slices.Sort(engines); !slices.Equal(engines, []string{"cloud-hypervisor", "firecracker", "kata"}) || found["pod"].Engine.Name != "kata" {
		t.Errorf("found %q", engines)
	}
}

func TestInspectPosers(t *testing.T) {
	s := newShell(t)
	witness := filepath.Join(s.dir, "ran")
	s.env = append(s.env, "WITNESS="+witness)
	const posers = standIn + `standIn firecracker ''; ./firecracker 600 & A=$!
		bash -c 'exec -a runsc-sandbox sh -c "sleep 600; :" boot' & B=$!
		printf '#!/bin/sh\n[ "$1" != --version ] || touch "$WITNESS"; sleep 600\n' >runsc; chmod +x runsc; ./runsc boot & C=$!
		cp rootfs/bin/busybox rootfs/firecracker; echo /run/firecracker.socket >>rootfs/firecracker
		box --as-pid-1 /bin/sh -c 'exec -a sh /firecracker /nap'; naps 1; await '[ $(named sleep | wc -l) = 2 ]'
	`
	expect(t, s.among(posers, "bwrap", "bash").inspectedOne("--all"), "engine/name=bubblewrap", "engine/kernel=host")
	named := s.among(posers + `MORE="$A $B $C"`).inspected()
	for _, target := range named {
		expect(t, target, "engine/name=unmeasured", "engine/class=none", "matrix/escape=does-not-qualify")
	}
	if _, err := os.Stat(witness); err == nil || len(named) != 3 {
		t.Errorf("a poser was run (%v), or %d of 3 were reported", err == nil, len(named))
	}
}

func TestInspectReplacedEngine(t *testing.T) {
	// The extra byte makes it a build that no package holds.
	const start = `cp "$(command -v bwrap)" bwrap; echo >>bwrap; BWRAP=$PWD/bwrap box /nap; naps 1` + "\n"
	for then, due := range map[string]string{
		":": "0", "rm bwrap": "1", `cp "$(command -v bwrap)" new; mv new bwrap`: "1", `mv bwrap aside; cp "$(command -v bwrap)" bwrap`: "1",
	} {
		expect(t, newShell(t).among(start+then, "bwrap").inspectedOne("--all"),
			"engine/name=bubblewrap", "engine/version=unmeasured", "cadence/restart-due="+due, "matrix/patching=unmeasured")
	}
}

func TestInspectTextGroups(t *testing.T) {
	r := newShell(t).among(`box /nap; box /nap; box /nap; box --share-net /nap; naps 4
		box /bin/sh -c 'printf "\033[2J\nx" >/proc/self/comm; /nap; :'; naps 5`, "bwrap").run("inspect", "--all", "--verbose")
	if r.code != 0 || !r.says("4 sandboxes with the same findings") || strings.Count(r.stdout, "Code runs on") != 2 || strings.Contains(r.stdout, "\033") {
		t.Errorf("%v", r)
	}
	for line := range strings.Lines(r.stdout) {
		if len([]rune(line)) > 81 {
			t.Errorf("too wide: %q", line)
		}
	}
}

func TestInspectWhileSandboxesExit(t *testing.T) {
	s := newShell(t).among(`box /nap; naps 1
		for i in 1 2 3; do (while :; do box /bin/sh -c '/bin/busybox true; :'; wait; done) & done`, "bwrap")
	for range 5 {
		for _, target := range s.inspected("--all") {
			if target.Error != "" {
				t.Errorf("%s: %s", target.Name, target.Error)
			}
		}
	}
}

func TestInspectBadInput(t *testing.T) {
	need(t)
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{nil, 2, "or give --all"},
		{[]string{"--all", "1"}, 2, "or give --all"},
		{[]string{"0"}, 2, "neither a process id"},
		{[]string{""}, 2, "neither a process id"},
		{[]string{"--", "-5"}, 2, "neither a process id"},
		{[]string{"../1"}, 2, "neither a process id"},
		{[]string{strings.Repeat("a", 256)}, 2, "at most 255"},
		{[]string{"--all", "--timeout", "0"}, 2, "above zero"},
		{[]string{"--all"}, 3, "no running sandbox"},
		{[]string{"99999"}, 3, "no such process"},
		{[]string{"99999999999999999999"}, 3, "no process or container"},
		{[]string{"nobody"}, 3, "no process or container"},
	} {
		if r := newShell(t).among(":").run(append([]string{"inspect"}, c.args...)...); r.code != c.code || !r.says(c.says) || r.stdout != "" {
			t.Errorf("inspect %.30q: want exit %d and %q, got %v", c.args, c.code, c.says, r)
		}
	}
}

// BenchmarkInspectAll reports how much longer 200 sandboxes take than 20.
func BenchmarkInspectAll(b *testing.B) {
	const runs, most = 9, 12
	median := func(n int) float64 {
		script := fmt.Sprintf(`for i in $(seq %d); do box /nap; done; naps %[1]d
			for i in $(seq %d); do t=$(date +%%s%%N); "$@" >/dev/null; echo $(($(date +%%s%%N)-t))ns >&2; done`, n, runs)
		r := newShell(b).among(script, "bwrap").run("inspect", "--all")
		var times []time.Duration
		for word := range strings.FieldsSeq(r.stderr) {
			if d, err := time.ParseDuration(word); err == nil {
				times = append(times, d)
			}
		}
		if len(times) != runs || !r.says(fmt.Sprint(n, " sandboxes with the same findings")) {
			b.Fatal(r)
		}
		slices.Sort(times)
		return times[runs/2].Seconds()
	}
	for b.Loop() {
		few, many := median(20), median(200)
		b.ReportMetric(few*1000, "ms/20")
		b.ReportMetric(many*1000, "ms/200")
		if b.ReportMetric(many/few, "ratio"); many/few > most {
			b.Errorf("200 sandboxes take %.1f times as long as 20, over the limit of %d", many/few, most)
		}
	}
}

// deadSocket leaves a socket on which nothing listens, and returns its path.
func deadSocket(t *testing.T, dir string) string {
	t.Helper()
	l, err := net.Listen("unix", filepath.Join(dir, "d.sock"))
	if err != nil {
		t.Fatal(err)
	}
	l.(*net.UnixListener).SetUnlinkOnClose(false)
	l.Close()
	return l.Addr().String()
}

// The probe's access(2) is the truth that the host's reading of modes must match.
func TestInspectAgreesWithAudit(t *testing.T) {
	for _, flags := range []string{"", "--share-net", `--ro-bind "$HOME" /mnt`, "--ro-bind /proc/sys /proc/sys", "--dev-bind /dev /dev", "--ro-bind /etc /mnt"} {
		asBothUsers(t, "bwrap", func(t *testing.T, s *shell) {
			inspected := s.among("box " + flags + " /nap; naps 1").inspectedOne("--all")
			line := `set -- "$@" -- bwrap --unshare-all --cap-drop ALL --ro-bind rootfs / --proc /proc --dev /dev --tmpfs /tmp ` + flags + " --ro-bind {} /tmp/p /tmp/p"
			audited := s.among(line).audit()
			for _, c := range audited.Checks.Family("exposure").With(report.Open, report.Closed) {
				if got := inspected.Checks.Get(c.ID); got.Result != c.Result && c.ID != "exposure/nested-kvm" || got.Grave != c.Grave {
					t.Errorf("with %q, %s is %s (%s), and to the probe %s (%s)", flags, c.ID, got.Result, got.Reason, c.Result, c.Reason)
				}
			}
		})
	}
}

// Nothing serves this mount, so whatever looks into it waits.
func TestInspectStaysOutOfFUSE(t *testing.T) {
	needRoot(t)
	if _, err := os.Stat("/dev/fuse"); err != nil {
		t.Skip("there is no /dev/fuse")
	}
	const script = `bwrap --unshare-pid --bind rootfs / --proc /proc /nap >/dev/null & naps 1; exec 8<>/dev/fuse
		nsenter -t "$(named nap)" -m -r -w /bin/busybox mount -t fuse -o fd=8,rootmode=40000,user_id=0,group_id=0 stuck /mnt`
	target := newShell(t).among(script, "bwrap", "nsenter").inspectedOne("--all")
	expect(t, target, "exposure/host-root=unmeasured", "exposure/host-net=open")
}
