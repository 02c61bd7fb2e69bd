package container

import (
	"regexp"
	"slices"
	"strings"
)

// grammar lists a command's flags, as NAME or as NAME/LETTER. A flag that it
// does not list is accepted only as --name=value: in any other form, nothing
// tells its value from the image.
type grammar struct{ switches, valued string }

// The lab's tests hold these to the help of the real programs.
var (
	globalFlags = map[Tool]grammar{
		Docker: {"debug/D tls tlsverify", "config context/c host/H log-level/l tlscacert tlscert tlskey"},
		Podman: {"remote/r syslog transient-store", `cgroup-manager config conmon connection/c events-backend hooks-dir identity imagestore
			log-level module network-cmd-path network-config-dir root runroot runtime runtime-flag ssh storage-driver storage-opt tls-ca
			tls-cert tls-details tls-key tmpdir url volumepath`},
	}
	runFlags = map[Tool]grammar{
		Docker: {commonSwitches + " use-api-socket", commonValued + ` cpu-count cpu-percent dns-opt domainname health-start-interval
			io-maxbandwidth io-maxiops isolation kernel-memory link link-local-ip runtime storage-opt volume-driver`},
		Podman: {commonSwitches + " env-host http-proxy no-hostname no-hosts passwd read-only-tmpfs replace rmi rootfs tls-verify unsetenv-all",
			commonValued + ` arch authfile cert-dir cgroup-conf cgroups chrootdirs conmon-pidfile creds decryption-key dns-opt env-merge gidmap group-entry
			health-log-destination health-max-log-count health-max-log-size health-on-failure health-startup-cmd health-startup-interval
			health-startup-retries health-startup-success health-startup-timeout hosts-file hostuser image-volume init-path os passwd-entry
			personality pidfile pod pod-id-file preserve-fd preserve-fds rdt-class requires retry retry-delay sdnotify seccomp-policy secret
			shm-size-systemd subgidname subuidname systemd timeout tz uidmap umask unsetenv variant`},
	}
	wrapperFlags = map[string]grammar{
		"sudo": {"non-interactive/n preserve-env/E set-home/H", "user/u group/g"},
		"doas": {"n/n", "u/u"},
		"env":  {"ignore-environment/i", "unset/u"},
	}
)

const (
	commonSwitches = `detach/d disable-content-trust init interactive/i no-healthcheck oom-kill-disable privileged publish-all/P quiet/q
		read-only rm sig-proxy tty/t`
	commonValued = `add-host annotation attach/a blkio-weight blkio-weight-device cap-add cap-drop cgroup-parent cgroupns cidfile cpu-period
		cpu-quota cpu-rt-period cpu-rt-runtime cpu-shares/c cpus cpuset-cpus cpuset-mems detach-keys device device-cgroup-rule
		device-read-bps device-read-iops device-write-bps device-write-iops dns dns-option dns-search entrypoint env/e env-file expose gpus
		group-add health-cmd health-interval health-retries health-start-period health-timeout hostname/h ip ip6 ipc label/l label-file
		log-driver log-opt mac-address memory/m memory-reservation memory-swap memory-swappiness mount name net net-alias network
		network-alias oom-score-adj pid pids-limit platform publish/p pull restart security-opt shm-size stop-signal stop-timeout sysctl
		tmpfs ulimit user/u userns uts volume/v volumes-from workdir/w`

	// colliding flags would take a name, an address or a file from production,
	// start or remove something of its, or cut off the probe's streams.
	colliding = `attach cidfile conmon-pidfile detach detach-keys ip ip6 link-local-ip log-driver log-opt mac-address name net-alias
		network-alias pidfile publish publish-all pull replace requires restart rmi sdnotify stop-timeout tty`
	// pullFlags choose an image, or open its registry.
	pullFlags = "arch authfile cert-dir creds decryption-key os platform retry retry-delay tls-verify variant"
	// implied flags are those that every launch sets anyway.
	implied = "entrypoint interactive no-healthcheck rm sig-proxy"
)

func listed(list, name string) bool { return slices.Contains(strings.Fields(list), name) }

// lookUp returns a flag's long name, and whether it takes a value.
func (g grammar) lookUp(word string, short bool) (name string, valued, known bool) {
	for i, list := range []string{g.switches, g.valued} {
		for entry := range strings.FieldsSeq(list) {
			if name, letter, _ := strings.Cut(entry, "/"); short && word == letter || !short && word == name {
				return name, i == 1, true
			}
		}
	}
	return "", false, false
}

// shownValues holds the values, by flag, that a report may show.
var shownValues = map[string]string{
	"cap-add cap-drop":                        `(?i)((cap_)?(all|chown|kill|mknod|bpf|perfmon|fowner|fsetid|set(uid|gid|pcap|fcap)|(sys|net|dac|ipc|audit|mac)_[a-z_]{3,12}),?)+`,
	"cgroupns ipc net network pid userns uts": `host|none|private|bridge|auto|keep-id|nomap|pasta|slirp4netns`,
	"cpus memory pids-limit user":             `-?[\d.:]{1,13}[bkmgBKMG]?`,
	"runtime":                                 `runc|crun|runsc|krun|kata|io\.containerd\.(runc|runsc|kata)\.v[12]`,
	"security-opt":                            `no-new-privileges([=:](true|false))?|(seccomp|apparmor|systempaths)[=:]unconfined|label[=:]disable`,
	"device":                                  `/dev/(kvm|fuse|net/tun)`,
}

func mayShow(name, value string) bool {
	for names, pattern := range shownValues {
		if listed(names, name) {
			return regexp.MustCompile(`^(` + pattern + `)$`).MatchString(value)
		}
	}
	return value == "true" || value == "false"
}

// PublicWords returns what a report keeps of the launch: the names of known flags,
// and the values known to hold no secret.
func (d Driver) PublicWords() []string {
	public := []string{string(d.Tool), "run"}
	for _, word := range slices.Concat(d.Client[1:], d.Flags) {
		flag, value, valued := strings.Cut(word, "=")
		name, isFlag := strings.CutPrefix(flag, "--")
		_, _, known := runFlags[d.Tool].lookUp(name, false)
		switch known = isFlag && (known || name == "runtime"); {
		case known && (!valued || mayShow(name, value)):
			public = append(public, word)
		case known:
			public = append(public, flag)
		}
	}
	return public
}
