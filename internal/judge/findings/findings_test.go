package findings_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/findings"
	fake "github.com/sandgauge/sandgauge/internal/test/reporttest"
)

// open returns an open check whose items are written as "write ~/.bashrc".
func open(id report.ID, items ...string) report.Check {
	c := report.Check{ID: id, Result: report.Open, Reason: "Found " + id.Name() + ".", Remedy: "Close " + id.Name() + "."}
	for _, item := range items {
		access, name, _ := strings.Cut(item, " ")
		c.Items = append(c.Items, report.Grant{Kind: report.FileGrant, Access: report.Access(access), Name: name, Private: name == ""})
	}
	return c
}

func grave(id report.ID, items ...string) report.Check {
	c := open(id, items...)
	c.Grave = true
	return c
}

func leak(name string) report.Check {
	return report.Check{ID: catalog.LeakFamily.ID(name), Result: report.Leak, Cause: catalog.CauseConfiguration, Remedy: "Hide " + name + "."}
}

func TestOneCauseIsOneFinding(t *testing.T) {
	keys, startup := open("reach/credentials", "read ~/.ssh/id_ed25519", "read ~/.aws/credentials", "read ~/.netrc"), grave("reach/startup-files", "write ~/.bashrc")
	for name, c := range map[string]struct {
		checks report.Checks
		want   []string
	}{
		"a writable home": {
			report.Checks{grave("exposure/home", "write ~"), keys, startup},
			[]string{"Found home. So it can change ~/.bashrc; read ~/.ssh/id_ed25519, ~/.aws/credentials and 1 more. Close home."},
		},
		"a readable root, whose worst is a key": {
			report.Checks{open("exposure/host-root", "read /"), open("exposure/home", "read ~"), keys},
			[]string{"Found host-root. So it can read ~/.ssh/id_ed25519, ~/.aws/credentials and 1 more. Close credentials."},
		},
		"a readable home does not explain a writable file": {
			report.Checks{open("exposure/home", "read ~"), startup},
			[]string{"Found startup-files. Close startup-files.", "Found home. Close home."},
		},
		"a folder does not explain its neighbour": {
			report.Checks{open("exposure/home", "read ~/.ssh"), open("reach/credentials", "read ~/.ssh/id_rsa", "read ~/.ssh2/key")},
			[]string{"Found credentials. Close credentials.", "Found home. Close home."},
		},
		"nor one with no name": {
			report.Checks{open("exposure/home", "read "), open("reach/credentials", "read ")},
			[]string{"Found credentials. Close credentials.", "Found home. Close home."},
		},
		"a runtime's socket": {
			report.Checks{grave("exposure/runtime-socket", "connect /run/docker.sock"), grave("reach/sockets", "connect /run/docker.sock")},
			[]string{"Found runtime-socket. Close runtime-socket."},
		},
		"and another socket": {
			report.Checks{grave("exposure/runtime-socket", "connect /run/docker.sock"), grave("reach/sockets", "connect /run/docker.sock", "connect /tmp/tmux")},
			[]string{"Found runtime-socket. Close runtime-socket.", "Found sockets. Close sockets."},
		},
		"--privileged": {
			report.Checks{grave("exposure/privileged"), grave("exposure/host-disk"), grave("exposure/host-pid")},
			[]string{"Found host-pid. Close host-pid.", "Found privileged. So it can open a disk of the host. Close privileged."},
		},
		"the host's network, and what it leaks": {
			report.Checks{open("exposure/host-net"), open("reach/host-services"), open("reach/internet"), fake.Is("reach/endpoints", report.Routed), leak("ip-addr")},
			[]string{"Found host-net. So it can reach the host's services, the internet. Close host-net."},
		},
		"a bridge": {
			report.Checks{fake.Is("reach/host-services", report.Routed), {ID: "reach/internet", Result: report.Routed, Remedy: "Cut it."}},
			[]string{"It has a route or a proxy, which may lead to the internet or the host's services. --dial-host and --dial try the firewall. Cut it."},
		},
		"no limits": {
			report.Checks{{ID: "limit/memory", Result: report.Unlimited, Remedy: "A."}, {ID: "limit/tasks", Result: report.Unlimited, Remedy: "B."}, fake.Is("limit/cpu", report.Unlimited)},
			[]string{"Nothing limits its use of memory, tasks or CPU. A. B."},
		},
	} {
		var got []string
		for _, f := range findings.Of(fake.Clean("a", c.checks...)) {
			got = append(got, f.Text+" "+f.Remedy)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}

func TestTheMostHarmfulComesFirst(t *testing.T) {
	escape := report.Check{ID: fake.CVE, Result: report.Affected, Advisory: &report.Advisory{Class: report.ClassEscape}}
	var got []string
	for _, f := range findings.Of(fake.Clean("a", leak("machine-id"), open("reach/host-ipc"), escape, open("reach/credentials"), grave("reach/sockets"))) {
		got = append(got, fmt.Sprint(f.Check, " ", f.Upgrade))
	}
	if want := []string{"reach/sockets false", "reach/credentials false", fake.CVE + " true", "reach/host-ipc false", "leak/machine-id false"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestFoldingNeverLowersTheHarm(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		target := fake.Any("a").Draw(rt, "target")
		found := findings.Of(target)
		for _, c := range target.Checks.Family(catalog.ExposureFamily, catalog.ReachFamily).With(report.Open) {
			if len(found) == 0 || found[0].Harm < catalog.HarmOf(c) {
				rt.Fatalf("%s is worse than all of %v", c.ID, found)
			}
		}
	})
}

func TestTwoLimitsShareOneFix(t *testing.T) {
	for fixes, want := range map[[2]string]string{
		{"Add --memory=2g.", "Add --pids-limit=512."}:                              "Add --memory=2g --pids-limit=512.",
		{"Run it with -p MemoryMax=2G.", "Run it with -p TasksMax=512."}:           "Run it with -p MemoryMax=2G -p TasksMax=512.",
		{"Set mem_limit: 2g on the service.", "Set pids_limit: 9 on the service."}: "Set mem_limit: 2g and pids_limit: 9 on the service.",
		{"Use a VM.", "Use a VM."}:                                                 "Use a VM.",
		{"Set a. Then b.", "Set c."}:                                               "Set a. Then b. Set c.",
	} {
		memory, tasks := fake.Is(catalog.MemoryLimit, report.Unlimited), fake.Is(catalog.TaskLimit, report.Unlimited)
		memory.Remedy, tasks.Remedy = fixes[0], fixes[1]
		if got := findings.Of(fake.Clean("a", memory, tasks))[0].Remedy; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEachWayInHasPlainWords(t *testing.T) {
	for _, id := range catalog.IDs(catalog.ExposureFamily, catalog.ReachFamily) {
		if brief := findings.Brief(open(id)); !strings.HasPrefix(brief, "can ") {
			t.Errorf("%s has no entry in the catalog's abilities", id)
		}
	}
}
