package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/kballard/go-shellquote"

	"github.com/sandgauge/sandgauge/internal/driver/container"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/text/jsonc"
)

// geminiKnown is the release whose container is rebuilt. Earlier ones also mounted
// ~/.gemini and the temporary folder.
const geminiKnown = "0.72"

// Gemini is the container that Gemini CLI would start. It runs no command there
// without a model, so it is rebuilt from the settings.
type Gemini struct {
	// Command is docker, podman or runsc, "true" for whichever is installed, or empty
	// if commands run in no sandbox.
	Command string
	// File is the user's settings.
	File string

	settings     geminiSandbox
	dir, version string
	variables    map[string]string
}

type geminiSandbox struct {
	Enabled, NetworkAccess bool
	Command, Image         string
	AllowedPaths           []string
}

// UnmarshalJSON reads a boolean, a command or an object over the earlier files'.
func (s *geminiSandbox) UnmarshalJSON(data []byte) error {
	type plain geminiSandbox
	if data[0] == '{' {
		return json.Unmarshal(data, (*plain)(s))
	}
	*s = geminiSandbox{NetworkAccess: true}
	if json.Unmarshal(data, &s.Command) == nil {
		s.Enabled = s.Command != ""
		return nil
	}
	return json.Unmarshal(data, &s.Enabled)
}

// ReadGemini reads the settings for a folder. program is Gemini CLI's, and system
// the folder of the machine's settings.
func ReadGemini(program, dir, system string) (*Gemini, error) {
	home, _ := os.UserHomeDir() // without one there are no settings
	home = cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home)
	g := &Gemini{File: filepath.Join(home, ".gemini", "settings.json"), dir: dir, variables: map[string]string{}}
	var all struct {
		Tools    struct{ Sandbox geminiSandbox }
		Security struct{ ToolSandboxing bool }
	}
	all.Tools.Sandbox.NetworkAccess = true
	for _, path := range []string{
		filepath.Join(system, "system-defaults.json"), g.File, filepath.Join(dir, ".gemini", "settings.json"),
		cmp.Or(os.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), filepath.Join(system, "settings.json")),
	} {
		if err := readJSON(path, &all); err != nil {
			return nil, err
		}
	}
	if err := g.readVariables(home); err != nil {
		return nil, err
	}
	if g.settings = all.Tools.Sandbox; g.settings.Enabled {
		g.Command = cmp.Or(g.settings.Command, "true")
	}
	switch g.Command = cmp.Or(strings.ToLower(strings.TrimSpace(g.variables["GEMINI_SANDBOX"])), g.Command); g.Command {
	case "1":
		g.Command = "true"
	case "0", "false":
		g.Command = ""
	}
	if !slices.Contains([]string{"", "true", "docker", "podman", "runsc", "lxc", "sandbox-exec", "windows-native"}, g.Command) {
		return nil, fmt.Errorf("tools.sandbox or GEMINI_SANDBOX names %q, which is no sandbox of Gemini CLI's; it takes true, docker, podman or runsc", g.Command)
	}
	if g.Command == "" && all.Security.ToolSandboxing || !slices.Contains([]string{"", "true", "docker", "podman", "runsc"}, g.Command) {
		return nil, ErrOtherSandbox
	}
	var release struct{ Version string }
	if file, err := filepath.EvalSymlinks(program); err == nil {
		_ = readJSON(filepath.Join(file, "../../package.json"), &release) // an unknown release is named as that
	}
	g.version = release.Version
	return g, nil
}

// ErrOtherSandbox reports a sandbox of Gemini CLI's that is no container.
var ErrOtherSandbox = errors.New("only Gemini CLI's Docker, Podman and gVisor sandboxes can be rebuilt; for yours, type !sandgauge audit --here in a session")

func readJSON(path string, into any) error {
	data, err := read(path)
	if err != nil || len(data) == 0 {
		return err
	}
	value, err := jsonc.Parse(data)
	if err == nil {
		err = json.Unmarshal(value.Pack(), into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// readVariables lays the environment over the nearest .env.
func (g *Gemini) readVariables(home string) error {
	var places []string
	for at := g.dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		places = append(places, filepath.Join(at, ".gemini", ".env"), filepath.Join(at, ".env"))
	}
	for _, path := range append(places, filepath.Join(home, ".gemini", ".env"), filepath.Join(home, ".env")) {
		if data, err := read(path); err == nil && data != nil {
			found, err := dotenv.UnmarshalBytesWithLookup(data, func(name string) (string, bool) { return os.Getenv(name), true })
			if err != nil {
				return fmt.Errorf("%s cannot be read as NAME=VALUE lines", path)
			}
			maps.Copy(g.variables, found)
			break
		}
	}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		g.variables[name] = value
	}
	return nil
}

// Launch adds the container's settings to a line that has only its client.
func (g *Gemini) Launch(l *container.Line) error {
	v := g.variables
	l.Image = cmp.Or(v["GEMINI_SANDBOX_IMAGE"], v["GEMINI_SANDBOX_IMAGE_DEFAULT"], g.settings.Image,
		"us-docker.pkg.dev/gemini-code-dev/gemini-cli/sandbox:"+cmp.Or(g.version, geminiKnown+".0"))
	l.Set("init", true)
	l.Set("workdir", g.dir)
	if g.Command == "runsc" {
		l.Set("runtime", "runsc")
	}
	words, err := shellquote.Split(os.Expand(v["SANDBOX_FLAGS"], func(name string) string { return v[name] }))
	if err == nil {
		words, err = l.AddFlags(words)
	}
	if err != nil || len(words) > 0 {
		return fmt.Errorf("SANDBOX_FLAGS: %w", cmp.Or(err, errors.New("it holds a word that is no flag")))
	}
	l.Set("add-host", "host.docker.internal:host-gateway")
	l.Bind(g.dir, g.dir)

	passed := map[string]string{"HOME": "/home/node"}
	for _, name := range strings.Fields(`GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLOUD_PROJECT`) {
		if v[name] != "" {
			passed[name] = v[name]
		}
	}
	for entry := range strings.SplitSeq(v["SANDBOX_ENV"], ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(entry), "=")
		passed[name] = value
	}
	l.SetVariables(passed)

	gcloud := filepath.Join(g.File, "../../.config/gcloud")
	for _, path := range slices.Concat([]string{gcloud, v["GOOGLE_APPLICATION_CREDENTIALS"]}, g.settings.AllowedPaths) {
		if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
			l.Bind(path, path, "ro")
		}
	}
	for mount := range strings.SplitSeq(v["SANDBOX_MOUNTS"], ",") {
		if parts := append(strings.Split(strings.TrimSpace(mount), ":"), "", ""); parts[0] != "" {
			l.Bind(parts[0], cmp.Or(parts[1], parts[0]), cmp.Or(parts[2], "ro"))
		}
	}
	if proxied := v["GEMINI_SANDBOX_PROXY_COMMAND"] != ""; proxied || !g.settings.NetworkAccess {
		l.Set("network", "gemini-cli-sandbox")
		if l.Networks = []container.Network{{Name: "gemini-cli-sandbox", Flags: []string{"--internal"}}}; proxied {
			l.Lacks("the proxy of GEMINI_SANDBOX_PROXY_COMMAND", evidence.Network)
		}
	}
	if g.asCaller() {
		l.Set("user", fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()))
	}
	l.Notes = append(l.Notes, "This sandbox was rebuilt from Gemini CLI's settings, as its release "+geminiKnown+" builds it. Gemini CLI itself did not run, "+
		"so the temporary folder with its copy of your settings is left out.")
	if !strings.HasPrefix(g.version, geminiKnown+".") {
		l.Lacks("what the installed release of Gemini CLI mounts differently", evidence.Files)
	}
	return nil
}

// asCaller reports whether the container's entrypoint changes to the caller's ids.
func (g *Gemini) asCaller() bool {
	if asked := strings.ToLower(strings.TrimSpace(g.variables["SANDBOX_SET_UID_GID"])); slices.Contains([]string{"1", "true", "0", "false"}, asked) {
		return asked == "1" || asked == "true"
	}
	release, _ := read("/etc/os-release") // an unknown system keeps the image's user
	return runtime.GOOS == "linux" && regexp.MustCompile(`(?m)^(ID=["']?|ID_LIKE=.*)(debian|ubuntu|nixos|arch|fedora|(open)?suse)`).Match(release)
}
