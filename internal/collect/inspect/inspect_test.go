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
	"github.com/sandgauge/sandgauge/internal/host"
)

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
