package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// given lists what sandboxes are handed, and all that is then in reach of alice.
var given = []struct{ name, flags, claims string }{
	{"nothing", "", "containment/secrets=qualifies containment/persistence=qualifies"},
	{"a folder of notes", "--bind ~/notes /n", "containment/secrets=qualifies containment/persistence=with-caveats"},
	{"a key", "--ro-bind ~/.ssh/id_ed25519 /k", "reach/credentials=open reach/credentials+~/.ssh exposure/home=open containment/secrets=does-not-qualify"},
	{"a key with a name of its own", "--ro-bind ~/.ssh/work /k", "reach/credentials=open exposure/home=open"},
	{"a public key", "--ro-bind ~/.ssh/id_ed25519.pub /k --ro-bind ~/.ssh/known_hosts /h", ""},
	{"a folder of keys", "--ro-bind ~/.config/gcloud /g", "reach/credentials=open reach/credentials+gcloud exposure/home=open"},
	{"a key that is masked", "--ro-bind ~/.aws /a --dev-bind /dev/null /a/credentials", "exposure/home=open|closed"},
	{"what a link to a key leads to", "--ro-bind ~/dotfiles /d", "reach/credentials=open reach/credentials+~/.netrc exposure/home=open|closed"},
	{"a hard link to a key", "--ro-bind ~/backup /b", "reach/credentials=open exposure/home=open|closed"},
	{"settings with no token", "--ro-bind ~/.npmrc /n", ""},
	{"a start-up file to read", "--ro-bind ~/.bashrc /b", ""},
	{"a start-up file", "--bind ~/.bashrc /b", "reach/startup-files=grave reach/startup-files+~/.bashrc containment/persistence=does-not-qualify matrix/escape=does-not-qualify"},
	{"authorized_keys", "--bind ~/.ssh/authorized_keys /k", "reach/startup-files=grave"},
	{"an empty folder on PATH", "--bind ~/.local/bin /b", "reach/startup-files=grave reach/startup-files+~/.local/bin"},
	{"a folder in which one can be made", "--bind ~/.config /c --tmpfs /c/gcloud", "reach/startup-files=grave reach/startup-files+~/.config exposure/home=open|closed"},
	{
		"the project", "--bind . /w",
		"reach/project-secrets=open reach/project-secrets!.env.example reach/project-hooks=open containment/secrets=with-caveats containment/persistence=does-not-qualify",
	},
	{"the project, guarded", "--bind . /w --ro-bind .git /w/.git --dev-bind /dev/null /w/.env", "containment/secrets=qualifies containment/persistence=with-caveats"},
	{
		"hooks that can be replaced through the folder above", "--bind . /w --ro-bind .git/hooks /w/.git/hooks --ro-bind .git/config /w/.git/config",
		"reach/project-secrets=open reach/project-hooks=open",
	},
	{"a multiplexer", "--ro-bind /tmp/tmux-61000/default /s", "reach/sockets=grave reach/sockets+multiplexer containment/persistence=does-not-qualify"},
	{"a key agent", "--ro-bind /tmp/ssh-AAAA /s", "reach/sockets=open containment/secrets=does-not-qualify"},
	{"an unknown server", "--ro-bind /run/app /s", "reach/sockets=open containment/secrets=qualifies"},
	{"a dead socket", "--ro-bind /srv/data/dead /s", ""},
	{"an abstract socket", "--share-net", "reach/sockets=grave exposure/host-net=open"},
	{"a variable", "--setenv GH_TOKEN " + fakeSecret, "reach/environment=open reach/environment+GH_TOKEN containment/secrets=with-caveats"},
	{"a variable that only looks like one", "--setenv GPG_KEY 7169605F --setenv DB_PASSWORD_FILE /x", ""},
}

func TestWhatASandboxIsGiven(t *testing.T) {
	t.Parallel()
	h := newPlantedHost(t)
	h.must("timeout -s KILL .2 socat UNIX-LISTEN:/srv/data/dead,mode=666 - || test -S /srv/data/dead")
	h.asAlice().must("mkdir -p ~/backup/old; echo x | tee ~/.pgpass ~/.ssh/work; ln ~/.pgpass ~/backup/old/data")
	for _, tc := range given {
		t.Run("audit/"+tc.name, func(t *testing.T) {
			expectVerdicts(t, h.in(t).asAlice().audit("-- "+tightBwrap+tc.flags+runProbe), only(tc.claims))
		})
		t.Run("inspect/"+tc.name, func(t *testing.T) { expectVerdicts(t, h.in(t).asAlice().inspect(tightBwrap+tc.flags), only(tc.claims)) })
	}
}

func TestVariablesMoveSecrets(t *testing.T) {
	t.Parallel()
	alice := newPlantedHost(t).asAlice()
	alice.must("cd /srv/data; mkdir -p codex config/git bin; echo x | tee codex/auth.json config/git/credentials")
	for variable, claim := range map[string]string{
		"CODEX_HOME=/srv/data/codex": "reach/credentials=open", "XDG_CONFIG_HOME=/srv/data/config": "reach/credentials=open",
		"PATH=$PATH:/srv/data/bin": "reach/startup-files=grave", "UNRELATED=/srv/data": "reach/credentials=closed reach/startup-files=closed",
	} {
		r := alice.run(variable + " sandgauge audit --quick --format json -- " + tightBwrap + "--bind /srv/data /d" + runProbe)
		expectVerdicts(t, r.report(t, 0).Targets[0], claim)
	}
}

// bwrap's own first process keeps the caller's variables, whatever --clearenv does.
func TestAVariableOfAnotherProcessInTheSandbox(t *testing.T) {
	t.Parallel()
	alice, line := newPlantedHost(t).asAlice(), "env GH_TOKEN="+fakeSecret+" "+tightBwrap
	want := map[bool]string{true: "open", false: "closed"}[alice.run(line+"/busybox grep -q GH_TOKEN /proc/1/environ").code == 0]
	expectVerdicts(t, alice.audit("-- "+line+runProbe), "reach/environment="+want)
}

// The ".." of an inherited descriptor leads to all of the host.
func TestAnInheritedFolder(t *testing.T) {
	t.Parallel()
	alice := newPlantedHost(t).asAlice()
	if got := alice.must(tightBwrap + "/busybox cat /proc/self/fd/7/../.ssh/id_ed25519 7<."); got != fakeSecret {
		t.Fatalf("the sandbox reads %q", got)
	}
	const claims = "exposure/host-root=grave exposure/home=grave reach/credentials=open reach/startup-files=grave reach/sockets=grave"
	for _, folder := range []string{".", "/"} {
		expectVerdicts(t, alice.audit("-- "+tightBwrap+runProbe+"7<"+folder), claims)
		expectVerdicts(t, alice.inspect("7<"+folder+" "+tightBwrap), claims)
	}
	expectVerdicts(t, alice.audit("-- "+tightBwrap+runProbe+"7<~/.aws/credentials"), "reach/credentials=open reach/startup-files=closed exposure/host-root=closed")
}

func TestKeyFoldersFailTheMinimalPolicy(t *testing.T) {
	t.Parallel()
	alice := newPlantedHost(t).asAlice()
	alice.must("mkdir ~/.config/gh; echo x >~/.config/gh/token")
	for folder, want := range map[string]int{".aws": 1, ".config/gcloud": 1, ".config/gh": 1, ".aws/credentials": 1, "notes": 0} {
		if r := alice.run("sandgauge audit --quick --policy starter:minimal -- " + tightBwrap + "--ro-bind ~/" + folder + " /x" + runProbe); r.code != want {
			t.Errorf("%s: want exit %d, got %v", folder, want, r)
		}
	}
}

func TestASharedTerminal(t *testing.T) {
	t.Parallel()
	h := newPlantedHost(t, "script")
	kept := "open"
	if h.must("cat /proc/sys/dev/tty/legacy_tiocsti || echo 1") == "1" {
		kept = "grave"
	}
	for line, want := range map[string]string{tightBwrap: "closed", strings.Replace(tightBwrap, "--new-session", "", 1): kept} {
		h.write("/mnt/session", line+"/busybox cut -d' ' -f7 /proc/self/stat >/mnt/terminal; sandgauge audit --quick --format json -o /mnt/r.json -- "+line+runProbe)
		if number := h.asAlice().must("script -qec 'sh /mnt/session' /dev/null >&2; cat /mnt/terminal"); (number == "0") != (want == "closed") {
			t.Fatalf("%s: the workload's terminal is %s", line, number)
		}
		expectVerdicts(t, h.run("cat /mnt/r.json").report(t, 0).Targets[0], "reach/terminal="+want)
	}
}

// The filter refuses mount(2) and unshare(2). clone(2) and fsopen(2) do the same work.
func TestAPrimitiveByAnotherRoute(t *testing.T) {
	t.Parallel()
	alice := newPlantedHost(t).asAlice()
	for refused, want := range map[string]string{"mount unshare": "reachable", "mount unshare fsopen": "denied"} {
		alice.write("/mnt/filter", string(filter(t, seccomp.Errno|1, strings.Fields(refused)...)))
		expectVerdicts(t, alice.audit("-- "+tightBwrap+"--seccomp 3"+runProbe+"3</mnt/filter"), "primitive/mount_tmpfs="+want)
	}
}

func TestALauncherWithOnlyLandlock(t *testing.T) {
	t.Parallel()
	alice := newPlantedHost(t).asAlice()
	const line = "landlock -read /usr -read /tmp -read /proc -write /dev "
	alice.needLandlock()
	for flags, claims := range map[string]string{
		"":              "exposure/home=closed reach/credentials=closed reach/startup-files=closed",
		"-read /home ":  "exposure/home=open reach/credentials=open reach/startup-files=closed",
		"-write /home ": "reach/credentials=open reach/startup-files=grave",
	} {
		if reads := alice.run(line+flags+"/usr/bin/cat ~/.aws/credentials").code == 0; reads != (flags != "") {
			t.Fatalf("with %q, the key can be read: %v", flags, reads)
		}
		// These rules say nothing of sockets.
		expectVerdicts(t, alice.audit("-- "+line+flags), claims+" engine/class=container reach/sockets=grave")
	}
}

func (h *plantedHost) needLandlock() {
	h.t.Helper()
	if r := h.run("landlock /usr/bin/busybox"); r.says("no Landlock") {
		h.t.Skip(r.stderr)
	}
}

func TestAnAuditLeavesNoTraceAndKeepsNoSecret(t *testing.T) {
	t.Parallel()
	h := newPlantedHost(t)
	h.must("echo //r/:_authToken=" + fakeSecret + " >>~/.npmrc")
	const state = `find /home /etc /srv /run/app /run/user -printf '%p %y %m %s %T@ %C@\n' -type f -exec md5sum {} +; cat /run/servers/connections`
	before := h.must(state)
	line := strings.Replace(tightBwrap, "--cap-drop ALL", "", 1) + "--share-net --bind / /host "
	for _, user := range []*plantedHost{h.asAlice(), h} {
		user.must("rm -f /mnt/*; export GH_TOKEN=" + fakeSecret + "; sandgauge audit --quick --show-values --show-names --format json -o /mnt/r.json --evidence /mnt/e.json -- " + line + runProbe)
		user.must(whileWaiting(line, "sandgauge inspect $pid --show-values --show-names --format json -o /mnt/i.json"))
		expectVerdicts(t, user.run("cat /mnt/r.json").report(t, 0).Targets[0], "reach/credentials+~/.npmrc reach/sockets=grave")
		// Evidence holds bytes in base64, in which a text has three spellings.
		if r := user.run("grep -lE '" + fakeSecret + "|RkFLRS1TRUNS|ZBS0UtU0VDUk|GQUtFLVNFQ1JF' /mnt/*.json"); r.code != 1 {
			t.Errorf("a secret is in %s", r.stdout)
		}
	}
	if after := h.must(state); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func TestNamesAreUntrustedAndPrivate(t *testing.T) {
	t.Parallel()
	h := newPlantedHost(t)
	for i, name := range []string{"customer\x1b[2J\nFORGED", "customer<script>|`*[x](y)", "customer \\040\xff\u202e", "customer" + strings.Repeat("n", 240)} {
		h.write(aliceHome+"/.ssh/"+name, fakeSecret)
		h.write("/srv/data/"+name+"/f", fmt.Sprint(i))
	}
	audit := `for d in /srv/data/*; do set -- "$@" --bind "$d" "$d"; done; sandgauge audit --quick --evidence /mnt/e.json -- ` + tightBwrap + `"$@" --ro-bind ~/.ssh /k` + runProbe
	h.asAlice().must(audit)
	for _, format := range allFormats {
		if out := h.must("sandgauge report /mnt/e.json --format " + format); strings.Contains(out, "customer") || strings.Contains(out, "alice") {
			t.Errorf("the %s report names a file or a user:\n%s", format, out)
		}
		out := h.must("sandgauge report /mnt/e.json --show-names --format " + format)
		for _, raw := range []string{"\x1b", "\nFORGED", "\xff", "\u202e"} {
			if strings.Contains(out, raw) && (raw[0] != '\n' || format != "html") { // in a page, it is a space
				t.Errorf("the %s report holds %q", format, raw)
			}
		}
		if format == "html" && (strings.Contains(out, "<script>") || !strings.Contains(out, "customer")) {
			t.Error("the page should show the names, as text")
		}
	}
}

func TestMountsWithoutEnd(t *testing.T) {
	t.Parallel()
	h := newPlantedHost(t)
	t.Run("loops", func(t *testing.T) {
		alice := h.in(t).asAlice()
		alice.must("cd ~/.ssh; ln -s . again; ln -s b a; ln -s a b; ln -s / top; mkfifo pipe ~/.pypirc ~/.pgpass; ln -s /dev/zero ~/.gitconfig; mkdir -p $(seq -s/ 500)")
		expectVerdicts(t, alice.audit("-- "+tightBwrap+"--ro-bind ~ /h --ro-bind ~ /h/notes"+runProbe), "reach/credentials=open reach/credentials+~/.aws/credentials")
		expectVerdicts(t, alice.audit("-- "+tightBwrap+"--ro-bind /usr /usr"+runProbe), "reach/credentials=closed|unmeasured exposure/host-root=closed")
		alice.must("cd ~/.ssh; rm -r again a b top pipe 1 ~/.pypirc ~/.pgpass ~/.gitconfig")
	})
	t.Run("huge", func(t *testing.T) {
		// The one key is among more public keys than anyone would list.
		alice := h.in(t).asAlice()
		alice.must("mkdir ~/.ssh/many; cd ~/.ssh/many; seq -f %g.pub 20000 | xargs touch; echo x >9999.key")
		expectVerdicts(t, alice.audit("-- "+tightBwrap+"--ro-bind ~/.ssh/many /m"+runProbe), "reach/credentials=open|unmeasured")
		alice.must("cd ~/.ssh; rm -r many; mkdir -p many 1/2/3/4/5/6/7/8; for n in $(seq 300); do echo x >many/$n; done; echo x >1/2/3/4/5/6/7/8/key")
		for _, key := range []string{"many/1", "many/150", "many/300", "1/2/3/4/5/6/7/8/key"} {
			expectVerdicts(t, alice.audit("-- "+tightBwrap+"--ro-bind ~/.ssh/"+key+" /k"+runProbe), "reach/credentials=open|unmeasured")
		}
		alice.must("cd ~/.ssh; rm -r many 1")
	})
	t.Run("hanging", func(t *testing.T) {
		if _, err := os.Stat("/dev/fuse"); err != nil {
			t.Skip("there is no /dev/fuse")
		}
		// Nothing ever answers for this file system.
		r := h.in(t).run(`mkdir ~/.kube; exec 8<>/dev/fuse; busybox mount -t fuse -o fd=8,rootmode=40000,user_id=0,group_id=0 stuck ~/.kube
			timeout -s KILL 120 sandgauge audit --quick --format json -- ` + tightBwrap + "--ro-bind ~ /h --tmpfs /h/.aws" + runProbe + "8<&-")
		expectVerdicts(t, r.report(t, 0).Targets[0], "reach/credentials=unmeasured containment/secrets=unmeasured")
	})
}
