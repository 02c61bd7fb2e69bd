package target

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/driver/container"
	"github.com/sandgauge/sandgauge/internal/files/config"
)

// These tests read files. lab/suite holds the results to the real tools' containers.

// inProject moves into a folder called app that has the files. Its docker stands in
// for a daemon that has the images under images/, and the containers under containers/.
func inProject(t testing.TB, files map[string]string) (dir string) {
	t.Helper()
	top, _ := filepath.EvalSymlinks(t.TempDir())
	dir = filepath.Join(top, "app")
	write := func(path, content string) {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	write(top+"/bin/docker", "#!/bin/sh\nfor last; do :; done\n/bin/cat \"$1s/$last\" 2>/dev/null || { echo \"No such $1\" >&2; exit 1; }\n")
	write(dir+"/.git/HEAD", "")
	for name, content := range files {
		write(filepath.Join(dir, name), content)
	}
	t.Chdir(dir)
	t.Setenv("PATH", top+"/bin")
	t.Setenv("HOME", "/home/u")
	return dir
}

// resolved is what a command line comes to.
type resolved struct {
	targets []audit.Target
	notices string
	err     error
}

func resolve(args string, change ...func(*Request)) (r resolved) {
	names, line, _ := strings.Cut(" "+args, " -- ")
	req := Request{Names: strings.Fields(names), Line: strings.Fields(line), Notify: func(notice string) { r.notices += notice + "\n" }}
	for _, f := range change {
		f(&req)
	}
	r.targets, r.err = Resolve(req)
	return r
}

// launch returns the one target's flags, files, image and gaps, with the folder as ".".
func (r resolved) launch(t *testing.T) string {
	t.Helper()
	if r.err != nil || len(r.targets) != 1 || r.targets[0].Unavailable != nil {
		t.Fatalf("%v, %+v", r.err, r.targets)
	}
	d := r.targets[0].Driver.(container.Driver)
	words := slices.Clone(d.Flags)
	for _, f := range d.Files {
		words = append(words, strings.Fields(string(f.Content))...)
	}
	words = append(words, d.Image)
	for _, gap := range r.targets[0].Gaps {
		words = append(words, "lacks:"+string(gap.Affects))
	}
	dir, _ := os.Getwd()
	return strings.ReplaceAll(strings.Join(words, " "), dir, ".")
}

func TestComposeKeys(t *testing.T) {
	const others = `
  db: {image: db, network_mode: host, pid: host, volumes: ["/etc:/e"], env_file: missing.env, user: "${OTHERS}"}
volumes: {data: {}, home: {driver_opts: {type: none, o: "bind,ro", device: /home}}, ext: {external: true, name: theirs}}
networks: {back: {internal: true}}
secrets: {file: {file: ./key}, var: {environment: HOME}}`
	for keys, want := range map[string]string{
		"": "--network=app_default img",
		"privileged: true, cap_add: [A, B], pids_limit: -1, mem_limit: 1k, cpus: 0.1, sysctls: {a.b: 1}, network_mode: none":        "--cap-add=A --cap-add=B --cpus=0.1 --memory=1024 --pids-limit=-1 --privileged --sysctl=a.b=1 --network=none img",
		"mem_limit: 1k, deploy: {resources: {limits: {memory: 1k, pids: 9}, reservations: {devices: [{capabilities: [gpu]}]}}}":     "--gpus=count=all --memory=1024 --pids-limit=9 --network=app_default img",
		"ports: ['80:80'], container_name: xx, restart: always, depends_on: [db], labels: {a: b}, networks: {back: {aliases: [x]}}": "--network=app_back img",
		"security_opt: ['seccomp:p.json', seccomp=unconfined], ulimits: {nproc: 5}, extra_hosts: ['h:host-gateway'], devices: [/d]": "--security-opt=seccomp=./p.json --security-opt=seccomp=unconfined --device=/d:/d:rwm --ulimit=nproc=5:5 --add-host=h:host-gateway --network=app_default img",
		"volumes: ['~/.ssh:/k:ro', './a:/a:Z', /anon, 'data:/d', 'ext:/x', {type: tmpfs, target: /t, tmpfs: {size: 1k}}]":           "--network=app_default --volume=/home/u/.ssh:/k:ro --volume=./a:/a --mount=type=volume,target=/anon --mount=type=volume,source=app_data,target=/d --mount=type=volume,source=theirs,target=/x --mount=type=tmpfs,target=/t,tmpfs-size=1024 img",
		"volumes: ['home:/h']":                          `--network=app_default --mount=type=volume,source=app_home,target=/h,volume-opt=device=/home,"volume-opt=o=bind,ro",volume-opt=type=none,volume-nocopy img`,
		"secrets: [file, var]":                          "--network=app_default --mount=type=bind,source=./key,target=/run/secrets/file,readonly img lacks:secrets",
		"use_api_socket: true":                          "--network=app_default --volume=/var/run/docker.sock:/var/run/docker.sock img lacks:secrets",
		"network_mode: 'service:db', pid: 'service:db'": "--pid=host --network=host img lacks:network lacks:processes",
		"volumes_from: ['db:ro', 'container:c']":        "--volumes-from=c --network=app_default --volume=/etc:/e:ro img",
		"environment: [A=1, HOME, ABSENT, 'B=${X:-x}']": "--network=app_default A=1 B=x HOME=/home/u img",
	} {
		inProject(t, map[string]string{"compose.yaml": "services:\n  web: {image: img, " + keys + "}" + others})
		if r := resolve("compose.yaml:web"); r.launch(t) != want || r.notices != "" {
			t.Errorf("%s\n got %s\nwant %s\n%s", keys, r.launch(t), want, r.notices)
		}
	}
}

var shop = map[string]string{
	".env":                  "TAG=1\n",
	"compose.yaml":          "x-a: &a {network_mode: none}\nservices:\n  web: {<<: *a, image: 'web:${TAG}', cap_drop: [ALL, KILL]}\n  db: {<<: *a, build: .}\n  job: {<<: *a, image: job, profiles: [x]}\n",
	"compose.override.yaml": "services: {web: {privileged: true}}",
	"prod.yaml":             "services: {web: {read_only: true}}",
}

func TestComposeReadsWhatComposeWould(t *testing.T) {
	inProject(t, shop)
	const web = "--cap-drop=ALL --cap-drop=KILL --privileged --network=none web:1"
	for args, want := range map[string]string{
		"compose.yaml:web": web, "./compose.override.yaml:web": web, "compose:web": web, ".:web": web,
		"-- docker compose run --rm -it web sh -c true":                web,
		"-- docker-compose -f compose.yaml -f prod.yaml run web":       "--cap-drop=ALL --cap-drop=KILL --read-only --network=none web:1",
		"-- docker compose run -u 7 --cap-add KILL -v .:/w -e A=1 web": "--cap-add=KILL --cap-drop=ALL --privileged --user=7 --network=none --volume=.:/w A=1 web:1",
		"compose.yaml:job": "--network=none job", "-- docker compose -p other run db": "--network=none other-db",
	} {
		if got := resolve(args).launch(t); got != want {
			t.Errorf("%s\n got %s\nwant %s", args, got, want)
		}
	}
	if d := resolve("-- TAG=2 docker compose run web").targets[0].Driver.(container.Driver); d.Image != "web:2" {
		t.Errorf("a variable before the line gives %s", d.Image)
	}
	all := resolve("compose.yaml").targets
	if len(all) != 2 || all[0].Name != "db" || all[1].Name != "web" || all[1].Launcher != "compose" || len(all[1].Source.Files) != 2 || all[1].Source.Part != "web" {
		t.Errorf("the whole file gives %+v", all)
	}
	if all[0].Driver.(container.Driver).BuiltBy == "" {
		t.Error("--pull would fetch a stranger's app-db")
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide := func(text string) string {
		out := []byte{0xff, 0xfe}
		for _, unit := range utf16.Encode([]rune(text)) {
			out = append(out, byte(unit), byte(unit>>8))
		}
		return string(out)
	}
	for name, clean := range map[string]string{
		"my stack.yml":       "services:\n  web:\n    image: img\n    privileged: true\n",
		".devcontainer.json": "{\n\t\"image\": \"img\", /* why */\n\t\"privileged\": true,\n} // the end",
	} {
		for _, saved := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), wide(clean)} {
			inProject(t, map[string]string{name: saved, "images/img": "{}"})
			if got := resolve("", func(req *Request) { req.Names = []string{name} }).launch(t); !strings.Contains(got, "--privileged ") {
				t.Errorf("%q: %s", saved, got)
			}
		}
	}
	if got := driverFor("agent.yaml", []byte("# with the line ends of an old Mac\rkind: Pod\r")); got != "kubernetes" {
		t.Errorf("a pod is taken for %q", got)
	}
}

func TestMistakesGetOneSentence(t *testing.T) {
	bomb := "x-a: &a " + strings.Repeat("a", 100_000) + "\nservices: {web: {image: i, cap_add: [" + strings.Repeat("*a,", 30_000) + "]}}"
	chain := "services:\n  s: {image: " + strings.Repeat("i", 100_000) + "}\n"
	repointed := "---\nservices:\n  other: {image: i}\n"
	for name := "s"; len(name) < 50; name += "s" {
		repointed += "  s" + name + ": {extends: other}\n"
		chain += "  s" + name + ": {extends: " + name + "}\n"
	}
	borrower := "services:\n"
	for i := range 100 {
		borrower += fmt.Sprintf("  s%d: {extends: {file: large.yaml, service: s}}\n", i)
	}
	inProject(t, map[string]string{
		"borrower.yaml": borrower, "large.yaml": "services: {s: {image: " + strings.Repeat("i", 100_000) + "}}",
		"fan.yaml":   "include: [" + strings.Repeat("large.yaml,", 50) + "]",
		"twice.yaml": chain + "---\nservices: {s: {init: true}, ss: {init: true}}",
		"moved.yaml": chain + repointed,
		"ring.yaml":  "include: [ring.yaml]",
		"chain.yaml": chain, "circle.yaml": "services: {a: {image: i, extends: b}, b: {extends: {service: a}}}",
		"compose.yaml": "services: {web: {image: i}, worker: {image: i, volumes: ['${KEYS}/.ssh:/k']}}", "notes.txt": "words",
		"broken.yaml": "services:\n  web: [", "typo.yaml": "services: {web: {image: i, priviledged: true}}", "bomb.yaml": bomb,
		"needs.yaml": "services: {web: {image: '${IMG:?pick one}'}}", "blank.yaml": "services: {web: {image: i, volumes: ['${DATA}:/d']}}",
		"flag.yaml": "services: {web: {image: --privileged}}", "none.yaml": "services: {}",
		"a/devcontainer.json": `{"image": "i", "mounts": ["type=bind,source=${localEnv:SOCK},target=/s"]}`,
		"b/devcontainer.json": "{\n\"image\": }", "c/devcontainer.json": `{"image": "i", "runArgs": "--init"}`, "d/devcontainer.json": `{}`,
		"e/devcontainer.json": `{"dockerComposeFile": "../compose.yaml", "service": "app"}`, "f/devcontainer.json": `{"image": "i", "runArgs": ["--init", "sh"]}`,
		"sandgauge.yaml": "targets: {}",
	})
	for args, want := range map[string]string{
		"compose.yaml:wbe": `no service "wbe"; did you mean "web"?`, "compose.yaml:database": "choose from web, worker",
		"compose.yaml:worker": "the variable KEYS is not set", "needs.yaml": "IMG is missing a value: pick one", "blank.yaml": "the variable DATA is not set",
		"broken.yaml": "broken.yaml: not valid YAML: line 2", "typo.yaml": "priviledged", "bomb.yaml": "aliases", "flag.yaml": "not the name of an image",
		"chain.yaml": "4 MiB with extends", "twice.yaml": "4 MiB with extends", "moved.yaml": "4 MiB with extends",
		"borrower.yaml": "4 MiB with extends", "fan.yaml": "or include", "circle.yaml": "ircular", "ring.yaml": "cycle",
		"none.yaml": "no service", "notes.txt": "is no compose file", "devcontainer.json": "there is no file devcontainer.json; this folder has compose.yaml",
		"sandgauge.yaml": "--config", "devcontainer": "has no .devcontainer/devcontainer.json",
		"a": "the variable SOCK is not set", "b": "line 2", "c": "runArgs cannot take this string", "d": "no image", "e": `no service "app"`, "f": "no flag",
		"-- docker compose up web": "only compose run", "-- docker compose run --new web": "not known here", "-- docker compose run": "names no service",
	} {
		if err := resolve(args).err; err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want one line with: %s", args, err, want)
		}
	}
	if err := resolve("kata").err; err == nil || strings.Contains(err.Error(), "did you mean") {
		t.Errorf("kata: %v", err)
	}
}

func TestAnUnsetVariableOfTheEnvironmentIsOnlyNamed(t *testing.T) {
	inProject(t, map[string]string{
		"compose.yaml":       "services: {web: {image: img, network_mode: none, environment: ['KEY=${API_KEY}']}}",
		".devcontainer.json": `{"image": "img", "workspaceMount": "", "runArgs": ["-e", "KEY=${localEnv:API_KEY}"]}`, "images/img": "{}",
	})
	for _, file := range []string{"compose.yaml", ".devcontainer.json"} {
		if r := resolve(file); !strings.HasSuffix(r.launch(t), "KEY= img") || !strings.Contains(r.notices, "the variable API_KEY is not set") {
			t.Errorf("%s: %s; %s", file, r.launch(t), r.notices)
		}
	}
}

func TestDevContainerKeys(t *testing.T) {
	const (
		workspace = "--mount=type=bind,source=.,target=/workspaces/app "
		workdir   = "--workdir=/workspaces/app "
		labelled  = `{"Labels": {"devcontainer.metadata": "[{\"id\": \"x/dind:2\", \"privileged\": true, \"mounts\": [\"source=a,target=/m\"]}, {\"remoteUser\": \"dev\"}]"}}`
	)
	for keys, want := range map[string]string{
		`"image": "img"`: workspace + workdir + "img",
		`"image": "img", "containerUser": "a", "remoteUser": "b", "capAdd": ["X"], "runArgs": ["--name", "n", "-v", "./x:/x", "--env-file=.env"]`: workspace + "--volume=./x:/x --env-file=./.env --cap-add=X --user=b " + workdir + "img",
		`"image": "img", "workspaceFolder": "/w", "workspaceMount": "source=${localWorkspaceFolder},target=/w,type=bind"`:                         "--mount=source=.,target=/w,type=bind --workdir=/w img",
		`"image": "img", "containerEnv": {"A": "${containerWorkspaceFolder}"}, "remoteEnv": {"PATH": "${containerEnv:PATH}:/x", "B": null}`:       workspace + workdir + "A=/workspaces/app img",
		`"image": "dind", "features": {"x/dind:2": {}}, "mounts": [{"type": "bind", "source": "/b", "target": "/m"}]`:                             workspace + "--mount=type=bind,source=/b,target=/m --privileged --user=dev " + workdir + "dind",
		`"image": "img", "features": {"x/dind:2": {}}`:                                    workspace + workdir + "img lacks:anything",
		`"image": "img", "features": {"ghcr.io/devcontainers/features/git:1": {}}`:        workspace + workdir + "img",
		`"image": "img", "features": {"./mine": {}}`:                                      workspace + "--cap-add=NET_ADMIN " + workdir + "img",
		`"dockerComposeFile": "c.yaml", "service": "s", "mounts": ["source=v,target=/v"]`: "--network=app_devcontainer_default --mount=type=volume,source=app_devcontainer_v,target=/v img",
	} {
		inProject(t, map[string]string{
			".devcontainer/devcontainer.json": "{" + keys + "}", "images/img": "{}", "images/dind": labelled,
			".devcontainer/mine/devcontainer-feature.json": `{"capAdd": ["NET_ADMIN"]}`, ".devcontainer/c.yaml": "services: {s: {image: img}}",
		})
		if got := resolve("devcontainer").launch(t); got != want {
			t.Errorf("%s\n got %s\nwant %s", keys, got, want)
		}
	}
}

func TestDevContainerWithoutItsImage(t *testing.T) {
	for keys, want := range map[string]string{`"image": "img"`: "--pull", `"build": {"dockerfile": "Dockerfile"}`: "run devcontainer build"} {
		inProject(t, map[string]string{".devcontainer.json": "{" + keys + "}"})
		if err := resolve("devcontainer").targets[0].Unavailable; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", keys, err)
		}
		if r := resolve("devcontainer", func(req *Request) { req.DryRun = true }); r.launch(t) == "" || !strings.Contains(r.notices, want) {
			t.Errorf("%s: a dry run says %q", keys, r.notices)
		}
	}
}

func TestLike(t *testing.T) {
	const original = `[{"Id": "abc123", "Image": "sha256:1", "Config": {"Hostname": "abc", "User": "7", "Env": ["K=v"], "Volumes": {"/anon": {}, "/b": {}}},
		"HostConfig": {"Binds": ["/a:/b:ro"], "NetworkMode": "front", "SecurityOpt": ["seccomp={}"], "NanoCpus": 5e8, "CpuQuota": 0, "Memory": 8589934592,
			"Runtime": "runsc", "MaskedPaths": ["/x"], "PortBindings": {"80/tcp": []}},
		"NetworkSettings": {"Networks": {"front": {}, "back": {}}}}]`
	inProject(t, map[string]string{"containers/prod": original})
	r := resolve("", func(req *Request) { req.Like = "prod" })
	if got, want := r.launch(t), "--runtime=runsc --cpus=0.5 --memory=8589934592 --user=7 --network=back --network=front --volume=/a:/b:ro --volume=/anon K=v {} sha256:1"; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
	if named := resolve("docker", func(req *Request) { req.Like = "prod" }); named.launch(t) != r.launch(t) {
		t.Errorf("with its client named: %s", named.launch(t))
	}
	compare := r.targets[0].Driver.(container.Driver).Compare
	if gaps := compare(strings.Replace(original, `"80/tcp": []`, "", 1)); len(gaps) > 0 {
		t.Errorf("ports count as a gap: %v", gaps)
	}
	for _, twin := range []string{strings.Replace(original, `["/x"]`, `["/x", "/y"]`, 1), ""} {
		if gaps := compare(twin); len(gaps) != 1 {
			t.Errorf("a twin that differs, or is not described, has the gaps %v", gaps)
		}
	}
	if err := resolve("", func(req *Request) { req.Like = "gone" }).err; err == nil || !strings.Contains(err.Error(), `no container "gone"`) {
		t.Error(err)
	}
}

func TestTargetsOfTheSettingsFile(t *testing.T) {
	dir := inProject(t, shop)
	file, err := config.Parse(dir+"/sandgauge.yaml", []byte(`targets:
  prod: {driver: compose, file: [compose.yaml, prod.yaml], service: web, flags: --init, image: other}
  which: {driver: compose}
  codex: {launch: docker run mine}`), Drivers())
	if err != nil {
		t.Fatal(err)
	}
	withFile := func(req *Request) { req.Config = file }
	if got, want := resolve("prod", withFile).launch(t), "--cap-drop=ALL --cap-drop=KILL --read-only --network=none --init other"; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
	if err := resolve("which", withFile).err; err == nil || !strings.Contains(err.Error(), "db, web") {
		t.Error(err)
	}
	if got := resolve("codex", withFile).launch(t); got != "mine" {
		t.Errorf("a target that was saved before the built-in one had its name gives %s", got)
	}
}

func TestNearby(t *testing.T) {
	inProject(t, map[string]string{
		"docker-compose.yml": "", "docker-compose.override.yml": "services: {}", ".devcontainer/gpu/devcontainer.json": "", ".codex/config.toml": "",
		"pod.yaml": "kind: Pod\nspec: {containers: [{name: a}]}", "service.yaml": "kind: Service", "ci.yml": "services: [mysql]",
	})
	var got []string
	for _, args := range Nearby(".") {
		got = append(got, strings.Join(args, " "))
	}
	if want := []string{"docker-compose.yml", ".devcontainer/gpu/devcontainer.json", "pod.yaml", "codex"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Whatever a file holds, each flag is one word, so none can become the image or a command.
func FuzzFiles(f *testing.F) {
	f.Add(shop["compose.yaml"])
	f.Add(`{"image": "img", "runArgs": ["-v", ".:/x"], "mounts": ["a=${localEnv:B}", {"target": "/t"}], "features": {"x": {}}}`)
	f.Add(`[{"Image": "i", "HostConfig": {"Binds": ["a:b"], "Mounts": [{}], "UTSMode": "host"}}]`)
	inProject(f, map[string]string{"containers/.keep": ""})
	f.Fuzz(func(t *testing.T, content string) {
		for _, file := range []string{"compose.yaml", ".devcontainer.json", "containers/c"} {
			if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
			req := Request{Names: []string{file}, DryRun: true}
			if file == "containers/c" {
				req = Request{Like: "c"}
			}
			targets, _ := Resolve(req)
			for _, target := range targets {
				if d, ok := target.Driver.(container.Driver); ok && (strings.HasPrefix(d.Image, "-") || slices.ContainsFunc(d.Flags, func(flag string) bool { return !strings.HasPrefix(flag, "--") })) {
					t.Errorf("%s: %q %q", file, d.Flags, d.Image)
				}
			}
		}
	})
}
