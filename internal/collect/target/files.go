package target

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/collect/kube"
	"github.com/sandgauge/sandgauge/internal/collect/target/compose"
	"github.com/sandgauge/sandgauge/internal/collect/target/devcontainer"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/text/plaintext"
)

// This file turns a file that is named as a target into the driver for its kind.

// forFile returns the target for FILE or FILE:PART. found is false if there is no
// such file, and the word does not look like a path.
func forFile(word string) (spec config.Target, found bool, err error) {
	path, part := word, ""
	if _, err := os.Stat(word); err != nil && strings.Contains(word, ":") {
		i := strings.LastIndexByte(word, ':')
		path, part = word[:i], word[i+1:]
	}
	st, err := os.Stat(path)
	switch isPath := strings.Contains(path, "/") || slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)); {
	case err != nil && path == "compose":
		return config.Target{Name: path, Driver: path, Service: part}, true, nil
	case err != nil && isPath:
		return spec, true, fmt.Errorf("there is no file %s%s", path, hereInstead("."))
	case err != nil:
		return spec, false, nil //nolint:nilerr // the word is no file's name
	case st.IsDir():
		return forFolder(path, part)
	case !st.Mode().IsRegular():
		return spec, true, fmt.Errorf("%s is not a regular file; save it as one, since its folder matters", path)
	}
	data, err := userfile.Read(path, compose.MaxSize)
	if err != nil {
		return spec, true, err
	}
	switch driverFor(path, data) {
	case "compose":
		return config.Target{Name: "compose", Driver: "compose", Files: []string{path}, Service: part}, true, nil
	case kube.Name:
		name := targetName(cmp.Or(part, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))))
		return config.Target{Name: name, Driver: kube.Name, Manifest: path, Container: part}, true, nil
	case "devcontainer":
		if spec = (config.Target{Name: "devcontainer", Driver: "devcontainer", Files: []string{path}}); part != "" {
			err = fmt.Errorf("%s: a dev container names its own service; leave out :%s", path, part)
		}
		if dir := filepath.Dir(absolute(path)[0]); filepath.Base(filepath.Dir(dir)) == ".devcontainer" {
			spec.Name = targetName(filepath.Base(dir))
		}
		return spec, true, err
	}
	if regexp.MustCompile(`(?m)^targets:`).Match(data) {
		return spec, true, fmt.Errorf("%s names targets; give it with --config, and then name one of them", path)
	}
	return spec, true, fmt.Errorf("%s is no compose file, devcontainer.json or Kubernetes manifest; a program that starts a sandbox goes after --", path)
}

// forFolder returns the target of the one file that a folder has.
func forFolder(dir, part string) (config.Target, bool, error) {
	files := sandboxFiles(dir)
	if own := filepath.Join(dir, "devcontainer.json"); exists(own) {
		files = []string{own}
	}
	switch {
	case len(files) == 1:
		return forFile(strings.TrimSuffix(files[0]+":"+part, ":"))
	case len(files) > 1:
		return config.Target{}, true, fmt.Errorf("name one of the files in %s: %s", dir, strings.Join(files, ", "))
	}
	return config.Target{}, strings.ContainsAny(dir, "./"), fmt.Errorf("the folder %s has no compose file, dev container or pod manifest", dir)
}

// driverFor tells a file's kind by its name, or else by a key, so that even a file
// with a mistake gets the message of its own reader.
func driverFor(path string, data []byte) string {
	has := func(keys string) bool {
		return regexp.MustCompile(`(?m)(^|\r|[{,]\s*|^\s*")(` + keys + `)"?\s*:`).Match(plaintext.Clean(data))
	}
	switch name := filepath.Base(path); {
	case strings.HasSuffix(name, "devcontainer.json"):
		return "devcontainer"
	case has("apiVersion|kind") && !slices.Contains(compose.FileNames, name):
		return kube.Name
	case has("services|include") || strings.Contains(name, "compose"):
		return "compose"
	case strings.HasPrefix(filepath.Ext(name), ".json") && has("image|build|dockerFile|dockerComposeFile"):
		return "devcontainer"
	}
	return ""
}

func exists(path string) bool {
	st, err := os.Stat(path)
	return err == nil && st.Mode().IsRegular()
}

// sandboxFiles returns the files of a folder that can be audited.
func sandboxFiles(dir string) (files []string) {
	const mostRead = 50
	for _, name := range compose.FileNames {
		if path := filepath.Join(dir, name); exists(path) {
			files = append(files, path)
			break
		}
	}
	files = append(files, devcontainer.Find(dir)...)
	others, _ := filepath.Glob(filepath.Join(dir, "*.y*ml")) // a folder that reads as a bad pattern has none
	for _, path := range others[:min(len(others), mostRead)] {
		if st, err := os.Stat(path); err != nil || !st.Mode().IsRegular() || st.Size() > kube.MaxManifest || slices.Contains(files, path) {
			continue
		}
		// This is no input of the audit's, and so is not read as one.
		switch data, _ := os.ReadFile(path); driverFor(path, data) {
		case kube.Name:
			if bytes.Contains(data, []byte("containers")) && kube.HoldsPod(data) {
				files = append(files, path)
			}
		case "compose":
			if name := filepath.Base(path); strings.Contains(name, "compose") && !strings.Contains(name, ".override.") && !slices.Contains(compose.FileNames, name) {
				files = append(files, path)
			}
		}
	}
	return files
}

// Nearby returns, for each sandbox that a folder describes, the arguments that
// audit it.
func Nearby(dir string) (all [][]string) {
	for _, file := range sandboxFiles(dir) {
		all = append(all, []string{file})
	}
	for _, agent := range [][]string{
		{".claude/settings.json", "claude"}, {".claude/settings.local.json", "claude"}, {".codex/config.toml", "codex"}, {".gemini/settings.json", "gemini"},
		{".srt-settings.json", "--", "srt", "--settings", ".srt-settings.json", "--"},
	} {
		if exists(filepath.Join(dir, agent[0])) {
			all = append(all, agent[1:])
		}
	}
	return slices.CompactFunc(all, slices.Equal)
}

// hereInstead ends the message about a missing file.
func hereInstead(dir string) string {
	if files := sandboxFiles(dir); len(files) > 0 {
		return "; this folder has " + strings.Join(files, ", ")
	}
	return ""
}

// targetName makes a target's name of a service's, a container's or a file's.
func targetName(word string) string {
	name := []rune(strings.TrimLeft(regexp.MustCompile(`[^\pL\pN_.+@-]+`).ReplaceAllString(word, "-"), "_.+@-"))
	return cmp.Or(string(name[:min(len(name), 60)]), "sandbox")
}

func absolute(paths ...string) (all []string) {
	for _, path := range paths {
		abs, _ := filepath.Abs(path) // without a working folder, nothing else works either
		all = append(all, abs)
	}
	return all
}
