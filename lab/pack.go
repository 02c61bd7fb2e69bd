package main

import (
	"archive/tar"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kballard/go-shellquote"

	"github.com/sandgauge/sandgauge/lab/planted"
)

const module = "github.com/sandgauge/sandgauge"

//go:embed init.sh
var initScript []byte

// pack writes the second disk: a tar archive, which the lab host unpacks into
// /lab, of this checkout's sandgauge and README, the tests and the script that
// runs them.
func pack(ctx context.Context, checkout, work string, opt options) error {
	dir := filepath.Join(work, "files")
	for _, argv := range [][]string{
		{"go", "build", "-ldflags=-s", "-o", filepath.Join(dir, "sandgauge"), module + "/cmd/sandgauge"},
		{"go", "test", "-c", "-vet=off", "-tags=lab", "-ldflags=-s", "-o", filepath.Join(dir, "suite"), module + "/lab/suite"},
	} {
		cmd := command(ctx, "", argv...)
		cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH=amd64", "CGO_ENABLED=0")
		if _, err := output(cmd); err != nil {
			return err
		}
	}
	job := []string{"/lab/suite", "-test.v", "-test.run", opt.pattern, "-test.skip", opt.skip, "-test.timeout", opt.timeout.String()}
	if opt.shell {
		job = []string{"setsid", "--wait", "--ctty", "bash"}
	}
	settings := fmt.Sprintf("host_name=%s machine_id=%s address=%s\nset -- %s\n",
		planted.Hostname, planted.MachineID, planted.Address, shellquote.Join(job...))
	readme, err := os.ReadFile(filepath.Join(checkout, "README.md"))
	if err := errors.Join(
		err, os.WriteFile(filepath.Join(dir, "README.md"), readme, 0o644),
		os.WriteFile(filepath.Join(dir, "settings"), []byte(settings), 0o644),
		os.WriteFile(filepath.Join(dir, "init.sh"), initScript, 0o644),
	); err != nil {
		return err
	}

	f, err := os.Create(filepath.Join(work, "files.tar"))
	if err != nil {
		return err
	}
	w := tar.NewWriter(f)
	return errors.Join(w.AddFS(os.DirFS(dir)), w.Close(), f.Close())
}
