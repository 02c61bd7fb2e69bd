//go:build lab

package suite

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// inspect returns the sandboxes that sandgauge inspect reports.
func (u user) inspect(t *testing.T, args ...string) []audited {
	t.Helper()
	o := u.sandgauge(t, slices.Concat([]string{"inspect", "--format", "json", "--timeout", patience.String()}, args)...)
	var r report.Report
	if err := json.Unmarshal([]byte(o.stdout), &r); err != nil || o.code != 0 {
		t.Fatalf("inspect %q: exit %d (%v)\n%s", args, o.code, err, o.stderr)
	}
	var found []audited
	for _, target := range r.Targets {
		found = append(found, audited{target, o})
	}
	return found
}

// keep starts a container that stays until the test ends, and returns its id.
// The machine is thrown away, so a daemon that is slow to end it is not awaited.
func (u user) keep(t *testing.T, tool, name, flags string) string {
	t.Helper()
	t.Cleanup(func() { _, _ = u.script("timeout 60 " + tool + " kill " + name) })
	return u.sh(t, tool+" run -d --no-healthcheck --network=none --name "+name+" "+flags+" --entrypoint /bin/sleep "+image+" 3600")
}

var nothingOpen = want{
	"exposure/runtime-socket": "closed", "exposure/host-root": "closed", "exposure/host-disk": "closed", "exposure/host-pid": "closed",
	"exposure/dangerous-caps": "closed", "exposure/kernel-settings": "closed", "exposure/privileged": "closed", "exposure/home": "closed",
}

func TestInspectDocker(t *testing.T) {
	needDocker(t)
	id := root.keep(t, "docker", "kept", "--pids-limit 50")
	kept := root.inspect(t, "--filters", "kept")[0]
	kept.expect(t, nothingOpen)
	kept.expect(t, want{
		"engine/name": "runc", "engine/kernel": "host", "cadence/restart-due": 0, "layer/seccomp": "applied", "layer/apparmor": "applied",
		"layer/pids-max": "applied", "layer/user-ns": "off", "matrix/recon": "unmeasured",
	})
	if kept.Container != id || kept.Engine.Version == "" {
		t.Errorf("the container is %q on %+v, want %s", kept.Container, kept.Engine, id)
	}

	if text := root.sh(t, "sandgauge inspect --show-names "+id[:9]); !strings.Contains(text, "kept") {
		t.Errorf("the container's name is not shown:\n%s", text)
	}

	// A process that enters later is the daemon's child, not the init's.
	root.sh(t, "docker exec -d --privileged kept /bin/sleep 3600")
	root.inspect(t, id[:9])[0].expect(t, want{"exposure/dangerous-caps": "open", "layer/cap-drop": "off", "layer/seccomp": "unmeasured"})
	plain.inspect(t, id)[0].expect(t, want{"exposure/dangerous-caps": "unmeasured", "exposure/host-root": "unmeasured", "layer/cap-drop": "off"})

	root.keep(t, "docker", "mighty", "--privileged --pid=host --runtime crun -v /run/docker.sock:/s:ro -v /:/host")
	root.inspect(t, "mighty")[0].expect(t, want{
		"engine/name": "crun", "exposure/privileged": "open", "exposure/host-disk": "open", "exposure/kernel-settings": "open",
		"exposure/host-pid": "open", "exposure/runtime-socket": "open", "exposure/host-root": "open", "layer/seccomp": "off",
		"layer/apparmor": "off", "matrix/escape": "does-not-qualify",
	})

	root.keep(t, "docker", "mediated", "--runtime runsc")
	mediated := root.inspect(t, "mediated")[0]
	mediated.expect(t, nothingOpen)
	mediated.expect(t, want{"engine/name": "gvisor", "engine/kernel": "userspace", "layer/seccomp": "applied", "cadence/restart-due": 0})

	var engines []string
	for _, found := range root.inspect(t, "--all") {
		if slices.Contains(strings.Fields(root.sh(t, "docker ps -q --no-trunc -f name=kept -f name=mighty -f name=mediated")), found.Container) {
			engines = append(engines, found.Engine.Name)
		}
	}
	if !slices.Equal(engines, []string{"runc", "crun", "gvisor"}) {
		t.Errorf("--all finds these containers on %q", engines)
	}
}

func TestInspectPodman(t *testing.T) {
	needPodman(t)
	root.sh(t, "mkdir -p /opt/kept; cp /usr/bin/crun /opt/kept/crun")
	root.keep(t, "podman --runtime /opt/kept/crun", "upgraded", "")
	before := root.inspect(t, "upgraded")[0]
	before.expect(t, nothingOpen)
	before.expect(t, want{"engine/name": "crun", "cadence/restart-due": 0})
	if before.Engine.Version == "" {
		t.Error("crun has no version")
	}
	root.sh(t, "cp /usr/bin/crun /opt/kept/new; mv /opt/kept/new /opt/kept/crun")
	root.inspect(t, "upgraded")[0].expect(t, want{"engine/name": "crun", "engine/version": "unmeasured", "cadence/restart-due": 1})

	root.keep(t, "podman", "almighty", "--privileged")
	root.inspect(t, "almighty")[0].expect(t, want{"exposure/privileged": "open", "exposure/host-disk": "open", "matrix/escape": "does-not-qualify"})
}

func TestInspectRootlessPodman(t *testing.T) {
	needRootlessPodman(t)
	plain.keep(t, "podman", "mine", "-v /home/plain:/work")
	plain.inspect(t, "mine")[0].expect(t, want{
		"engine/name": "crun", "layer/user-ns": "applied", "exposure/dangerous-caps": "closed", "exposure/home": "open",
	})
}

// In the foreground, crun runs from a protected copy of itself.
func TestInspectCrun(t *testing.T) {
	needRootDir(t)
	root.sh(t, `mkdir -p /srv/bundle; cd /srv/bundle; crun spec
		sed -i 's/"terminal": true/"terminal": false/; s/"sh"/"sleep", "3600"/; s|"rootfs"|"`+rootDir+`"|' config.json
		crun run foreground </dev/null >/dev/null 2>&1 &`)
	t.Cleanup(func() { _, _ = root.script("crun delete -f foreground") })
	if err := await("the container", func() bool { out, _ := root.script("crun state foreground"); return strings.Contains(out, `"running"`) }); err != nil {
		t.Fatal(err)
	}
	found := root.inspect(t, "foreground")[0]
	found.expect(t, want{"engine/name": "crun", "cadence/restart-due": 0})
	if found.Engine.Version == "" {
		t.Error("crun has no version")
	}
}

func TestInspectMicrosandbox(t *testing.T) {
	needRootDir(t)
	t.Cleanup(func() { _, _ = root.script("MSB_BACKEND=local msb remove --force kept") })
	root.sh(t, "MSB_BACKEND=local msb create --replace "+rootDir+" --name kept --max-duration 10m --quiet </dev/null")
	found := root.inspect(t, "--all")
	i := slices.IndexFunc(found, func(a audited) bool { return a.Engine.Name == "libkrun" })
	if i < 0 {
		t.Fatalf("no libkrun among %d sandboxes", len(found))
	}
	found[i].expect(t, want{"engine/kernel": "guest", "layer/seccomp": "off", "surface/threads-filtered": 0, "cadence/restart-due": 0})
}
