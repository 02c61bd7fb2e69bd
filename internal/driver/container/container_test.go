package container_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/driver/container"
)

// These tests have no daemon. Those that need one are in lab/suite.

func failure(t *testing.T, d container.Driver, limit time.Duration) string {
	t.Helper()
	ev := audit.Run(t.Context(), []audit.Target{{Driver: d, Timeout: limit}}, audit.Options{Quick: true})[0]
	if ev.Failure == nil {
		t.Fatal("the launch succeeded")
	}
	return ev.Failure.Error()
}

// client returns the real docker, pointed at a socket of the test's.
func client(t *testing.T) (d container.Driver, socket string) {
	t.Helper()
	path, err := exec.LookPath("docker")
	if err != nil {
		t.Skip("the docker client is not installed")
	}
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	socket = filepath.Join(dir, "s")
	return container.Driver{Tool: container.Docker, Client: []string{path, "--host=unix://" + socket}}, socket
}

func TestStoppedDaemon(t *testing.T) {
	d, _ := client(t)
	for _, d.Image = range []string{"", "img"} {
		if got := failure(t, d, time.Minute); !strings.HasPrefix(got, "the docker daemon is not running") {
			t.Errorf("image %q: %s", d.Image, got)
		}
	}
}

func TestSilentDaemon(t *testing.T) {
	d, socket := client(t)
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if got := failure(t, d, 300*time.Millisecond); !strings.HasPrefix(got, "no result within 300ms") {
		t.Error(got)
	}
}

func TestPullsOnlyWhenAllowed(t *testing.T) {
	for pull, want := range map[bool]string{false: "info run rm", true: "info image pull image"} {
		log := filepath.Join(t.TempDir(), "log")
		// A stand-in for a client whose daemon has no image.
		script := `echo "$1" >>"$0"; case $1 in image | run) echo "No such image: img" >&2; exit 125;; esac`
		got := failure(t, container.Driver{Tool: container.Docker, Client: []string{"sh", "-c", script, log}, Image: "img", Pull: pull}, time.Minute)
		if strings.Contains(got, "--pull") == pull {
			t.Errorf("pull %v: %s", pull, got)
		}
		if calls, _ := os.ReadFile(log); !slices.Equal(strings.Fields(string(calls)), strings.Fields(want)) {
			t.Errorf("pull %v: it ran %q, want %s", pull, calls, want)
		}
	}
}

func TestExtraFlagsComeLast(t *testing.T) {
	d := container.Driver{Tool: container.Docker, Client: []string{"absent"}, Flags: []string{"--init"}, Extra: []string{"--pids-limit", "9"}, Image: "img"}
	commands, err := audit.Commands(t.Context(), audit.Target{Driver: d})
	if err != nil {
		t.Fatal(err)
	}
	if line := strings.Join(commands[0], " "); !strings.HasSuffix(line, " --init --pids-limit 9 img") || !strings.Contains(line, " --pull=never ") {
		t.Error(line)
	}
}
