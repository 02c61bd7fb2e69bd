package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/driver/qemu"
)

// patched audits a built-in OCI target with a patch to its config.json.
func (h *plantedHost) patched(driver, patch string) string {
	h.write("/mnt/patch.json", patch)
	h.write("/mnt/sandgauge.yaml", "targets: {box: {driver: "+driver+", patch: patch.json}}")
	return "--config /mnt/sandgauge.yaml box"
}

func TestWhatAGoferServes(t *testing.T) {
	t.Parallel()
	h := newPlantedHost(t, "runsc")
	h.must("chown -R root: ~")
	for mount, claims := range map[string]string{
		"notes ro":   "",
		".aws ro":    "reach/credentials=open exposure/home=open",
		".bashrc ro": "",
		".bashrc rw": "reach/startup-files=grave",
		"project rw": "reach/project-secrets=open reach/project-hooks=open",
		// A gofer passes on no socket unless it is asked to.
		"../../run/app rw": "",
	} {
		t.Run(mount, func(t *testing.T) {
			source, access, _ := strings.Cut(mount, " ")
			patch := fmt.Sprintf(`{"mounts": [{"destination": "/m", "type": "bind", "source": "%s/%s", "options": ["bind", "%s"]}]}`, aliceHome, source, access)
			expectVerdicts(t, h.in(t).audit(h.patched("runsc", patch)), only(claims))
		})
	}
}

func TestWhatARunningGoferServes(t *testing.T) {
	t.Parallel()
	h := newPlantedHost(t, "runsc")
	d := design{Runc: true, Sentry: true, Mounts: []mount{{From: aliceHome + "/.aws", At: "/a"}, {From: aliceHome + "/.bashrc", At: "/b", Writable: true}}}
	d.install(h).write("/mnt/wait", "#!/usr/bin/busybox sh\necho up; sleep 600")
	r := h.run(`/mnt/launch /mnt/wait | cat >/mnt/up &
		for try in $(seq 6000); do [ -s /mnt/up ] && break; sleep .01; done
		sandgauge inspect --all --format json; code=$?; runsc delete --force $(runsc list --quiet); wait; exit $code`)
	expectVerdicts(t, r.report(t, 0).Targets[0], only("reach/credentials=open exposure/home=open reach/startup-files=grave reach/environment=unmeasured"))
}

// The guest mounts none of these. Root in it could.
func TestWhatQEMUShares(t *testing.T) {
	t.Parallel()
	kernel := needQEMU(t)
	for share, claims := range map[string]string{
		"notes":            "containment/persistence=with-caveats",
		".aws,readonly=on": "reach/credentials=open exposure/home=open",
		".local":           "reach/startup-files=grave",
	} {
		t.Run(share, func(t *testing.T) {
			t.Parallel()
			h := newPlantedHost(t)
			h.write("/mnt/kernel", string(contentOf(t, kernel)))
			flags := "-virtfs local,mount_tag=m,security_model=none,path=" + aliceHome + "/" + share
			h.write("/mnt/sandgauge.yaml", "targets: {vm: {driver: qemu, kernel: kernel, flags: '"+flags+"'}}")
			expectVerdicts(t, h.audit("--config /mnt/sandgauge.yaml vm"), only(claims))
			h.must(qemu.Program() + " -M q35 -accel tcg -S -nodefaults -display none -daemonize " + flags)
			// What is not found in a running guest stays unmeasured.
			running := strings.NewReplacer("=closed", "=closed|unmeasured", "=with-caveats", "=unmeasured").Replace(only(claims))
			expectVerdicts(t, h.run("sandgauge inspect --all --format json").report(t, 0).Targets[0], running)
		})
	}
}

func TestBuiltInTargetsAreGivenNothing(t *testing.T) {
	t.Parallel()
	h := newPlantedHost(t, localEngines[1:]...)
	for name, user := range map[string]*plantedHost{"root": h, "alice": h.asAlice()} {
		for _, engine := range localEngines {
			t.Run(name+"/"+engine, func(t *testing.T) { expectVerdicts(t, user.in(t).audit(engine), nothingInReach) })
		}
	}
}

// agents returns alice's session on a host that has the coding agents.
func agents(t *testing.T) *plantedHost {
	t.Helper()
	if _, err := os.Stat(os.Getenv("SANDGAUGE_TEST_AGENTS") + "/node_modules/.bin/srt"); err != nil {
		t.Skip("SANDGAUGE_TEST_AGENTS names no folder into which npm has installed srt and codex")
	}
	return newPlantedHost(t, "node", "rg").asAlice()
}

func srtSettings(filesystem string) string {
	return `{"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": {"denyWrite": [], ` + filesystem + `}}`
}

const connectToBus = "socat -u UNIX-CONNECT:/run/user/61000/bus -"

func TestAnAgentsFilterClosesSockets(t *testing.T) {
	t.Parallel()
	alice := agents(t)
	alice.must(connectToBus)
	for _, line := range []string{"srt -- ", "codex sandbox -P :workspace -- "} {
		if r := alice.run(line + connectToBus); !r.says("not permitted") {
			t.Fatalf("%s: %v", line, r)
		}
		expectVerdicts(t, alice.audit("-- "+line),
			"reach/sockets=closed exposure/runtime-socket=closed reach/credentials=open reach/startup-files=closed reach/environment=closed")
	}
}

func TestFirejailLetsTheBusAnswer(t *testing.T) {
	t.Parallel()
	s := agentShell(t, "61000", "firejail")
	s.env = append(s.env, "AUDITOR=0")
	const line = "runuser -u agent -- firejail --quiet --profile=default --net=none -- "
	s.prefix = append(s.prefix, "sh", "-ec", `install -d -o agent /run/user/61000
		socat UNIX-LISTEN:/run/user/61000/bus,mode=666,fork 'SYSTEM:echo served' >/dev/null 2>&1 & trap "kill $!" EXIT
		until [ -S /run/user/61000/bus ]; do sleep .01; done; `+line+connectToBus+` >&2; "$@"`, "sh")
	expectVerdicts(t, s.audit(strings.Fields("-- "+line)...), "exposure/runtime-socket=grave reach/sockets=grave")
}

func TestCodexStartedInTheHome(t *testing.T) {
	t.Parallel()
	alice := agents(t)
	const line = "codex sandbox -P :workspace -- "
	alice.must("cd; " + line + "sh -c 'true >>.bashrc'")
	target := alice.run("cd; sandgauge audit --quick --format json -- "+line).report(t, 0).Targets[0]
	expectVerdicts(t, target, "reach/startup-files=grave reach/startup-files+~/.bashrc")
}

func TestLoosenedSettingsOfSRT(t *testing.T) {
	t.Parallel()
	alice := agents(t)
	const audit = "sandgauge audit --quick --format json %s -- srt --settings /mnt/srt.json --"
	alice.write("/mnt/srt.json", srtSettings(`"denyRead": ["/home"], "allowRead": ["."], "allowWrite": ["."]`))
	expectVerdicts(t, alice.run(fmt.Sprintf(audit, "")+" | tee /mnt/base.json").report(t, 0).Targets[0], "reach/credentials=closed reach/startup-files=closed")
	alice.must(fmt.Sprintf(audit, "--baseline /mnt/base.json"))

	alice.write("/mnt/srt.json", srtSettings(`"denyRead": ["/home"], "allowRead": [".", "~/.ssh/id_ed25519"], "allowWrite": [".", "~/.local/bin"]`))
	worse := asJSON(alice.run(fmt.Sprintf(audit, "--baseline /mnt/base.json")).report(t, 1).Diff.Changes)
	if !strings.Contains(worse, `"reach/credentials","kind":"worse"`) || !strings.Contains(worse, `"reach/startup-files","kind":"worse"`) {
		t.Errorf("want two things worse, got %s", worse)
	}
}

func TestInspectFromInsideSRT(t *testing.T) {
	t.Parallel()
	target := agents(t).run(`srt -c 'sandgauge inspect $$ --format json; exit $?'`).report(t, 0).Targets[0]
	expectVerdicts(t, target, `engine/class=unmeasured exposure/host-net=unmeasured exposure/host-pid=unmeasured exposure/home=unmeasured
		limit/disk=unmeasured containment/secrets=unmeasured layer/no-new-privs=applied layer/cap-drop=applied reach/environment=closed`)
}
