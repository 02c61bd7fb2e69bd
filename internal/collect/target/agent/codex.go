// Package agent reads the settings with which coding agents start their sandboxes
// in the working folder.
package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/text/plaintext"
)

const maxSize = 4 << 20

// read returns nothing for a file that is not there.
func read(path string) ([]byte, error) {
	data, err := userfile.Read(path, maxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return plaintext.Clean(data), err
}

// codexFile is the part of a config.toml that chooses the sandbox.
type codexFile struct {
	SandboxMode        string `toml:"sandbox_mode"`
	DefaultPermissions string `toml:"default_permissions"`
	Projects           map[string]struct {
		TrustLevel string `toml:"trust_level"`
	}
}

// Codex says how to have "codex sandbox" start what a session would get. Left to
// itself it follows default_permissions, but is read-only whatever sandbox_mode
// and the folder's trust say.
type Codex struct {
	// Flags follow the user's own.
	Flags []string
	// File is the one that chose, or else the user's.
	File string
	// Profile is the one that default_permissions names, if that chose.
	Profile string
	// Note says what was chosen, and why.
	Note string
}

// ReadCodex reads the settings for a folder, given the user's flags. system is the
// folder of the machine's settings.
func ReadCodex(dir, system string, flags []string) (Codex, error) {
	home, _ := os.UserHomeDir() // Codex says so itself if there is none
	home = cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex"))
	c := Codex{File: filepath.Join(home, "config.toml")}
	line := " " + strings.Join(flags, " ")
	if regexp.MustCompile(` (-P|--permission-profile|--sandbox-state-json)|sandbox_mode|default_permissions`).MatchString(line) {
		return c, nil
	}
	paths := []string{filepath.Join(system, "config.toml"), c.File}
	if m := regexp.MustCompile(` (?:-p|--profile)[ =](\S+)`).FindStringSubmatch(line); m != nil {
		paths = append(paths, filepath.Join(home, m[1]+".config.toml"))
	}

	var chosen codexFile
	trust := map[string]string{}
	apply := func(paths ...string) error {
		for _, path := range paths {
			var f codexFile
			data, err := read(path)
			if err != nil {
				return err
			}
			if err := toml.Unmarshal(data, &f); err != nil {
				if at, ok := errors.AsType[*toml.DecodeError](err); ok {
					row, _ := at.Position()
					path += fmt.Sprint(":", row)
				}
				return fmt.Errorf("%s: %w", path, err)
			}
			if f.SandboxMode != "" || f.DefaultPermissions != "" {
				chosen, c.File = f, path
			}
			for folder, p := range f.Projects {
				trust[filepath.Clean(folder)] = p.TrustLevel
			}
		}
		return nil
	}
	if err := apply(paths...); err != nil {
		return c, err
	}
	folders, repository := project(dir)
	level := cmp.Or(trust[dir], trust[folders[0]], trust[repository])
	paths = nil
	for _, folder := range folders {
		if level == "trusted" && filepath.Join(folder, ".codex") != home {
			paths = append(paths, filepath.Join(folder, ".codex", "config.toml"))
		}
	}
	if err := apply(append(paths, filepath.Join(system, "managed_config.toml"))...); err != nil {
		return c, err
	}

	mode, why := chosen.SandboxMode, "as sandbox_mode says"
	switch {
	case chosen.DefaultPermissions != "":
		c.Profile, c.Note = chosen.DefaultPermissions, "Codex ran with the profile that default_permissions names."
		return c, nil
	case mode == "" && level != "":
		mode, why = "workspace-write", "its default in a folder that it has been told about"
	case mode == "":
		mode, why = "read-only", "its default until you trust this folder"
	case !slices.Contains([]string{"read-only", "workspace-write", "danger-full-access"}, mode):
		return c, fmt.Errorf("%s: sandbox_mode takes read-only, workspace-write or danger-full-access", c.File)
	}
	c.Flags, c.Note = []string{"-c", "sandbox_mode=" + mode}, "Codex ran in the mode "+mode+", "+why+"."
	return c, nil
}

// project returns the folders from the top of dir's work tree down to dir, and the
// top of the repository, which for a linked work tree is elsewhere.
func project(dir string) (folders []string, repository string) {
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		folders = slices.Insert(folders, 0, at)
		if st, err := os.Stat(filepath.Join(at, ".git")); err == nil && st.IsDir() {
			return folders, at
		} else if err == nil {
			link, _ := read(filepath.Join(at, ".git")) // without it, the work tree stands alone
			main, _, _ := strings.Cut(strings.TrimPrefix(string(link), "gitdir: "), "/.git/worktrees/")
			if !filepath.IsAbs(main) {
				main = filepath.Join(at, main)
			}
			return folders, main
		}
	}
	return []string{dir}, dir
}
