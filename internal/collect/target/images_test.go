package target

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/driver/container"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// withClients puts programs on the PATH that are found, and never run.
func withClients(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"docker", "podman"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
}

func TestNoContainerLineRunsItsWorkloadByAccident(t *testing.T) {
	withClients(t)
	for _, tc := range []struct {
		line []string
		// kind is empty for a line that is refused.
		kind string
	}{
		{strings.Fields("docker run img"), "docker"},
		{strings.Fields("sudo podman run -e OPTIONS={} img"), "podman"},
		{strings.Fields("docker run -v {}:/p img"), "docker"},
		{strings.Fields("docker run --new-flag img"), ""},
		{strings.Fields("docker run --new-flag -e OPTIONS={} img"), ""},
		{strings.Fields("timeout 5 docker run img"), ""},
		{strings.Fields("msb run img"), ""},
		{[]string{"sh", "-c", "docker run -e OPTIONS='{}' img"}, ""},
		{[]string{"sh", "-c", "docker run -v '{}:/p' --entrypoint /p img"}, "command"},
		{strings.Fields("nerdctl run -v {}:/p --entrypoint /p img"), "command"},
	} {
		targets, err := Resolve(Request{Line: tc.line})
		if (err != nil) != (tc.kind == "") || err == nil && targets[0].Kind != tc.kind {
			t.Errorf("%q: got %+v (%v), want the driver %q", tc.line, targets, err, tc.kind)
		}
	}
}

func TestImageAndRuntime(t *testing.T) {
	withClients(t)
	file, err := config.Parse("f", []byte("targets:\n  prod: {driver: docker, image: a, runtime: runsc, flags: -u 7}\n  stray: {driver: docker, flags: --init img}\n"), Drivers())
	if err != nil {
		t.Fatal(err)
	}
	req := Request{Names: []string{"docker", "prod", "stray"}, Config: file}
	targets, _ := Resolve(req)
	if d := targets[1].Driver.(container.Driver); d.Image != "a" || !slices.Equal(d.Flags, []string{"--user=7", "--runtime=runsc"}) {
		t.Errorf("prod: %+v", d)
	}
	if targets[0].Settings != report.SettingsDefaults || targets[1].Settings != report.SettingsOperator || targets[2].Unavailable == nil {
		t.Errorf("got %+v", targets)
	}

	req.Images = Images{Image: "b", Runtime: "crun"}
	targets, _ = Resolve(req)
	if d := targets[1].Driver.(container.Driver); d.Image != "b" || d.Flags[1] != "--runtime=crun" || req.Images.Unused(targets) != nil {
		t.Errorf("the command line does not win: %+v", d)
	}
	for _, images := range []Images{{Image: "b"}, {Runtime: "crun"}} {
		targets, _ = Resolve(Request{Names: []string{"control", "runc"}, Line: strings.Fields("docker run a"), Images: images})
		if images.Unused(targets) == nil {
			t.Errorf("%+v is accepted, and applies to nothing", images)
		}
	}
	if _, err := config.Parse("f", []byte("targets:\n  p: {driver: podman, image: --privileged}\n"), Drivers()); err == nil {
		t.Error("a flag passes for an image")
	}
}
