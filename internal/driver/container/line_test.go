package container

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var lines = []struct{ line, client, flags, dropped string }{
	{"docker run img", "docker", "", ""},
	{"docker container run --rm -i --entrypoint sh img -c --privileged", "docker", "", ""},
	{"docker run -dit --name web -p80:80 -P --restart=always --cidfile f img cmd", "docker", "", "--detach --tty --name --publish --publish-all --restart --cidfile"},
	{"docker run -itv /a:/b -eA=b -u=7 -m 1g -w /w -- img", "docker", "--volume=/a:/b --env=A=b --user=7 --memory=1g --workdir=/w", "--tty"},
	{"docker run -e --privileged --init --read-only=false img", "docker", "--env=--privileged --init --read-only=false", ""},
	{"docker run --new-flag=1 -e OPTIONS={} img", "docker", "--new-flag=1 --env=OPTIONS={}", ""},
	{"docker run -v {}:/p:ro --entrypoint /p img", "docker", "", ""},
	{"docker run --health-cmd x --pull always --log-driver syslog img", "docker", "", "--health-cmd --pull --log-driver"},
	{"docker run --network name=n,alias=db,ip=10.0.0.2 --net container:c img", "docker", "--network=name=n --net=container:c", "the alias of --network the ip of --network"},
	{"podman run --network n:alias=db --network pasta:--mtu,1500 img", "podman", "--network=n --network=pasta:--mtu,1500", "the alias of --network"},
	{"sudo -n -u ops A=b /usr/bin/docker -H unix:///s -Dc run run -c 2 img", "sudo -n -u ops A=b /usr/bin/docker --host=unix:///s --debug --context=run", "--cpu-shares=2", ""},
	{"DOCKER_HOST=unix:///s docker run --runtime runsc img", "env DOCKER_HOST=unix:///s docker", "--runtime=runsc", ""},
	{"podman --root /r run --runtime runc -c 2 --replace --rmi --requires db img", "podman --root=/r --runtime=runc", "--cpu-shares=2", "--replace --rmi --requires"},
}

func TestParse(t *testing.T) {
	for _, tc := range lines {
		l, err := Parse(strings.Fields(tc.line))
		got := []string{strings.Join(l.Client, " "), strings.Join(l.Flags, " "), strings.Join(l.Dropped, " "), l.Image}
		if diff := cmp.Diff([]string{tc.client, tc.flags, tc.dropped, "img"}, got); diff != "" || err != nil {
			t.Errorf("%s: %v (-want +got)\n%s", tc.line, err, diff)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for line, want := range map[string]string{
		"docker run --new-flag img":    "--new-flag is not known",
		"docker run -iZ img":           `"-Z" is not known`,
		"docker --new-flag run img":    "--new-flag is not known",
		"docker run --user":            "--user has no value",
		"docker run -it":               "no image",
		"docker run -- --privileged x": "no image",
		"docker exec web sh":           "only docker run",
		"docker compose run web":       "only docker run",
		"podman run --pod new:p img":   "outlives",
		"podman run --rootfs /srv/r":   "add :O",
		"sudo -b docker run img":       `"-b" is not known`,
		"ssh host docker run img":      "only docker run, podman run",
		"sudo":                         "only docker run, podman run",
	} {
		if _, err := Parse(strings.Fields(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", line, err, want)
		}
	}
}

func TestWordsShowNoSecret(t *testing.T) {
	l, err := Parse(strings.Fields("sudo A=secret1 docker -H ssh://secret2 run --privileged --cap-drop ALL --cap-add secret3 -e secret4 --user secret5 " +
		"--network host --net secret6 --security-opt seccomp=secret7 --security-opt no-new-privileges --pids-limit 64 --secret8=secret9 secret10 secret11"))
	if err != nil {
		t.Fatal(err)
	}
	const want = "docker run --privileged --cap-drop=ALL --cap-add --env --user --network=host --net --security-opt --security-opt=no-new-privileges --pids-limit=64"
	if got := strings.Join(l.PublicWords(), " "); got != want {
		t.Errorf("public: %s\nwant:   %s", got, want)
	}
}

// Whatever is pasted, the client can find only flags between our entrypoint and
// the image, and nothing after the image.
func FuzzParse(f *testing.F) {
	for _, tc := range lines {
		f.Add(tc.line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(strings.Split(text, " "))
		if err != nil {
			return
		}
		parsed.PublicWords()
		argv := (&launch{Driver: parsed.Driver, name: "n"}).line("run")[len(parsed.Client)+1:]
		flags, rest, err := scan(argv, runFlags[parsed.Tool])
		if err != nil || !slices.Equal(flags, argv[:len(argv)-1]) || !slices.Equal(rest, []string{parsed.Image}) {
			t.Fatalf("%q reads as %q, then %q (%v)", argv, flags, rest, err)
		}
		for _, flag := range parsed.Flags {
			if name, _, _ := strings.Cut(flag[2:], "="); listed(colliding+" "+implied, name) {
				t.Fatalf("%q keeps %s", text, flag)
			}
		}
	})
}
