package kube

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/sandgauge/sandgauge/internal/collect/kube/image"
	"github.com/sandgauge/sandgauge/internal/collect/kube/reader"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/payload"
)

const maxProgram = 256 << 20

// Platforms returns what our image holds: a probe for each architecture, and
// beside it the build of sandgauge for that one, if programs has it.
func Platforms(programs ...string) ([]image.Platform, error) {
	var all []image.Platform
	for _, arch := range []string{"amd64", "arm64"} {
		file, _, err := payload.Probe(arch, wire.Plan{Attended: true})
		if err != nil {
			return nil, err
		}
		probe, _ := io.ReadAll(file) // it is in memory
		all = append(all, image.Platform{Arch: arch, Programs: map[string][]byte{reader.ProbePath: probe}, Entrypoint: []string{reader.ProbePath}})
	}
	for _, file := range programs {
		data, err := userfile.Read(file, maxProgram)
		if err != nil {
			return nil, err
		}
		arch := staticArch(data)
		i := slices.IndexFunc(all, func(p image.Platform) bool { return p.Arch == arch })
		switch {
		case i < 0:
			return nil, fmt.Errorf("%s is not a static build of sandgauge for linux/amd64 or linux/arm64", file)
		case all[i].Programs[reader.ProgramPath] != nil:
			return nil, fmt.Errorf("%s is a second build for %s", file, arch)
		}
		all[i].Programs[reader.ProgramPath] = data
	}
	return all, nil
}

// staticArch returns the architecture of a build of sandgauge that needs no
// other file, or "".
func staticArch(program []byte) string {
	f, err := elf.NewFile(bytes.NewReader(program))
	if err != nil || slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return ""
	}
	if info, err := buildinfo.Read(bytes.NewReader(program)); err != nil || path.Base(info.Path) != "sandgauge" {
		return ""
	}
	return map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}[f.Machine]
}
