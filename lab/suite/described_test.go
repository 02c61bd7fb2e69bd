//go:build lab

package suite

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// These tests start a container with the user's own tool, and hold ours to it in
// two ways: by what /proc shows of the two, and by what inspect finds in theirs.

// snapshot prints what confines a process, without the names that are new each time.
const snapshot = `#!/bin/sh
p=/proc/$1
grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp)' $p/status
cat $p/attr/current $p/uid_map
sed -E 's/(open files) +[0-9]+/\1/' $p/limits | tr -s " " # Go raises that soft limit
tr '\0' '\n' <$p/environ | grep -E '^(LAB_|HOME=)' | sort
awk '{ print $5, $6, $4 }' $p/mountinfo | grep -v '^/.sandgauge' | sed -E 's/[0-9a-f]{64}/ID/g' | sort
(cd /sys/fs/cgroup$(cut -d: -f3 $p/cgroup) && grep . memory.max memory.swap.max pids.max cpu.max)
awk '{ print $2, $3 }' $p/net/route | sort
for kind in cgroup ipc net pid user uts; do [ $(readlink $p/ns/$kind) != $(readlink /proc/1/ns/$kind) ] || echo shares $kind; done
ls $p/root/dev
`

// spy is a client that takes a snapshot when sandgauge asks for the probe's pid.
const spy = `#!/bin/sh
case "$*" in *State.Pid*)
	said=$(/usr/bin/${0##*/} "$@") && set -- $said && ${0%/*}/snapshot $2 >${0%/*}/ours
	exec echo "$said"
esac
exec /usr/bin/${0##*/} "$@"
`

const devImage = "localhost/dev:1"

var needDevImage = shared(func() error {
	_, err := root.script(`cp -a ` + rootDir + ` /srv/dev; cd /srv/dev; mkdir -p home/dev var; chown 1234 home/dev
		for name in $(busybox --list); do [ -e bin/$name ] || ln -s busybox bin/$name; done
		echo dev:x:1234:1234::/home/dev:/bin/sh >>etc/passwd; printf 'dev:x:1234:\nstaff:x:50:dev\n' >>etc/group
		tar -c . | docker import -c 'ENV PATH=/bin' \
			-c 'LABEL devcontainer.metadata="[{\"id\":\"tracer\",\"capAdd\":[\"SYS_PTRACE\"],\"containerEnv\":{\"LAB_FEATURE\":\"1\"}},{\"remoteUser\":\"dev\"}]"' - ` + devImage)
	return err
})

// project is a folder of a user's.
type project struct {
	t         *testing.T
	dir, bin  string
	tool, env string
}

func newProject(t *testing.T, name string, files map[string]string) project {
	t.Helper()
	p := project{t: t, dir: "/srv/" + name, bin: "/srv/" + name + "-bin", tool: "docker"}
	write := func(dir string, files map[string]string) {
		for name, content := range files {
			path := filepath.Join(dir, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
				t.Fatal(err)
			}
		}
	}
	write(p.dir, files)
	write(p.bin, map[string]string{"snapshot": snapshot, "docker": spy, "podman": spy})
	return p
}

func (p project) sh(script string) string {
	p.t.Helper()
	return root.sh(p.t, "cd "+p.dir+"; "+p.env+script)
}

func (p project) audit(args string) audited {
	p.t.Helper()
	return decode(p.t, outcome{stdout: p.sh("PATH=" + p.bin + ":$PATH sandgauge " + strings.Join(auditArgs("--quick", args), " "))})
}

// expectLike compares the last audit with a container, and its process if pid is set.
func (p project) expectLike(a audited, container, pid string) {
	p.t.Helper()
	another := pid != ""
	if pid == "" {
		pid = "$(" + p.tool + " inspect -f {{.State.Pid}} " + container + ")"
	}
	if diff := cmp.Diff(p.sh(p.bin+"/snapshot "+pid), p.sh("cat "+p.bin+"/ours")); diff != "" {
		p.t.Errorf("-theirs +ours:\n%s", diff)
	}
	found, compared := decode(p.t, outcome{stdout: p.sh("sandgauge inspect --format json " + container)}), 0
	for _, theirs := range found.Checks {
		ours := a.Checks.Get(theirs.ID)
		if theirs.Result == report.Unmeasured || !theirs.ID.In("engine", "exposure", "layer", "limit", "reach") {
			continue
		}
		// inspect gives the worst of all processes, and the first is another user's.
		if another && strings.Contains(theirs.Reason, `its process "sh", though not for all`) {
			continue
		}
		if compared++; ours.Result != theirs.Result || ours.Grave != theirs.Grave || theirs.ID.In("engine") && ours.Text() != theirs.Text() {
			p.t.Errorf("%s: inspect finds %s (%s), and the audit %s (%s)", theirs.ID, theirs.Result, theirs.Reason, ours.Result, ours.Reason)
		}
	}
	if compared < 15 {
		p.t.Errorf("only %d checks were compared", compared)
	}
}

func TestCompose(t *testing.T) {
	t.Parallel()
	compose := needPrograms(t, "tools") + "/bin/docker-compose"
	needDocker(t)
	p := newProject(t, "shop", map[string]string{
		".env": "LIMIT=96m\n", "agent.env": "LAB_API_TOKEN=fake-77\n", "token": "fake", "keys/id": "fake",
		"filter.json": `{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["ptrace"], "action": "SCMP_ACT_ERRNO"}]}`,
		"compose.yaml": `
x-tight: &tight {read_only: true, cap_drop: [ALL], security_opt: [no-new-privileges:true, seccomp=./filter.json]}
services:
  agent:
    <<: *tight
    image: ` + image + `
    profiles: [tools]
    entrypoint: [sleep, "3600"]
    healthcheck: {disable: true}
    container_name: shop-agent
    user: "1234:50"
    group_add: ["60"]
    env_file: agent.env
    environment: {LAB_MODE: "${MODE:-dev}"}
    tmpfs: ["/tmp:size=1m"]
    ulimits: {nofile: {soft: 100, hard: 200}}
    devices: [/dev/fuse]
    secrets: [token]
    deploy: {resources: {limits: {memory: "${LIMIT}", cpus: "0.5", pids: 99}}}
    networks: [inner]
    volumes: [".:/work", "/work/node_modules", "./cache/new:/cache:ro", "data:/data", "keys:/keys"]
  other:
    image: ` + image + `
    volumes: [".:/witness"]
networks: {inner: {internal: true}}
secrets: {token: {file: ./token}}
volumes: {data: {}, keys: {driver_opts: {type: none, o: bind, device: /srv/shop/keys}}}
`,
		"compose.override.yaml": "services: {agent: {cap_add: [NET_RAW], ipc: host}}",
	})
	const state = "find .; docker ps -a --format {{.Names}} | grep shop || true; docker network ls | grep shop || true; docker volume ls | grep -e shop || true"
	before := p.sh(state)
	first := p.audit("compose.yaml:agent")
	if after := p.sh(state); after != before {
		t.Errorf("the audit started or left something:\n%s", cmp.Diff(before, after))
	}
	if first.Name != "agent" || strings.Contains(first.stdout, "fake-77") || strings.Contains(first.stdout, "/srv/shop") {
		t.Errorf("the report calls it %q, or holds a secret or a path", first.Name)
	}

	p.sh(compose + " up -d agent")
	t.Cleanup(func() { p.sh(compose + " --profile tools down -v -t 0") })
	up := p.audit("-- docker compose run --rm agent sh")
	p.expectLike(up, "shop-agent", "")
	for _, c := range up.Checks {
		if was := first.Checks.Get(c.ID); was.Result != c.Result && c.ID.In("exposure", "layer", "limit", "reach") {
			t.Errorf("%s is %s, and was %s (%s) before the project was up", c.ID, c.Result, was.Result, was.Reason)
		}
	}
}

func TestDevContainer(t *testing.T) {
	t.Parallel()
	tools := needPrograms(t, "tools") + "/bin"
	cli := tools + "/node " + needPrograms(t, "devcontainer") + "/node_modules/@devcontainers/cli/devcontainer.js"
	needDocker(t)
	needDevImage(t)
	const common = `
		"mounts": ["source=${localEnv:HOME}${localEnv:USERPROFILE}/.ssh,target=/keys,type=bind,readonly",
			{"source": "history-${devcontainerId}", "target": "/history", "type": "volume"}],
		"containerEnv": {"LAB_AT": "${containerWorkspaceFolder}"}, "remoteEnv": {"LAB_TOKEN": "${localEnv:LAB_TOKEN}"},
		"securityOpt": ["no-new-privileges"], "userEnvProbe": "none",
		// A comment, and a comma too many.
		"postStartCommand": "touch ran; setsid sleep 3600 >/dev/null 2>&1 </dev/null &",
	}`
	for name, files := range map[string]map[string]string{
		"image": {".devcontainer/devcontainer.json": `{"image": "` + devImage + `",
			"runArgs": ["--network", "none", "--pids-limit=77", "--env-file", "local.env", "--name", "dev-image"],` + common,
			"local.env": "LAB_FILE=1\n",
		},
		"compose": {".devcontainer/devcontainer.json": `{"dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/work",
			"overrideCommand": true, "updateRemoteUserUID": false,` + common,
			".devcontainer/compose.yaml": "services: {app: {image: '" + devImage + "', container_name: dev-compose, network_mode: none, volumes: ['..:/work']}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "dev-"+name, files)
			p.env = "export HOME=" + p.bin + " LAB_TOKEN=fake-77 OPENSSL_CONF=/dev/null PATH=$PATH:" + tools + "; "
			p.sh("mkdir $HOME/.ssh; chown -R plain: . $HOME; chmod 777 .")
			if p.audit(".devcontainer/devcontainer.json"); p.sh("find . -name ran") != "" {
				t.Error("a lifecycle command ran")
			}
			t.Cleanup(func() { _, _ = root.script("docker rm -fv dev-" + name) })
			p.sh("setpriv --reuid 1000 --regid 1000 --groups $(stat -c %g /run/docker.sock) " + cli + " up --workspace-folder .")
			p.expectLike(p.audit("devcontainer"), "dev-"+name, "$(docker top dev-"+name+" -o pid,args | awk '/sleep 3600/ { print $1 }')")
		})
	}
}

func TestLikeDocker(t *testing.T) {
	t.Parallel()
	python := needPrograms(t, "tools") + "/bin/python3"
	needDocker(t)
	p := newProject(t, "sdk", map[string]string{"shared/file": "", "start.py": `
import json
import docker

client = docker.from_env(timeout=300)
idle = dict(image="` + image + `", entrypoint=["sleep", "3600"], healthcheck={"test": ["NONE"]})
profile = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["ptrace"], "action": "SCMP_ACT_ERRNO"}]}
client.networks.create("sdk-net")
client.containers.run(
    **idle, name="sdk", detach=True, user="1234", group_add=[50], read_only=True, network="sdk-net", pid_mode="host",
    cap_drop=["ALL"], cap_add=["SYS_PTRACE"], security_opt=["no-new-privileges", "seccomp=" + json.dumps(profile)],
    mem_limit="96m", nano_cpus=500_000_000, pids_limit=64, ulimits=[docker.types.Ulimit(name="nofile", soft=100, hard=200)],
    environment={"LAB_TOKEN": "fake-77"}, devices=["/dev/fuse"], tmpfs={"/tmp": "size=1m"}, labels={"route": "here"},
    volumes={"/srv/sdk/shared": {"bind": "/shared", "mode": "ro"}, "sdk-data": {"bind": "/data", "mode": "rw"}},
    mounts=[docker.types.Mount("/sock", "/run/docker.sock", type="bind")],
)
client.api.create_container(**idle, name="sdk-odd", host_config={"NetworkMode": "none", "MaskedPaths": ["/proc/acpi"]})
`})
	t.Cleanup(func() {
		_, _ = root.script("docker rm -fv sdk sdk-odd; docker network rm sdk-net; docker volume rm sdk-data")
	})
	const state = "docker inspect -f '{{.State.Pid}} {{.State.StartedAt}} {{.NetworkSettings.Networks}}' sdk | sed 's/0x[0-9a-f]*//'"
	before := p.sh(python + " start.py; " + state)
	a := p.audit("--like sdk")
	p.expectLike(a, "sdk", "")
	if after := p.sh(state); after != before || strings.Contains(a.stdout, "fake-77") {
		t.Errorf("the original was %s, and is %s; or the report holds its secret", before, after)
	}

	// No flag of docker's masks one path alone.
	odd := p.audit("--like sdk-odd")
	odd.expect(t, want{"exposure/kernel-settings": "unmeasured", "leak/dmi-product-name": "leak"})
	if reason := odd.Checks.Get("exposure/kernel-settings").Reason; !strings.Contains(reason, "MaskedPaths") {
		t.Errorf("the setting is not named: %s", reason)
	}
}

func TestLikePodman(t *testing.T) {
	t.Parallel()
	needPodman(t)
	p := newProject(t, "pod", map[string]string{"shared/file": ""})
	p.tool = "podman"
	t.Cleanup(func() { _, _ = root.script("podman rm -fv -t 0 twinned") })
	p.sh("podman run -d --name twinned --runtime runc --user 1234 --cap-add SYS_PTRACE --cap-drop KILL --memory 96m --cpus 0.5 --ipc host " +
		"--security-opt no-new-privileges -e LAB_TOKEN=fake -v ./shared:/shared:ro -v /anonymous --tmpfs /tmp --device /dev/fuse --entrypoint sleep " + image + " 3600")
	p.expectLike(p.audit("podman --like twinned"), "twinned", "")
}

func TestDescribedTargetsUnderAGate(t *testing.T) {
	t.Parallel()
	needDocker(t)
	p := newProject(t, "gated", map[string]string{
		"keys/id":                         "fake",
		"compose.yaml":                    "services: {app: {image: '" + image + "', network_mode: none, volumes: ['./keys:/keys:ro']}}",
		".devcontainer/devcontainer.json": `{"image": "` + image + `", "runArgs": ["--network=none", "--cap-drop=NET_RAW"]}`,
		"sandgauge.yaml": `targets:
  service: {driver: compose, file: compose.yaml, service: app}
  dev: {driver: devcontainer, file: .devcontainer/devcontainer.json}
  twin: {driver: docker, like: gated}`,
	})
	create := "docker create --name gated --network none "
	t.Cleanup(func() { p.sh("docker rm gated") })
	audit := "sandgauge audit --quick --timeout " + patience.String() + " service dev twin "
	p.sh(create + image + "; " + audit + "--format json -o /srv/gated.json")
	p.sh("sed -i s/:ro// compose.yaml; sed -i s/cap-drop/cap-add/ .devcontainer/devcontainer.json; docker rm gated; " + create + "--ipc host " + image)
	got := strings.Join(strings.Fields(p.sh(audit+"--baseline /srv/gated.json || echo exit $?")), " ")
	for _, want := range []string{"WORSE service grant/folder", "WORSE dev grant/capability", "WORSE twin reach/host-ipc", "exit 1"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in: %s", want, got)
		}
	}
}
