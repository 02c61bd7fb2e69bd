package target

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/target/agent"
	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/claude"
	"github.com/sandgauge/sandgauge/internal/driver/codex"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/driver/srt"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// This file sets up the sandboxes of coding agents, each with the user's own
// settings for the working folder.

// The folders of the settings that an administrator gives every user.
const (
	codexSystem  = "/etc/codex"
	geminiSystem = "/etc/gemini-cli"
)

// useAgent completes an agent's target. The agent is not the engine: only an
// observed one counts.
func useAgent(t *audit.Target, d driver.Driver, settings ...string) {
	t.Driver, t.Engine, t.Settings, t.Source.Files = d, driver.Engine{}, report.SettingsOperator, absolute(settings...)
}

func inHome(path string) string {
	home, _ := os.UserHomeDir() // without one the agent has no settings either
	return filepath.Join(home, path)
}

// srtSettings returns the file that srt reads, given its flags.
func srtSettings(flags []string) string {
	file := inHome(".srt-settings.json")
	for i, flag := range flags {
		if value, ok := strings.CutPrefix(flag, "--settings="); ok {
			file = value
		} else if (flag == "--settings" || flag == "-s") && i+1 < len(flags) {
			file = flags[i+1]
		}
	}
	return file
}

func setUpSRT(t *audit.Target, spec config.Target, req Request) error {
	file := srtSettings(spec.Flags)
	if _, err := os.Stat(file); err != nil && len(spec.Flags) == 0 {
		req.note(t, "There is no ~/.srt-settings.json, so srt ran with its defaults.")
	}
	line := command.Driver{Argv: slices.Concat([]string{t.Engine.Path}, spec.Flags, []string{"--", command.Placeholder})}
	useAgent(t, srt.Driver{Driver: line, Settings: file}, file)
	return nil
}

func setUpCodex(t *audit.Target, spec config.Target, req Request) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	c, err := agent.ReadCodex(dir, codexSystem, spec.Flags)
	if err != nil {
		return badInput{err}
	}
	req.note(t, strings.TrimSpace(c.Note+" A command that you approve runs outside this sandbox."))
	line := command.Driver{Argv: slices.Concat([]string{t.Engine.Path, "sandbox"}, spec.Flags, c.Flags, []string{"--", command.Placeholder})}
	useAgent(t, codex.Driver{Driver: line, Profile: c.Profile}, c.File)
	return nil
}

func setUpClaude(t *audit.Target, spec config.Target, req Request) error {
	if err := userfile.Spare(".claude/settings.json", ".claude/settings.local.json"); err != nil {
		return badInput{err}
	}
	req.note(t, "This is the sandbox of Claude Code's Bash tool. Its other tools, hooks, MCP servers, excludedCommands and the commands that you approve run outside it. "+
		"A folder's own settings widen it only once you have trusted the folder.")
	useAgent(t, claude.Driver{Path: t.Engine.Path, Flags: spec.Flags}, filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), inHome(".claude")), "settings.json"))
	return nil
}

func setUpGemini(t *audit.Target, spec config.Target, req Request) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	g, err := agent.ReadGemini(t.Engine.Path, dir, geminiSystem)
	switch {
	case errors.Is(err, agent.ErrOtherSandbox):
		return err
	case err != nil:
		return badInput{err}
	case g.Command == "":
		req.note(t, "Gemini CLI's settings turn on no sandbox, so the probe ran as its commands would: on the host. Set tools.sandbox; to audit gemini --sandbox, set GEMINI_SANDBOX=true.")
		useAgent(t, command.Driver{Argv: []string{command.Placeholder}}, g.File)
		return nil
	}
	line, missing := newLine(map[string][]string{"true": {"docker", "podman"}, "docker": {"docker"}, "runsc": {"docker"}, "podman": {"podman"}}[g.Command]...)
	if err := g.Launch(&line); err != nil {
		return badInput{err}
	}
	t.Source.Files = []string{g.File}
	return cmp.Or(req.useDescribed(t, spec, line), missing)
}

// recogniseLauncher says whose settings a launch line has, if it is a launcher's
// that we know.
func recogniseLauncher(t *audit.Target, line []string) {
	switch name := filepath.Base(launcher(line)); name {
	case "srt":
		t.Launcher, t.Source.Files = name, absolute(srtSettings(line))
	case "codex":
		t.Launcher, t.Source.Files = name, absolute(filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), inHome(".codex")), "config.toml"))
	case "bwrap", "firejail", "systemd-run":
		t.Launcher = name
	}
	// These only start what follows, though systemd-run may be the sandbox itself.
	if slices.Contains(strings.Fields("doas env nice runuser setpriv setsid sudo systemd-run timeout"), filepath.Base(line[0])) {
		for i, word := range line[1:] {
			if name := filepath.Base(word); slices.Contains([]string{"bwrap", "codex", "firejail", "srt"}, name) && line[i] != "-u" {
				t.Launcher = name
				return
			}
		}
	}
}
