// Command gen rebuilds the embedded probes, byte for byte the same on any
// machine. It runs in the folder of package payload.
//
// With -check it writes nothing, and fails if the committed files differ.
package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// toolchain is pinned because each Go release makes different bytes.
const toolchain = "go1.26.8"

const (
	module     = "github.com/sandgauge/sandgauge"
	probe      = module + "/cmd/probe"
	sourcesSum = "sources.sum"
)

var arches = []string{"amd64", "arm64"}

func main() {
	check := flag.Bool("check", false, "compare with the committed files")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*check); err != nil {
		log.Fatal(err)
	}
}

func run(check bool) error {
	sum, err := hashSources()
	if err != nil {
		return err
	}
	files := map[string][]byte{sourcesSum: sum}
	for _, arch := range arches {
		if files["probe-"+arch+".bin"], err = build(arch); err != nil {
			return err
		}
	}
	for name, data := range files {
		old, _ := os.ReadFile(name) // a missing file differs
		switch {
		case bytes.Equal(old, data):
		case check:
			return fmt.Errorf("%s is not what its sources build; run go generate ./internal/probe/payload", name)
		default:
			if err := os.WriteFile(name, data, 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}

func goCommand(arch string, args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0",
		"GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=", "GOEXPERIMENT=", "GOWORK=off")
	cmd.Stderr = os.Stderr
	return cmd
}

func build(arch string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "probe")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	out := filepath.Join(dir, "probe")
	cmd := goCommand(arch, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-o", out, probe)
	cmd.Env = append(cmd.Env, "GOTOOLCHAIN="+toolchain)
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("building the %s probe: %w", arch, err)
	}
	return os.ReadFile(out)
}

// hashSources covers the probe's files in this module, and the versions of the
// other modules that it uses.
func hashSources() ([]byte, error) {
	const format = `{{with .Module}}{{if .Main}}` +
		`{{range $.GoFiles}}{{$.ImportPath}}/{{.}}	{{$.Dir}}/{{.}}{{"\n"}}{{end}}` +
		`{{range $.SFiles}}{{$.ImportPath}}/{{.}}	{{$.Dir}}/{{.}}{{"\n"}}{{end}}` +
		`{{else}}{{.Path}}@{{.Version}}{{end}}{{end}}`
	var lines []string
	for _, arch := range arches {
		out, err := goCommand(arch, "list", "-buildvcs=false", "-deps", "-f", format, probe).Output()
		if err != nil {
			return nil, fmt.Errorf("listing the probe's sources: %w", err)
		}
		lines = append(lines, strings.Split(string(out), "\n")...)
	}
	slices.Sort(lines)
	h := sha256.New()
	for _, line := range slices.Compact(lines) {
		name, path, isFile := strings.Cut(line, "\t")
		var content []byte
		if isFile {
			var err error
			if content, err = os.ReadFile(path); err != nil {
				return nil, err
			}
		}
		fmt.Fprintf(h, "%s %d\n%s", name, len(content), content)
	}
	return fmt.Appendf(nil, "%x\n", h.Sum(nil)), nil
}
