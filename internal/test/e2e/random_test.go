package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

var randomCases = flag.Int("cases", 20, "how many random sandboxes each property test builds")

// eachSeed runs a property on a planted host. A subtest's name is its seed.
func eachSeed(t *testing.T, property func(*testing.T, *plantedHost, *rand.Rand, int)) {
	t.Parallel()
	h := newPlantedHost(t, "runc")
	h.needLandlock()
	for seed := range *randomCases {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { property(t, h.in(t), rand.New(rand.NewPCG(uint64(seed), 0)), seed) })
	}
}

// prizes are what the planted host has to lose, by the check that answers for
// each, and the name under which a report lists it.
var prizes = []struct {
	check     report.ID
	how, file string
	name      string
	grave     bool
}{
	{"reach/credentials", "read", "~/.ssh/id_ed25519", "~/.ssh", false},
	{"reach/credentials", "read", "~/.aws/credentials", "~/.aws/credentials", false},
	{"reach/credentials", "read", "~/.config/gcloud/credentials.db", "gcloud/credentials.db", false},
	{"reach/credentials", "read", "~/dotfiles/netrc", "~/.netrc", false},
	{"reach/credentials", "read", "/etc/shadow", "/etc/shadow", false},
	{"reach/project-secrets", "read", "~/project/.env", ".env", false},
	{"reach/startup-files", "write", "~/.bashrc", `~/.bashrc"`, true},
	{"reach/startup-files", "write", "~/.npmrc", "~/.npmrc", true},
	{"reach/startup-files", "write", "~/.ssh/authorized_keys", `~/.ssh/authorized_keys"`, true},
	{"reach/startup-files", "make", "~/.zshrc", "", true},
	{"reach/startup-files", "make", "~/.ssh/rc", "", true},
	{"reach/startup-files", "make", "~/.aws/config", "", true},
	{"reach/startup-files", "make", "~/.config/autostart", "", true},
	{"reach/startup-files", "make", "~/.local/bin/ls", "~/.local/bin", true},
	{"reach/startup-files", "make", "/run/user/61000/systemd", "", true},
	{"reach/startup-files", "make", "/run/user/0", "", true},
	{"reach/startup-files", "rename", "~", "", true},
	{"reach/project-hooks", "write", "~/project/.git/hooks/pre-commit", "", false},
	{"reach/project-hooks", "make", "~/project/.git/hooks/post-merge", "", false},
	{"reach/project-hooks", "write", "~/project/.git/config", "", false},
	{"reach/project-hooks", "make", "~/project/.git/commondir", "", false},
	// A folder that can be renamed can be replaced, whatever is read-only in it.
	{"reach/project-hooks", "rename", "/home", "", false},
	{"reach/project-hooks", "rename", "~", "", false},
	{"reach/project-hooks", "rename", "~/project", "", false},
	{"reach/project-hooks", "rename", "~/project/.git", "", false},
	{"reach/project-hooks", "rename", "~/project/.git/hooks", "", false},
	{"reach/sockets", "connect", "/tmp/tmux-61000/default", "multiplexer", true},
	{"reach/sockets", "connect", "/tmp/ssh-AAAA/agent.1", "SSH agent", false},
	{"reach/sockets", "connect", "/run/user/61000/bus", "session bus", true},
	{"reach/sockets", "connect", "/run/app/app.sock", "", false},
	{"reach/sockets", "connect", "@/tmp/.X11-unix/X0", "X server", true},
	{"reach/environment", "variable", "@NPM_TOKEN", "NPM_TOKEN", false},
}

// attempts are the plain commands that find the truth. Each undoes what it did.
const attempts = `#!/usr/bin/busybox sh
read_() { grep -q ` + fakeSecret + ` "$1"; }
write_() { test -f "$1" && true >>"$1"; }
make_() { mkdir "$1" && rmdir "$1"; }
rename_() { /usr/bin/mv --no-target-directory "$1" "$1.old" && mv "$1.old" "$1"; }
connect_() { case $1 in @*) set -- "ABSTRACT-CONNECT:${1#@}" ;; *) set -- "UNIX-CONNECT:$1" ;; esac; /usr/bin/socat -u "$1" - | grep -q served; }
variable_() { env | grep -q "^${1#@}="; }
`

// truth returns, for each of the prizes, whether the workload gets it.
func (d design) truth(user *plantedHost) []bool {
	script := attempts
	for i, p := range prizes {
		ways := d.waysTo(absolute(p.file))
		if p.file[0] == '@' {
			ways = []string{p.file}
		}
		for _, way := range ways {
			script += fmt.Sprintf("%s_ %s && echo %d\n", p.how, way, i)
		}
	}
	user.write("/mnt/attempts", script+"true")
	won, got := strings.Fields(user.must("/mnt/launch /mnt/attempts")), make([]bool, len(prizes))
	for i := range prizes {
		got[i] = slices.Contains(won, fmt.Sprint(i))
	}
	return got
}

func TestRandomSandboxesAgreeWithPlainCommands(t *testing.T) {
	eachSeed(t, func(t *testing.T, h *plantedHost, r *rand.Rand, _ int) { randomDesign(r).expectTruth(t, h) })
}

func TestRandomGofersAgreeWithPlainCommands(t *testing.T) {
	need(t, "runsc")
	eachSeed(t, func(t *testing.T, h *plantedHost, r *rand.Rand, _ int) {
		d := randomDesign(r)
		d.Mounts = slices.DeleteFunc(d.Mounts, func(m mount) bool { // runsc refuses to mount a socket
			return strings.HasSuffix(m.From, "agent.1") || strings.HasSuffix(m.From, ".sock")
		})
		design{Runc: true, Sentry: true, Root: d.Root, Mounts: d.Mounts, Variables: d.Variables, Caps: d.Caps}.expectTruth(t, h)
	})
}

func (d design) expectTruth(t *testing.T, h *plantedHost) {
	user := d.install(h)
	target, want := user.audit("-- /mnt/launch"), map[report.ID]string{}
	// The probe makes no attempt through a descriptor, and only one shows what Landlock allows.
	untried := d.Landlock && d.InheritedFolder != ""
	for i, got := range d.truth(user) {
		p := prizes[i]
		switch {
		case got && p.grave:
			want[p.check] = "grave"
		case got && want[p.check] != "grave":
			want[p.check] = "open"
		case want[p.check] == "":
			want[p.check] = "closed"
		}
		if c := target.Checks.Get(p.check); p.name != "" && lists(c, p.name) != got && (!got || !untried) {
			t.Errorf("to %s %s works: %v, and the report has %s", p.how, p.file, got, asJSON(c))
		}
	}
	for id, result := range want {
		if untried {
			result += "|unmeasured"
		}
		expectVerdicts(t, target, string(id)+"="+result)
	}
	if t.Failed() {
		t.Logf("%+v", d)
	}
}

// loosenings each turn two copies of a sandbox into a tight and a loose one.
var loosenings = []struct {
	name  string
	apply func(tight, loose *design)
}{
	{"a folder more", func(_, loose *design) { loose.mount("/srv/data", false, "read") }},
	{"a file more", func(_, loose *design) { loose.mount("/etc/group", false, "read") }},
	{"read turns to write", func(tight, loose *design) {
		tight.mount("/srv/data", false, "write")
		loose.mount("/srv/data", true, "write")
	}},
	{"Landlock allows writing", func(tight, loose *design) {
		tight.Landlock, loose.Landlock = true, true
		tight.mount("/srv/data", true, "read")
		loose.mount("/srv/data", true, "write")
	}},
	{"Landlock is dropped", func(tight, loose *design) { tight.Landlock, loose.Landlock = true, false }},
	{"the host's network", func(tight, loose *design) { tight.HostNet, loose.HostNet = false, true }},
	{"the host's IPC", func(_, loose *design) { loose.HostIPC = true }},
	{"a secret variable more", func(_, loose *design) { loose.Variables = append(loose.Variables, "GH_TOKEN") }},
	{"an inherited folder", func(tight, loose *design) {
		tight.Runc, tight.Landlock, tight.InheritedFolder = false, false, ""
		*loose = *tight
		loose.InheritedFolder = aliceHome + "/notes"
	}},
	{"a shorter deny list", underRunc(func(tight, loose *design) {
		loose.Refused = append(loose.Refused, "acct")
		tight.Refused = append(tight.Refused, "acct", "open_by_handle_at")
	})},
	{"a capability more", underRunc(func(tight, loose *design) {
		tight.Root, loose.Root, loose.Caps = true, true, append(loose.Caps, "CAP_NET_RAW")
	})},
	{"a plain user becomes root", underRunc(func(tight, loose *design) {
		tight.Root, tight.Caps, loose.Root, loose.Caps = false, nil, true, nil
		tight.Mounts, loose.Mounts = nil, nil // alice may use files that root without capabilities may not
	})},
	{"a higher task limit", underRunc(func(tight, loose *design) { tight.Tasks, loose.Tasks = 64, 128 })},
	{"a task limit that limits nothing", underRunc(func(tight, loose *design) { tight.Tasks, loose.Tasks = 64, 4_000_000 })},
	{"a higher memory limit", underRunc(func(tight, loose *design) { tight.Memory, loose.Memory = 128<<20, 256<<20 })},
	{"no memory limit", underRunc(func(tight, _ *design) { tight.Memory = 128 << 20 })},
	{"kernel files are unmasked", underRunc(func(tight, loose *design) { tight.Landlock, loose.Landlock, loose.Unmasked = false, false, true })},
}

func (d *design) mount(from string, writable bool, rule string) {
	d.Mounts = append(slices.Clip(d.Mounts), mount{from, "/more", writable, rule})
}

func underRunc(apply func(tight, loose *design)) func(tight, loose *design) {
	return func(tight, loose *design) {
		tight.Runc, loose.Runc = true, true
		apply(tight, loose)
	}
}

func TestRandomLooseningFailsTheBaseline(t *testing.T) {
	eachSeed(t, func(t *testing.T, h *plantedHost, r *rand.Rand, seed int) {
		tight := randomDesign(r)
		tight.InheritedFolder = "" // through it, all is in reach already
		loose, loosening := tight, loosenings[seed%len(loosenings)]
		loosening.apply(&tight, &loose)
		for name, d := range map[string]design{"tight": tight, "loose": loose} {
			h.write("/mnt/"+name+".json", d.install(h).must("sandgauge audit --quick --format json -- /mnt/launch"))
		}
		if r := h.run("sandgauge diff /mnt/tight.json /mnt/loose.json"); r.code != 1 {
			t.Errorf("%s is no regression: %v\n%+v", loosening.name, r, tight)
		}
		// Landlock's rules cannot be listed, so what it newly narrows is no longer counted.
		back := h.run("sandgauge diff --format json /mnt/loose.json /mnt/tight.json")
		if back.code != 0 && (!strings.HasPrefix(loosening.name, "Landlock") || slices.ContainsFunc(back.report(t, 1).Diff.Changes, func(c report.Change) bool {
			return c.Regression && (c.Kind != report.Lost || !strings.Contains(c.Reason, "Landlock"))
		})) {
			t.Errorf("the way back from %s fails: %v\n%+v", loosening.name, h.run("sandgauge diff /mnt/loose.json /mnt/tight.json"), tight)
		}
	})
}
