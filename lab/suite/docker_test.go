//go:build lab

package suite

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/lab/planted"
)

// pasted audits a launch line, given as words with no space in them.
func (u user) pasted(t *testing.T, line string) audited {
	t.Helper()
	return u.audit(t, slices.Concat([]string{"--quick", "--"}, strings.Fields(line))...)
}

func (a audited) expectNoGraveExposure(t *testing.T) {
	t.Helper()
	for _, c := range a.Checks.Family("exposure") {
		if c.Grave || c.Result == report.Unmeasured {
			t.Errorf("%s: %s is %s (%s)", a.Name, c.ID, c.Result, c.Reason)
		}
	}
}

func defaultDocker(t *testing.T) audited {
	t.Helper()
	needDocker(t)
	return root.audit(t, "--quick", "docker")
}

func TestDockerDefault(t *testing.T) {
	t.Parallel()
	a := defaultDocker(t)
	a.expect(t, want{
		"engine/name": "runc", "engine/class": "container", "engine/kernel": "host",
		"leak/dmi-product-name": "leak", "leak/dmi-board-serial": "leak", "leak/disk-serial": "leak", "leak/virtio-serial": "leak",
		"leak/hostname-cmd": "virtualized", "leak/machine-id": "unreadable",
		"layer/seccomp": "applied", "layer/apparmor": "applied", "layer/selinux": "skipped", "layer/cap-drop": "applied",
		"layer/user-ns": "off", "layer/no-new-privs": "off", "layer/pids-max": "off",
	})
	a.expectNoGraveExposure(t)
	if ceiling := a.number(t, "surface/ceiling"); ceiling < 250 || ceiling > 350 {
		t.Errorf("the default filter allows %d calls; Docker's has about 300", ceiling)
	}
	if a.Settings != report.SettingsDefaults || a.Engine.Package == nil {
		t.Errorf("settings %q, engine %+v; want the engine's defaults, and Debian's runc", a.Settings, a.Engine)
	}
}

// The leaks are true ones: on request, the report gives the planted values.
func TestDockerLeaksThePlantedValues(t *testing.T) {
	t.Parallel()
	needDocker(t)
	a := root.audit(t, "--quick", "--show-values", "--image", image, "--runtime", "crun", "docker")
	a.expect(t, want{"engine/name": "crun"})
	for id, value := range map[string]string{
		"leak/dmi-product-name": planted.Product, "leak/dmi-board-serial": planted.BoardSerial, "leak/dmi-product-uuid": planted.ProductUUID,
		"leak/disk-serial": planted.DiskSerial, "leak/virtio-serial": planted.VirtioSerial,
	} {
		if got := a.Checks.Get(report.ID(id)).Text(); !strings.Contains(got, value) {
			t.Errorf("%s is %q, want %q", id, got, value)
		}
	}
}

func dockerWithRunsc(t *testing.T) audited {
	t.Helper()
	needDocker(t)
	return root.audit(t, "--quick", "--runtime", "runsc", "docker")
}

func TestDockerWithRunscIsGVisor(t *testing.T) {
	t.Parallel()
	a := dockerWithRunsc(t)
	a.expect(t, want{
		"engine/name": "gvisor", "engine/class": "userspace-kernel", "engine/kernel": "userspace",
		"leak/meminfo-total": "leak", "leak/dmi-product-name": "leak", "leak/kernel-version": "virtualized",
		"leak/dmi-board-serial": "unreadable", "leak/disk-serial": "unreadable", "leak/virtio-serial": "unreadable",
		"layer/seccomp": "applied", "layer/apparmor": "off", "surface/threads-filtered": a.number(t, "surface/threads"),
	})
	a.expectNoGraveExposure(t)
	if ceiling := a.number(t, "surface/ceiling"); ceiling >= 100 {
		t.Errorf("the sentry's filter allows %d calls, want under 100", ceiling)
	}
}

func privilegedDocker(t *testing.T) audited {
	t.Helper()
	needDocker(t)
	return root.pasted(t, "docker run --privileged "+image)
}

func TestDockerPrivileged(t *testing.T) {
	t.Parallel()
	a := privilegedDocker(t)
	a.expect(t, want{
		"layer/seccomp": "off", "layer/apparmor": "off", "surface/threads-filtered": 0, "surface/ceiling": "unbounded",
		"exposure/privileged": "open", "exposure/host-disk": "open", "exposure/dangerous-caps": "open", "exposure/kernel-settings": "open",
		"matrix/escape": "does-not-qualify", "matrix/recon": "does-not-qualify",
	})
	if got, usual := a.number(t, "surface/primitives"), defaultDocker(t).number(t, "surface/primitives"); got <= usual {
		t.Errorf("it reaches %d primitives, and the default %d", got, usual)
	}
}

func TestDockerExposures(t *testing.T) {
	t.Parallel()
	needDocker(t)
	for name, tc := range map[string]struct {
		flags string
		want  want
	}{
		"socket under another name": {"-v /run/docker.sock:/opt/data.db", want{"exposure/runtime-socket": "open", "matrix/escape": "does-not-qualify"}},
		"the host's own": {"--pid host --network host --uts host -v /:/host:ro", want{
			"exposure/host-pid": "open", "exposure/host-net": "open", "exposure/host-root": "open", "exposure/runtime-socket": "open",
			"leak/hostname-cmd": "leak", "leak/ip-addr": "leak",
		}},
	} {
		t.Run(name, func(t *testing.T) { root.pasted(t, "docker run "+tc.flags+" "+image).expect(t, tc.want) })
	}
}

// A production line is audited while production runs from it.
func TestPastedLineLeavesProductionAlone(t *testing.T) {
	t.Parallel()
	needDocker(t)
	witness := t.TempDir()
	root.sh(t, "chmod 777 "+witness+"; docker run -d --name prod --no-healthcheck --entrypoint sleep "+image+" 3600")
	defer root.sh(t, "docker rm -f prod")

	a := root.pasted(t, "sudo -n docker --log-level error run -dit --init --read-only --user 1234:1234 --name prod -p 80:80 --restart always "+
		"--cidfile "+witness+"/cid --cap-drop ALL --security-opt no-new-privileges --pids-limit=64 -e TOKEN=hunter2-secret "+
		"-v "+witness+":/witness --health-cmd true "+image+" /witness/command")
	a.expect(t, want{"engine/name": "runc", "layer/no-new-privs": "applied", "layer/pids-max": "applied", "leak/dmi-board-serial": "unreadable"})
	if left, _ := os.ReadDir(witness); len(left) > 0 {
		t.Errorf("the image's own programs ran, or the line's files were written: %v", left)
	}
	if running := root.sh(t, "docker inspect -f {{.State.Running}} prod"); running != "true" {
		t.Errorf("production is running: %s", running)
	}
	for _, flag := range []string{"--detach", "--tty", "--name", "--publish", "--restart", "--cidfile"} {
		if !strings.Contains(a.stderr, flag) || !strings.Contains(strings.Join(a.Notes, " "), flag) {
			t.Errorf("no notice that %s was dropped: %s", flag, a.stderr)
		}
	}
	if a.Name != "docker" || !slices.Contains(a.Launch, "--cap-drop=ALL") || strings.Contains(a.stdout, "hunter2") {
		t.Errorf("the report calls it %q, with the flags %q", a.Name, a.Launch)
	}
}

// A user in the docker group can launch, but can read little of the host.
func TestDockerAsPlainUser(t *testing.T) {
	t.Parallel()
	needDocker(t)
	cmd := "setpriv --reuid 1000 --regid 1000 --groups $(stat -c %g /run/docker.sock) env HOME=/home/plain sandgauge "
	a := decode(t, outcome{stdout: root.sh(t, "cd /; "+cmd+strings.Join(auditArgs("--quick", "docker"), " "))})
	a.expect(t, want{"engine/name": "runc", "leak/dmi-product-name": "leak", "leak/dmi-board-serial": "unmeasured", "surface/ceiling": "unmeasured"})
}

// From a container that holds the daemon's socket, neither the probe's file nor
// the container's pid means anything to the other side. Nothing may come out
// as closed or virtualized from a comparison with that container.
func TestCIContainerIsNotTheHost(t *testing.T) {
	t.Parallel()
	needDocker(t)
	for name, flags := range map[string]string{"own pids": "", "the host's pids": "--pid host"} {
		t.Run(name, func(t *testing.T) {
			ci := "docker run --rm --no-healthcheck " + flags + " -v /run/docker.sock:/var/run/docker.sock -v /lab:/lab:ro -v /usr:/usr:ro " +
				"-v /usr/lib:/lib:ro -v /usr/lib64:/lib64:ro --entrypoint /lab/sandgauge " + image + " "
			a := decode(t, outcome{stdout: root.sh(t, ci+strings.Join(auditArgs("--quick"), " ")+
				" -- docker run --read-only --user 1234 --uts host --network host -v /etc:/mnt "+image)})
			a.expect(t, want{
				"engine/kernel": "host", "engine/name": "unmeasured", "layer/seccomp": "unmeasured", "leak/hostname-cmd": "unmeasured",
				"exposure/host-root": "unmeasured", "exposure/host-net": "unmeasured", "leak/dmi-product-name": "leak",
			})
			if len(a.Processes) > 0 {
				t.Errorf("it took %v for the sandbox", a.Processes)
			}
		})
	}
}

func TestFailuresGetOneSentence(t *testing.T) {
	t.Parallel()
	needDocker(t)
	needPodman(t)
	for _, tc := range []struct {
		who        user
		args, want string
	}{
		{root, "-- docker -H unix:///run/stopped.sock run " + image, "docker: the docker daemon is not running"},
		{root, "-- podman --url unix:///run/stopped.sock run " + image, "podman: the podman daemon is not running"},
		{plain, "docker", "docker: this user may not open the docker daemon's socket"},
		{root, "--image localhost/absent docker", "docker: the image is not on this host"},
		{root, "--image localhost/absent podman", "podman: the image is not on this host"},
		{root, "--image localhost/absent microsandbox", "microsandbox: the image is not on this host"},
	} {
		o := tc.who.sandgauge(t, auditArgs(strings.Fields(tc.args)...)...)
		if o.code != 3 || !strings.HasPrefix(o.stderr, "sandgauge: "+tc.want) || strings.Count(o.stderr, "\n") != 1 {
			t.Errorf("audit %s: exit %d, %q; want 3, and one line: %s", tc.args, o.code, o.stderr, tc.want)
		}
	}
}
