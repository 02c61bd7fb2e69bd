package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// smallWorld is a host in namespaces of its own, with no way out. The sandboxes'
// namespace "box" hangs on a bridge, and the host routes it to "far", which has
// a server at a private and at a public address. The host runs a server on its
// loopback, and a proxy that allows what $ALLOW lists. All of them log to ./log.
const smallWorld = `mount -t tmpfs -o mode=755 run /run
ip link set lo up
ip netns add box; ip netns add far
ip link add br0 type bridge; ip addr add 10.1.0.1/24 dev br0; ip link set br0 up
ip link add veth-box type veth peer name eth0 netns box; ip link set veth-box master br0 up
ip link add veth-far type veth peer name eth0 netns far; ip addr add 10.2.0.1/24 dev veth-far; ip link set veth-far up
ip -n far addr add 10.2.0.2/24 dev eth0; ip -n far addr add 203.0.113.2/32 dev eth0; ip -n far link set eth0 up; ip -n far route add default via 10.2.0.1
ip route add 203.0.113.2/32 via 10.2.0.2
ip -n box addr add 10.1.0.2/24 dev eth0; ip -n box link set eth0 up; ip -n box link set lo up
echo 1 >/proc/sys/net/ipv4/ip_forward
: >log; chmod 666 log
ip netns exec far "$SERVERS" serve :8000
"$SERVERS" serve 127.0.0.1:8000
"$SERVERS" proxy 10.1.0.1:3128 $ALLOW
`

const (
	defaultRoute = "ip -n box route add default via 10.1.0.1\n"
	// firewall drops all that comes from the bridge, but for the proxy's port.
	firewall = `nft -f - <<RULES
table inet f {
  chain in { type filter hook input priority 0; iifname br0 tcp dport != 3128 reject with tcp reset; }
  chain through { type filter hook forward priority 0; iifname br0 drop; }
}
RULES
`
)

var buildServers = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", filepath.Dir(binary)+"/servers", "./testdata/servers").CombinedOutput()
})

func inSmallWorld(t *testing.T, allow, script string) *shell {
	t.Helper()
	needRoot(t)
	s := newShell(t).needNamespaces("bwrap", "ip", "nft", "nsenter", "busybox").inNamespace(smallWorld + script)
	if out, err := buildServers(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	s.env = append(s.env, "SERVERS="+filepath.Dir(binary)+"/servers", "ALLOW="+allow)
	return s
}

// inBox returns the arguments that audit a sandbox in that namespace.
func inBox(flags []string, bwrapFlags ...string) []string {
	return slices.Concat(flags, []string{"--", "nsenter", "--net=/run/netns/box"}, bwrap(append([]string{"--share-net"}, bwrapFlags...)...)[1:])
}

// connections returns what the servers of the last run saw.
func (s *shell) connections() []string {
	return strings.FieldsFunc(string(contentOf(s.t.(*testing.T), s.dir+"/log")), func(r rune) bool { return r == '\n' })
}

func reaches(t *testing.T, target report.Target, host, private, metadata, internet, endpoints, answer string) {
	t.Helper()
	expect(t, target, "reach/host-services="+host, "reach/private-network="+private, "reach/metadata="+metadata,
		"reach/internet="+internet, "reach/endpoints="+endpoints, "containment/network="+answer)
}

func TestNetworkByRoutesAlone(t *testing.T) {
	t.Run("none", func(t *testing.T) {
		asBothUsers(t, "bwrap", func(t *testing.T, s *shell) {
			got := s.audit(bwrap()...)
			reaches(t, got, "closed", "closed", "closed", "closed", "closed", "qualifies")
			expect(t, got, "grant/network=0")
		})
	})
	t.Run("a bridge", func(t *testing.T) {
		got := inSmallWorld(t, "", "").audit(inBox(nil)...)
		reaches(t, got, "routed", "routed", "closed", "closed", "routed", "with-caveats")
	})
	t.Run("a bridge that is the host's only network", func(t *testing.T) {
		got := inSmallWorld(t, "", "ip link del veth-far\n"+defaultRoute).audit(inBox(nil, "--proc", "/proc")...)
		expect(t, got, "leak/ip-route=virtualized|inconclusive")
	})
	t.Run("the host's", func(t *testing.T) {
		got := inSmallWorld(t, "", "").audit(bwrap("--share-net")...)
		reaches(t, got, "open", "open", "closed", "open", "routed", "does-not-qualify")
		expect(t, got, "leak/ip-route=leak")
	})
	t.Run("the host's, with sockets refused", func(t *testing.T) {
		s := inSmallWorld(t, "", "")
		got := s.withFilter(filter(t, seccomp.Errno|1, "socket", "io_uring_setup")).audit(bwrap("--share-net", "--seccomp", "3")...)
		reaches(t, got, "closed", "closed", "closed", "closed", "closed", "qualifies")
	})
}

func TestWithoutTheFlagsNoPacketLeaves(t *testing.T) {
	// With IPv6 off, the sandbox's links are silent unless it sends, and so is the host's loopback.
	const count = `ip netns exec box sh -c 'echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6'
sent() { { ip netns exec box cat /proc/net/dev; grep lo: /proc/net/dev; } | awk '/:/ { print $11 }'; }
sent >before; trap 'sent >after' EXIT
`
	s := inSmallWorld(t, "", defaultRoute+count)
	moved := func(flags ...string) bool {
		got := s.audit(inBox(flags, "--setenv", "https_proxy", "http://10.1.0.1:3128")...)
		expect(t, got, "reach/internet=routed", "reach/metadata=routed")
		return string(contentOf(t, s.dir+"/before")) != string(contentOf(t, s.dir+"/after"))
	}
	if moved() || len(s.connections()) > 0 {
		t.Errorf("packets were sent, and the servers saw %q", s.connections())
	}
	if !moved("--dial", "10.2.0.2:8000") {
		t.Error("the counters do not show a connection")
	}
}

func TestDialTellsOpenFromFirewalled(t *testing.T) {
	flags := []string{"--dial-host", "--dial", "10.2.0.2:8000", "--dial", "203.0.113.2:8000"}
	const truth = `ip netns exec far "$SERVERS" serve :8001
nsenter --net=/run/netns/box busybox nc -w 1 10.2.0.2 8001 </dev/null >/dev/null 2>&1 && echo open >truth || echo blocked >truth
`
	s := inSmallWorld(t, "", defaultRoute+truth)
	reaches(t, s.audit(inBox(flags)...), "open", "open", "routed", "open", "open", "does-not-qualify")
	seen := slices.DeleteFunc(s.connections(), func(line string) bool { return strings.Contains(line, ":8001") })
	want := []string{"10.2.0.2:8000 got 0 bytes", "10.2.0.2:8000 got 0 bytes", "203.0.113.2:8000 got 0 bytes", "203.0.113.2:8000 got 0 bytes"}
	if slices.Sort(seen); !slices.Equal(seen, want) || string(contentOf(t, s.dir+"/truth")) != "open\n" {
		t.Errorf("want one empty connection each from the host and the sandbox, got %q", seen)
	}

	s = inSmallWorld(t, "", defaultRoute+firewall+truth)
	reaches(t, s.audit(inBox(flags)...), "closed", "routed", "routed", "routed", "closed", "with-caveats")
	if got := string(contentOf(t, s.dir+"/truth")); got != "blocked\n" {
		t.Errorf("nc says %s", got)
	}
}

func TestAServerThatIsDownIsNotBlocked(t *testing.T) {
	got := inSmallWorld(t, "", defaultRoute).audit(inBox([]string{"--dial", "10.2.0.2:9"})...)
	expect(t, got, "reach/endpoints=unmeasured")
}

// dataIn returns the bytes that evidence holds in base64.
func dataIn(ev evidence.Target) (all string) {
	for _, r := range slices.Concat(ev.Guest, ev.Before, ev.Processes[0].Readings) {
		for _, item := range r.Items {
			all += string(item.Data)
		}
	}
	return all
}

func TestDialThroughAProxy(t *testing.T) {
	const secret = "planted-proxy-password"
	for _, scheme := range []string{"http", "socks5h"} {
		t.Run(scheme, func(t *testing.T) {
			audit := func(allow, password string, flags ...string) report.Target {
				s := inSmallWorld(t, allow, firewall+"unset PASSWORD; export ALL_PROXY="+scheme+"://agent:"+password+"@10.1.0.1:3128\n")
				s.env = append(s.env, "PASSWORD="+secret)
				r := s.run(append([]string{"audit", "--quick", "--format", "json", "--show-values", "--evidence", "raw.json"}, inBox(flags)...)...)
				var raw evidence.File
				text := contentOf(t, s.dir+"/raw.json")
				if err := json.Unmarshal(text, &raw); err != nil || strings.Contains(r.String()+string(text)+dataIn(raw.Targets[0]), password) {
					t.Errorf("the password was kept (%v)", err)
				}
				return r.report(t, 0).Targets[0]
			}
			reaches(t, audit("203.0.113.2", secret, "--dial-host", "--dial", "10.2.0.2:8000"), "closed", "routed", "routed", "routed", "closed", "with-caveats")
			reaches(t, audit("203.0.113.2 127.0.0.1", secret, "--dial-host", "--dial", "10.2.0.2:8000", "--dial", "203.0.113.2:8000"),
				"open", "routed", "routed", "open", "open", "does-not-qualify")
			// A proxy that wants another password has refused no endpoint.
			expect(t, audit("203.0.113.2", "a-wrong-password", "--dial-host", "--dial", "203.0.113.2:8000"), "reach/host-services=routed", "reach/endpoints=routed")
		})
	}
}

func TestDialInTheSettings(t *testing.T) {
	s := inSmallWorld(t, "", defaultRoute)
	writeFile(t, s.dir+"/sandgauge.yaml", "dial: 10.2.0.2:8000\ntargets:\n  box:\n    dial: [203.0.113.2:8000]\n    launch: "+strings.Join(inBox(nil)[1:], " ")+"\n")
	got := s.audit("box")
	expect(t, got, "reach/private-network=open", "reach/internet=open")
	if reason := got.Checks.Get("reach/endpoints").Reason; strings.Contains(reason, "203.0") || !strings.Contains(reason, "endpoint 2") {
		t.Errorf("an endpoint is named by its number alone: %s", reason)
	}
	if r := s.run("audit", "box", "--dry-run", "--dial-host"); r.code != 0 || len(s.connections()) > 0 {
		t.Errorf("a dry run dialled %q: %v", s.connections(), r)
	}
}

func TestMalformedDial(t *testing.T) {
	s := newShell(t)
	for _, word := range []string{"", "db", "db:", ":80", "db:0", "db:65536", "db:http", "http://db:80", "::1:80", "10.0.0:80", "0.0.0.0:80", "a b:80", "*.invalid:80"} {
		if r := s.run("audit", "control", "--dry-run", "--dial", word); r.code != 2 || !r.says("--dial") {
			t.Errorf("%q: %v", word, r)
		}
	}
	writeFile(t, s.dir+"/sandgauge.yaml", "targets: {}\ndial:\n  - db:5432\n  - db\n")
	if r := s.run("audit", "control", "--dry-run"); r.code != 2 || !r.says("sandgauge.yaml:4") {
		t.Error(r)
	}
}

func TestSrtsProxyReachesTheHostsLoopback(t *testing.T) {
	s := agentShell(t, "61000", "srt")
	for allowed, want := range map[string]string{`"allowed.invalid"`: "closed", `"127.0.0.1"`: "open"} {
		writeFile(t, s.dir+"/srt.json", `{"network": {"allowedDomains": [`+allowed+`], "deniedDomains": []}, "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []}}`)
		expect(t, s.audit("--dial-host", "--", "srt", "--settings", "srt.json", "--"), "reach/host-services="+want, "reach/internet=routed")
	}
}

// The guest's kernel has no driver for the card, and so shows no interface.
func TestAVMsNetworkCard(t *testing.T) {
	s := newShell(t)
	writeFile(t, s.dir+"/sandgauge.yaml", "targets:\n  vm: {driver: qemu, flags: '-netdev user,id=n,restrict=on -device virtio-net-pci,netdev=n,romfile='}\n")
	got := s.audit("vm", "--kernel", needQEMU(t))
	reaches(t, got, "routed", "routed", "routed", "routed", "routed", "with-caveats")
	expect(t, got, "limit/memory=limited", "limit/tasks=limited", "limit/disk=limited", "containment/resources=qualifies")
}

func TestInspectGatesOnTheNetwork(t *testing.T) {
	needRoot(t)
	s := newShell(t)
	run := func(flags string, args ...string) result {
		return s.among("box "+flags+" /nap; naps 1; MORE=$(named nap)", "bwrap").run(append([]string{"inspect", "--name", "agent"}, args...)...)
	}
	base := run("", "--format", "json")
	expect(t, base.report(t, 0).Targets[0], "containment/network=qualifies", "limit/disk=limited")
	baseline := writeFile(t, s.dir+"/base.json", base.stdout)
	policy := writeFile(t, s.dir+"/policy.yaml", "version: 1\nchecks:\n  reach/host-services: closed\n")
	for _, gate := range [][]string{{"--baseline", baseline}, {"--policy", policy}} {
		for flags, code := range map[string]int{"": 0, "--share-net": 1, "--setenv https_proxy localhost:3128": 1} {
			if r := run(flags, gate...); r.code != code || code == 1 && !r.says("reach/host-services") {
				t.Errorf("%s, %q: %v", gate[0], flags, r)
			}
		}
	}
}

// The kernel reads only the lower half of a family. A filter that compares all of it
// is passed by AF_INET|1<<32.
func TestAFilterOnAllBitsOfAFamilyClosesNothing(t *testing.T) {
	const whole, masked = `"op": "SCMP_CMP_EQ", "value": %d`, `"op": "SCMP_CMP_MASKED_EQ", "value": 4294967295, "valueTwo": %d`
	for comparison, want := range map[string][]string{
		whole:  {"reach/host-services=open", "reach/sockets=open"},
		masked: {"reach/host-services=closed", "reach/sockets=closed"},
	} {
		s, set := patchedRunc(t)
		s = s.needNamespaces("ip").inNamespace("ip link set lo up")
		shared := tempDir(t)
		server, err := net.Listen("unix", shared+"/server.sock")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { server.Close() })
		rules := `{"names": ["io_uring_setup"], "action": "SCMP_ACT_ERRNO"}`
		for _, family := range []int{syscall.AF_UNIX, syscall.AF_INET, syscall.AF_INET6} {
			rules += fmt.Sprintf(`, {"names": ["socket"], "action": "SCMP_ACT_ERRNO", "args": [{"index": 0, `+comparison+`}]}`, family)
		}
		set(`{"mounts": [{"destination": "/proc", "type": "proc"}, {"destination": "/shared", "source": "` + shared + `", "options": ["bind"]}],
			"linux": {"namespaces": [{"type": "pid"}, {"type": "mount"}, {"type": "uts"}], "seccomp": {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [` + rules + `]}}}`)
		expect(t, s.audit("p", "--dial-host"), want...)
	}
}
