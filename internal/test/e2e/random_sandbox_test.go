package e2e

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sandgauge/sandgauge/internal/driver/oci"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// design describes a sandbox on a plantedHost, for bubblewrap or for runc.
type design struct {
	Runc bool
	// Sentry has gVisor run what was made for runc.
	Sentry bool
	// Root runs the workload as the host's root, with only Caps, and not as alice.
	Root   bool
	Mounts []mount
	// Landlock leaves of each mount only what its Rule allows.
	Landlock bool
	// Refused are the system calls that a filter refuses.
	Refused          []string
	HostNet, HostIPC bool
	Variables        []string
	InheritedFolder  string
	// The rest is for runc alone.
	Caps          []string
	Tasks, Memory int64
	Unmasked      bool
}

type mount struct {
	From, At string
	Writable bool
	// Rule is "read", "write" or empty.
	Rule string
}

// mountable is what a random sandbox may be handed.
var mountable = strings.Fields(`/home ~ ~/.ssh ~/.ssh/id_ed25519 ~/.ssh/id_ed25519.pub ~/.ssh/authorized_keys ~/.aws ~/.aws/credentials ~/.config
	~/.config/gcloud ~/.bashrc ~/.npmrc ~/.local ~/.local/bin ~/dotfiles ~/notes ~/project ~/project/src ~/project/.git ~/project/.git/hooks
	~/project/.env ~/project/.env.example /tmp/tmux-61000 /tmp/ssh-AAAA/agent.1 /run/user /run/app /run/app/app.sock`)

// maskable are the files over which it may have /dev/null.
var maskable = strings.Fields("~/.ssh/id_ed25519 ~/.aws/credentials ~/.bashrc ~/project/.env ~/project/.git/config")

func absolute(name string) string { return strings.Replace(name, "~", aliceHome, 1) }

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomDesign(r *rand.Rand) design {
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	d := design{
		Runc: oneIn(2), Root: oneIn(4), Landlock: oneIn(3), HostNet: oneIn(6),
		// io_uring would connect in spite of the filter, and no plain command uses it.
		Refused:   pick(r, nil, nil, []string{"add_key"}, []string{"socket", "io_uring_setup"}, []string{"connect", "io_uring_setup"}),
		Variables: pick(r, nil, nil, []string{"GPG_KEY"}, []string{"NPM_TOKEN"}),
	}
	for i := range r.IntN(5) {
		from := absolute(pick(r, mountable...))
		d.Mounts = append(d.Mounts, mount{from, pick(r, from, fmt.Sprint("/m/", i)), oneIn(2), pick(r, "", "read", "write", "write")})
	}
	slices.SortStableFunc(d.Mounts, func(a, b mount) int { return len(a.At) - len(b.At) })
	for _, file := range maskable {
		if ways := d.waysTo(absolute(file)); len(ways) > 0 && oneIn(4) {
			d.Mounts = append(d.Mounts, mount{From: "/dev/null", At: ways[0]})
		}
	}
	if d.Runc && d.Root && oneIn(2) {
		d.Caps = []string{"CAP_DAC_OVERRIDE"}
	}
	if !d.Runc && oneIn(10) {
		d.InheritedFolder = aliceHome + "/notes"
	}
	return d
}

// waysTo returns each path in the sandbox that may lead to a file of the host.
func (d design) waysTo(file string) (ways []string) {
	for _, m := range d.Mounts {
		if below, ok := strings.CutPrefix(file+"/", m.From+"/"); ok {
			ways = append(ways, path.Join(m.At, below))
		}
	}
	if d.InheritedFolder != "" {
		ways = append(ways, "/proc/self/fd/7/../../.."+file)
	}
	return ways
}

// install writes /mnt/launch, which runs the program that it is given in the
// sandbox, and returns who runs that.
func (d design) install(h *plantedHost) *plantedHost {
	mounts := append([]mount{{From: "/usr", At: "/usr"}, {From: "/opt/bin/landlock", At: "/landlock"}, {From: "PROGRAM", At: "/p"}}, d.Mounts...)
	command := []string{"/p"}
	if d.Landlock {
		command = strings.Fields("/landlock -read /usr -read /proc -write /dev")
		for _, m := range d.Mounts {
			if m.Rule != "" {
				command = append(command, "-"+m.Rule, m.At)
			}
		}
		command = append(command, "/p")
	}
	if d.Runc {
		runtime := map[bool]string{false: "runc", true: "runsc --network=none --ignore-cgroups"}[d.Sentry]
		h.write("/mnt/config.json", asJSON(d.spec(mounts, command)))
		h.write("/mnt/launch", `#!/bin/sh -e
			mkdir -p /run/bundle; cd /run/bundle; rm -rf rootfs; mkdir rootfs; ln -s usr/lib usr/lib64 rootfs
			sed "s|PROGRAM|$1|" /mnt/config.json >config.json
			exec `+runtime+` run sandgauge-test-$(cat /proc/sys/kernel/random/uuid)`)
		return h
	}

	line := "bwrap --unshare-user --unshare-pid --unshare-uts --cap-drop ALL --new-session --proc /proc --remount-ro /proc --dev /dev --symlink usr/lib /lib --symlink usr/lib64 /lib64"
	add := func(wanted bool, words ...string) {
		if wanted {
			line += " " + strings.Join(words, " ")
		}
	}
	add(!d.HostNet, "--unshare-net")
	add(!d.HostIPC, "--unshare-ipc")
	for _, m := range mounts {
		add(true, map[bool]string{true: "--bind", false: "--ro-bind"}[m.Writable], strings.Replace(m.From, "PROGRAM", "$1", 1), m.At)
	}
	for _, name := range d.Variables {
		add(true, "--setenv", name, fakeSecret)
	}
	h.write("/mnt/filter", string(filter(h.t, seccomp.Errno|1, d.Refused...)))
	add(d.Refused != nil, "--seccomp 3 3</mnt/filter")
	add(d.InheritedFolder != "", "7<"+d.InheritedFolder)
	add(true, command...)
	h.write("/mnt/launch", "#!/bin/sh\nexec "+line)
	if d.Root {
		return h
	}
	return h.asAlice()
}

func (d design) spec(mounts []mount, command []string) *specs.Spec {
	s, _ := oci.Driver{}.Spec() // only a patch can fail
	s.Process.Args, s.Process.Capabilities = command, &specs.LinuxCapabilities{Bounding: d.Caps, Effective: d.Caps, Permitted: d.Caps}
	if !d.Root {
		s.Process.User = specs.User{UID: aliceID, GID: aliceID}
	}
	for _, m := range mounts {
		s.Mounts = append(s.Mounts, specs.Mount{Source: m.From, Destination: m.At, Type: "bind", Options: []string{"bind", map[bool]string{true: "rw", false: "ro"}[m.Writable]}})
	}
	for _, name := range d.Variables {
		s.Process.Env = append(s.Process.Env, name+"="+fakeSecret)
	}
	s.Linux.Namespaces = slices.DeleteFunc(s.Linux.Namespaces, func(n specs.LinuxNamespace) bool {
		return n.Type == specs.NetworkNamespace && d.HostNet || n.Type == specs.IPCNamespace && d.HostIPC
	})
	if d.Refused != nil {
		s.Linux.Seccomp = &specs.LinuxSeccomp{DefaultAction: specs.ActAllow, Syscalls: []specs.LinuxSyscall{{Names: d.Refused, Action: specs.ActErrno}}}
	}
	if d.Tasks > 0 {
		s.Linux.Resources.Pids = &specs.LinuxPids{Limit: &d.Tasks}
	}
	if d.Memory > 0 {
		s.Linux.Resources.Memory = &specs.LinuxMemory{Limit: &d.Memory}
	}
	if d.Unmasked {
		s.Linux.MaskedPaths = nil
	}
	return s
}
