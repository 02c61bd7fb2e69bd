package inspect

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/identify"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/host"
)

func TestAllow(t *testing.T) {
	user := credentials{uids: []uint32{1000}, gids: []uint32{6}}
	with := func(caps evidence.Caps, mapped []evidence.IDRange) credentials {
		return credentials{uids: user.uids, caps: caps, mapped: mapped}
	}
	for name, c := range map[string]struct {
		as   credentials
		file permissions
		want uint32
		ok   bool
	}{
		"another's":                     {user, permissions{mode: 0o660}, mayRead, false},
		"by its group":                  {user, permissions{gid: 6, mode: 0o660}, mayWrite, true},
		"by a list":                     {user, permissions{mode: 0o660, acl: true}, mayWrite, true},
		"its own, after chmod":          {user, permissions{uid: 1000}, mayWrite, true},
		"its own read-only setting":     {user, permissions{uid: 1000, mode: 0o444, fixed: true}, mayWrite, false},
		"by a capability":               {with(2, nil), permissions{}, mayWrite, true},
		"a capability that only reads":  {with(capDACReadSearch, nil), permissions{}, mayWrite, false},
		"a capability, owner unmapped":  {with(2, []evidence.IDRange{{Outside: 1000, Count: 1}}), permissions{}, mayRead, false},
		"a capability, owner is mapped": {with(2, []evidence.IDRange{{Outside: 5, Count: 2}}), permissions{uid: 6}, mayRead, true},
	} {
		if got := c.as.allow(c.file, c.want); got != c.ok {
			t.Errorf("%s: allowed is %v", name, got)
		}
	}
}

func TestChooseContainer(t *testing.T) {
	id := func(start string) string { return start + strings.Repeat("e", fullID-len(start)) }
	var census identify.Census
	for i, start := range []string{"ab1", "ab2", "db"} {
		census.Sandboxes = append(census.Sandboxes, &identify.Running{ID: id(start), Sandbox: driver.Sandbox{Members: []driver.Member{{Task: host.Task{PID: i}}}}})
	}
	dir := t.TempDir()
	podman := "#!/bin/sh\ncase $5 in db) echo " + id("ab2") + ";; far) echo " + id("f") + ";; *) echo no such container >&2; exit 125;; esac\n"
	if err := os.WriteFile(filepath.Join(dir, "podman"), []byte(podman), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)

	for word, want := range map[string]string{id("db"): id("db"), "ab1": id("ab1"), "db": id("ab2"), "dbe": id("db")} {
		if found, err := Choose(t.Context(), census, word); err != nil || len(found) != 1 || found[0].ID != want {
			t.Errorf("%s: %v, %v", word, found, err)
		}
	}
	for word, want := range map[string]string{"ab": "start of 2", "far": "another machine", "web": "podman says: no such container"} {
		if _, err := Choose(t.Context(), census, word); err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrNotRunning) == (word == "ab") {
			t.Errorf("%s: %v", word, err)
		}
	}
}

func TestWithinAbandonsWorkThatHangs(t *testing.T) {
	stuck := make(chan int)
	defer close(stuck)
	if _, err := within(t.Context(), time.Millisecond, func(context.Context) int { return <-stuck }); err == nil || !strings.Contains(err.Error(), "no result within") {
		t.Errorf("got %v", err)
	}
}

func FuzzCheckName(f *testing.F) {
	for _, seed := range []string{"web", "4242", "--help", "a/b", "a\n", "0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, word string) {
		if CheckName(word) == nil && (word == "" || word[0] == '-' || strings.ContainsAny(word, "/ \n\x00\x1b")) {
			t.Errorf("%q would go to docker", word)
		}
	})
}
