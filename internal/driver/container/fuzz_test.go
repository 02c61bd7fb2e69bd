package container

import (
	"strings"
	"testing"
)

func FuzzParseCompose(f *testing.F) {
	f.Add("sudo A=b docker compose -f a.yaml --profile p run --rm -v .:/w -e K=v agent sh -c x")
	f.Add("docker-compose run agent")
	f.Fuzz(func(t *testing.T, text string) {
		if line, err := ParseCompose(strings.Split(text, " ")); err == nil && (len(line.Client) == 0 || !strings.Contains(text, line.Service)) {
			t.Errorf("%+v", line)
		}
	})
}

// An image's passwd and group cannot add a flag of their own choosing.
func FuzzUserFiles(f *testing.F) {
	f.Add("root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n", "node:x:1000:\ndocker:x:999:node\n")
	f.Fuzz(func(t *testing.T, passwd, group string) {
		for _, flag := range (LocalUser{Name: "node", UID: 1234, GID: 1234}).flags(passwd, group) {
			if name, _, _ := strings.Cut(flag, "="); name != "--user" && name != "--env" && name != "--group-add" {
				t.Error(flag)
			}
		}
	})
}
