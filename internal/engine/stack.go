package engine

import (
	"slices"
)

// Program is an engine, or a program that stands around one and has advisories.
type Program struct {
	Engine
	// Own lists those of its Packages that its makers build from their releases.
	Own []string
	// NPM is its package on npm, if that is how it is installed.
	NPM string
}

// The programs of Stack.
const (
	Docker     = "docker"
	Containerd = "containerd"
	Podman     = "podman"
	NVIDIA     = "nvidia-container-toolkit"
	SRT        = "srt"
	Codex      = "codex"
)

// Stack lists the programs around an engine.
var Stack = []Program{
	{Own: []string{"docker-ce"}, Engine: Engine{
		Name: Docker, Aliases: []string{"moby", "docker-engine", "docker.io", "docker.io-app", "dockerd"}, Binaries: []string{"dockerd"},
		Packages: []string{"docker.io", "docker-ce", "moby-engine"}, Sources: []string{"docker.io", "docker.io-app"},
	}},
	{Own: []string{"containerd.io"}, Engine: Engine{
		Name: Containerd, Aliases: []string{"containerd-app"}, Binaries: []string{"containerd"},
		Packages: []string{"containerd", "containerd.io", "moby-containerd"}, Sources: []string{"containerd", "containerd-app"},
		Modules: []string{"github.com/containerd/containerd", "github.com/containerd/containerd/v2"},
	}},
	{Engine: Engine{
		Name: Podman, Aliases: []string{"libpod"}, Binaries: []string{"podman"}, Packages: []string{"podman"}, Sources: []string{"podman", "libpod"},
		Modules: []string{"github.com/containers/podman/v4", "github.com/containers/podman/v5"},
	}},
	{Own: []string{"nvidia-container-toolkit-base"}, Engine: Engine{
		Name: NVIDIA, Aliases: []string{"nvidia", "nvidia_container_toolkit"}, Binaries: []string{"nvidia-ctk"},
		Packages: []string{"nvidia-container-toolkit-base"}, Modules: []string{"github.com/NVIDIA/nvidia-container-toolkit"},
	}},
	{NPM: "@anthropic-ai/sandbox-runtime", Engine: Engine{Name: SRT, Aliases: []string{"sandbox-runtime", "@anthropic-ai/sandbox-runtime"}, Binaries: []string{"srt"}}},
	{NPM: "@openai/codex", Engine: Engine{Name: Codex, Aliases: []string{"codex-cli", "@openai/codex"}, Binaries: []string{"codex"}}},
}

// ProgramNamed is Named for the engines and the Stack alike.
func ProgramNamed(name string) Program {
	if i := slices.IndexFunc(Stack, func(p Program) bool { return p.Name == name }); i >= 0 {
		return Stack[i]
	}
	return Program{Engine: Named(name)}
}

// CanonicalProgram is Canonical for the engines and the Stack alike.
func CanonicalProgram(name string) string {
	name = Canonical(name)
	if i := slices.IndexFunc(Stack, func(p Program) bool { return slices.Contains(p.Aliases, name) }); i >= 0 {
		return Stack[i].Name
	}
	return name
}
