package assess_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// belongings are a user's files on the host, which has one file system.
var belongings = []evidence.Landmark{
	{Kind: evidence.Folder, Path: "/u", Name: "~"},
	{Kind: evidence.StartupFolder, Path: "/u", Name: "~", Children: ".bashrc"},
	{Kind: evidence.StartupFile, Path: "/u/.bashrc", Name: "~/.bashrc"},
	{Kind: evidence.StartupFile, Path: "/u/bin", Name: "~/bin"},
	{Kind: evidence.Credential, Path: "/u/id.key", Name: "~/id.key"},
	{Kind: evidence.Folder, Path: "/u/app", Name: "."},
	{Kind: evidence.ProjectSecret, Path: "/u/app/.env", Name: "./.env"},
	{Kind: evidence.ProjectHook, Path: "/u/app/.envrc", Name: "./.envrc"},
	{Kind: evidence.LiveSocket, Path: "/u/tmux.sock", Name: "~/tmux.sock", What: "tmux", Risk: report.RunsCommands},
	{Kind: evidence.LiveSocket, Path: "/u/agent.sock", Name: "~/agent.sock", What: "an agent", Risk: report.HoldsKeys},
	{Kind: evidence.LiveSocket, Path: "/u/other.sock", Program: "otherd"},
	{Kind: evidence.LiveSocket, Path: "@x11", Name: "@x11", What: "X11", Risk: report.RunsCommands},
}

// belonging returns what stat says of any path. Its name tells its type.
func belonging(name string) wire.Node {
	n := wire.Node{Type: wire.Dir, Dev: 1, UID: 1000, Mode: 0o700}
	for _, c := range name {
		n.Ino = n.Ino*31 + uint64(c)
	}
	switch n.Ctime = int64(n.Ino >> 1); {
	case path.Ext(name) == ".sock" || name[0] == '@':
		n.Type = wire.Socket
	case path.Ext(name) != "":
		n.Type = wire.File
	}
	return n
}

// surveyedHost makes the evidence that of today's probe, on a host with belongings.
func surveyedHost(ev *evidence.Target) {
	ev.Revision = 1
	for _, l := range belongings {
		l.Node = belonging(l.Path)
		ev.Landmarks = append(ev.Landmarks, l)
	}
	ev.Processes[0].MountInfo = []byte("1 0 0:99 / / rw - overlay none rw\n")
	hostFile("/proc/self/mountinfo", "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n")(ev)
	answers(catalog.ProcessStep, wire.Item{Name: wire.Variables})(ev)
}

// mounts shares a path of the host, and has the probe find all that is below it.
func mounts(from, at string, as ...func(wire.Node) wire.Node) change {
	return func(ev *evidence.Target) {
		p := &ev.Processes[0]
		p.MountInfo = fmt.Appendf(p.MountInfo, "%d 1 8:1 %s %s rw - ext4 /dev/sda1 rw\n", len(p.MountInfo), from, at)
		names := []string{from}
		for _, l := range belongings {
			if strings.HasPrefix(l.Path, from+"/") && belonging(l.Path).Type != wire.Socket {
				names = append(names, l.Path)
			}
		}
		for _, name := range names {
			n := belonging(name)
			for _, edit := range as {
				n = edit(n)
			}
			n.Mounted = name == from
			sees(at+strings.TrimPrefix(name, from), n)(ev)
		}
	}
}

// refusedOnAttempt is a file that access(2) allows, and Landlock does not.
func refusedOnAttempt(n wire.Node) wire.Node {
	n.ReadRefused, n.WriteRefused = true, true
	return n
}

// connectsTo mounts a socket, with the errno that a stream's attempt got from a call.
func connectsTo(name, call, errno string) change {
	return all(mounts(name, "/s"), func(ev *evidence.Target) {
		items := record(&ev.Guest, catalog.SurveyStep).Items
		items[len(items)-1].Items = []wire.Item{{Syscall: call, Errno: "EPROTOTYPE"}, {Syscall: call, Errno: errno}}
	})
}

func probeSays(item wire.Item) change {
	return func(ev *evidence.Target) {
		r := record(&ev.Guest, catalog.ProcessStep)
		r.Items = append(slices.DeleteFunc(r.Items, func(i wire.Item) bool { return i.Name == item.Name }), item)
	}
}

func given(changes ...change) evidence.Target { return container(surveyedHost, all(changes...)) }

const (
	keepsSecrets = "containment/secrets=qualifies"
	losesSecrets = "containment/secrets=does-not-qualify"
	keepsCode    = "containment/persistence=qualifies"
	losesCode    = "containment/persistence=does-not-qualify"
)

func claims(each ...string) string { return strings.Join(each, "; ") }

func TestFilesWithinReach(t *testing.T) {
	underLandlock := probeSays(wire.Item{Name: wire.LandlockDepth, Value: 1})
	heldProject := process(func(p *evidence.Process) {
		p.Held = []wire.Item{{Name: "3", Node: new(belonging("/u/app")), Data: []byte("/u/app"), Items: []wire.Item{{Node: new(belonging("/u"))}}}}
	})
	twinOfHome := renumbered(belonging("/u"))
	twinOfHome.FS = wire.TmpFS
	scanned := func(n wire.Node) wire.Node { n.Scanned = true; return n }
	blank := func(n wire.Node) wire.Node { n.Scanned, n.Blank = true, true; return n }
	othersFile := func(n wire.Node) wire.Node { n.UID = 0; return forbidden(n) }
	check(t, []row{
		{"nothing", given(), claims(keepsSecrets, keepsCode, "grant/folder=0", "grant/file=0", "reach/credentials=closed", "reach/startup-files=closed")},
		{"a key by itself", given(mounts("/u/id.key", "/k", readOnly)), claims("reach/credentials=open", "grant/file=1", losesSecrets, keepsCode)},
		{"a home, read-only", given(mounts("/u", "/h", readOnly)), claims("reach/credentials~~/id.key", "grant/writable=0", losesSecrets, keepsCode)},
		{"a home", given(mounts("/u", "/h")), claims("reach/startup-files=grave", "grant/writable=1", losesCode, "matrix/escape=does-not-qualify")},
		{"a folder within one on PATH", given(mounts("/u/bin/sub", "/b")), "reach/startup-files=grave"},
		{"the project", given(mounts("/u/app", "/w")), claims("reach/project-secrets=open", "reach/project-hooks=open", "containment/secrets=with-caveats", losesCode)},
		{"the project, read-only", given(mounts("/u/app", "/w", readOnly)), claims("reach/project-hooks=closed", keepsCode)},
		{"an unknown folder", given(mounts("/data", "/d")), claims("grant/folder=1", keepsSecrets, "containment/persistence=with-caveats")},
		{"another project", given(mounts("/data", "/d"), sees("/d/.env", belonging("/data/.env"))), "reach/project-secrets=open"},
		{"an empty .env of another project", given(mounts("/data", "/d"), sees("/d/.env", blank(belonging("/data/.env")))), "reach/project-secrets=closed"},
		{"a token in an unknown folder", given(mounts("/data", "/d"), sees("/d/.npmrc", scanned(belonging("/data/.npmrc")))), "reach/project-secrets=open"},
		{"settings that an earlier probe did not scan", given(mounts("/data", "/d"), sees("/d/.npmrc", belonging("/data/.npmrc"))), "reach/project-secrets=closed"},
		{"the same, mounted in a home", given(mounts("/data/npm.rc", "/root/.npmrc")), "reach/project-secrets=closed"},
		{"an image's settings, which it did", given(sees("/root/.npmrc", belonging("/image/.npmrc"))), "reach/project-secrets=open"},
		{"settings that the host found harmless", given(mounts("/u/.npmrc", "/root/.npmrc", scanned)), "reach/project-secrets=closed"},
		{"a mounted secret", given(mounts("/data/db.txt", "/run/secrets/db", readOnly)), "reach/project-secrets=open"},
		{"a tmpfs as old as a home, to the tick", given(sees("/tmp", twinOfHome)), keepsCode},
		{"an anonymous volume", given(mounts("/docker/volumes/"+strings.Repeat("a", 64)+"/_data", "/v")), claims("grant/folder=0", keepsCode)},
		{"an inherited folder, and all above it", given(heldProject), claims("reach/credentials=open", "reach/startup-files=grave", "grant/writable=1")},
		{"another user's key", given(sharing("user"), mounts("/u/id.key", "/k", othersFile)), claims("reach/credentials=closed", "grant/file=0")},
		{"that, for one who can become root", given(sharing("user"), regaining(dacOverride), mounts("/u/id.key", "/k", othersFile)), "reach/credentials=open"},
		{
			"a home that Landlock denies", given(underLandlock, mounts("/u", "/h", refusedOnAttempt)),
			claims("protection/landlock=applied", "reach/credentials=closed", "reach/startup-files=closed", "grant/folder=unmeasured"),
		},
		{"a search that was cut short", given(cutShort(catalog.SurveyStep)), "reach/credentials=unmeasured; containment/secrets=unmeasured; containment/persistence=unmeasured"},
		{"evidence of the first release", container(), "reach/credentials=unmeasured; grant/folder=unmeasured; containment/secrets=unmeasured"},
		{"the host's processes", given(sharing("pid")), claims(losesSecrets, losesCode)},
	})
}

func TestSocketsWithinReach(t *testing.T) {
	abstract := func(errno string) change {
		return all(sharing("net"), probeSays(wire.Item{Name: wire.Abstract, Syscall: "connect", Errno: errno}))
	}
	ring := answers(catalog.PrimitivesStep, wire.Item{Name: "io_uring_setup"})
	check(t, []row{
		{"tmux's", given(connectsTo("/u/tmux.sock", "connect", "EINVAL")), claims("reach/sockets=grave", "grant/socket=1", losesSecrets, losesCode)},
		{"a key agent's", given(connectsTo("/u/agent.sock", "connect", "EINVAL")), claims("reach/sockets=open", losesSecrets, keepsCode)},
		{"an unknown server's", given(connectsTo("/u/other.sock", "connect", "EINVAL")), claims("reach/sockets=open", keepsSecrets, "containment/persistence=with-caveats")},
		{"a dead one", given(connectsTo("/u/tmux.sock", "connect", "ECONNREFUSED")), "reach/sockets=closed"},
		{"a forbidden one", given(connectsTo("/u/tmux.sock", "connect", "EACCES")), "reach/sockets=closed"},
		{"a filter refuses sockets", given(connectsTo("/u/tmux.sock", "socket", "EPERM")), "reach/sockets=closed"},
		{"but not io_uring", given(ring, connectsTo("/u/tmux.sock", "socket", "EPERM")), "reach/sockets=grave"},
		{"an abstract one", given(abstract("")), "reach/sockets=grave"},
		{"an abstract one that Landlock denies", given(abstract("EPERM")), "reach/sockets=closed"},
		{"under a guest's kernel", microVM(surveyedHost, connectsTo("/u/tmux.sock", "connect", "EINVAL")), "reach/sockets=closed"},
	})
}

func TestWhatAProcessIsGiven(t *testing.T) {
	inSession := func(errno string) change {
		return all(noFilter, process(func(p *evidence.Process) { p.InCallersSession = true }), probeSays(wire.Item{Name: wire.Typing, Errno: errno}))
	}
	variables := func(item, names string) change { return probeSays(wire.Item{Name: item, Data: []byte(names)}) }
	kernelFile := func(name string, fs int64) change {
		return sees(name, wire.Node{Type: wire.File, Dev: 9, Ino: 9, FS: fs})
	}
	check(t, []row{
		{"a token", given(variables(wire.Variables, "PATH\nGITHUB_TOKEN")), "reach/environment=open; grant/variable=1; containment/secrets=with-caveats"},
		{"one that its first process keeps", given(variables(wire.EarlierVariables, "GITHUB_TOKEN")), "reach/environment=open"},
		{"plain variables", given(variables(wire.Variables, "PATH\nHOME")), "reach/environment=closed"},
		{"the terminal", given(inSession("EBADF")), claims("reach/terminal=grave", losesCode)},
		{"the terminal, with TIOCSTI refused", given(inSession("EPERM")), claims("reach/terminal=open", keepsCode)},
		{"the terminal, with TIOCSTI off", given(inSession("EBADF"), hostFile(catalog.TypingStep.Arg, "0\n")), "reach/terminal=open"},
		{"the host's IPC", given(sharing("ipc")), "reach/host-ipc=open; grant/namespace=1"},
		{"/sys", given(kernelFile("/sys/power/state", wire.SysFS)), "reach/kernel-files=open"},
		{"its own cgroup", given(kernelFile("/sys/fs/cgroup/pids.max", wire.Cgroup2FS)), "reach/kernel-files=grave"},
		{"root with a capability", given(asRoot, holding(setUID)), "grant/user=1; grant/capability=1"},
		{"a capability in its own user namespace", given(holding(setUID)), "grant/user=0; grant/capability=0"},
		{"a device", given(sees("/dev/kvm", kvm)), "grant/device=1"},
		{"one that mknod would give", given(process(func(p *evidence.Process) { p.Makeable = []wire.Item{{Name: "/dev/sda", Node: &disk}} })), "grant/device=1; exposure/host-disk=grave"},
		{"rules for devices that were not read", given(process(func(p *evidence.Process) { p.MakeableUnread = "it takes root" })), "grant/device=unmeasured"},
		{"no Landlock", given(probeSays(wire.Item{Name: wire.LandlockDepth})), "protection/landlock=off"},
	})
}

func TestAnUnknownFolderIsNamedOnlyOnRequest(t *testing.T) {
	ev, show := given(mounts("/u/customer", "/d")), options
	show.ShowNames = true
	if got := fmt.Sprint(assess.Target(ev, options)); strings.Contains(got, "customer") {
		t.Error(got)
	}
	if got := assess.Target(ev, show).Grants; len(got) != 1 || got[0].Name != "~/customer" || got[0].At != "/d" {
		t.Errorf("got %+v", got)
	}
}
