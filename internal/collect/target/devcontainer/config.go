// Package devcontainer turns a devcontainer.json into the launch that the
// reference implementation (@devcontainers/cli) would make, as the user who works
// in it. It builds nothing, and runs no lifecycle command.
package devcontainer

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/sandgauge/sandgauge/internal/driver/container"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/text/jsonc"
)

const maxSize = 1 << 20

// Find returns the configurations of a workspace, where the specification puts them.
func Find(workspace string) (files []string) {
	for _, pattern := range []string{".devcontainer/devcontainer.json", ".devcontainer.json", ".devcontainer/*/devcontainer.json"} {
		found, _ := filepath.Glob(filepath.Join(workspace, pattern)) // a folder that reads as a bad pattern has none
		files = append(files, found...)
	}
	return files
}

// layer holds the keys that the file shares with a feature and with an entry of an
// image's metadata.
type layer struct {
	ID                        string
	Init, Privileged          bool
	CapAdd, SecurityOpt       []string
	Mounts                    []mount
	ContainerEnv, RemoteEnv   map[string]any
	ContainerUser, RemoteUser string
	UpdateRemoteUserUID       *bool
	DependsOn                 map[string]any
}

// merge lays other over l, by the specification's table.
func (l *layer) merge(other layer) {
	l.Init, l.Privileged = l.Init || other.Init, l.Privileged || other.Privileged
	l.CapAdd, l.SecurityOpt = union(l.CapAdd, other.CapAdd), union(l.SecurityOpt, other.SecurityOpt)
	for _, m := range other.Mounts {
		l.Mounts = append(slices.DeleteFunc(l.Mounts, func(old mount) bool { return old.Target == m.Target }), m)
	}
	l.ContainerEnv, l.RemoteEnv = overlay(l.ContainerEnv, other.ContainerEnv), overlay(l.RemoteEnv, other.RemoteEnv)
	l.ContainerUser, l.RemoteUser = cmp.Or(other.ContainerUser, l.ContainerUser), cmp.Or(other.RemoteUser, l.RemoteUser)
	l.UpdateRemoteUserUID = cmp.Or(other.UpdateRemoteUserUID, l.UpdateRemoteUserUID)
}

func union(a, b []string) []string {
	for _, word := range b {
		if !slices.Contains(a, word) {
			a = append(a, word)
		}
	}
	return a
}

// mount is written as the value of --mount, or as an object.
type mount struct{ container.Mount }

func (m *mount) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		m.Mount = container.ParseMount(text)
		return nil
	}
	var object struct{ Type, Source, Target string }
	err := json.Unmarshal(data, &object)
	m.Mount = container.Mount{Type: object.Type, Source: object.Source, Target: object.Target}
	return err
}

// oneOrMore is written as a string, or as a list.
type oneOrMore []string

func (o *oneOrMore) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) == nil {
		*o = oneOrMore{one}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(o))
}

// Config is a devcontainer.json with its variables replaced.
type Config struct {
	keys
	// file and workspace are absolute, and root is the folder that is mounted.
	file, workspace, root string
	// inside is the workspace's path in the container.
	inside string
}

type keys struct {
	layer
	Image, DockerFile string
	Build             struct{ Dockerfile string }
	DockerComposeFile oneOrMore
	Service           string
	RunArgs           []string
	WorkspaceFolder   string
	WorkspaceMount    *string
	Features          map[string]any
	HostRequirements  struct{ GPU any }
}

// Read reads a file. Its workspace is the folder that holds .devcontainer.
func Read(file string) (*Config, error) {
	abs, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	c := &Config{file: abs, workspace: filepath.Dir(abs)}
	for _, dir := range []string{c.workspace, filepath.Dir(c.workspace)} {
		if filepath.Base(dir) == ".devcontainer" {
			c.workspace = filepath.Dir(dir)
		}
	}
	c.root = c.workspace
	for dir := c.workspace; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			c.root = dir
			break
		}
	}
	// The second reading knows ${containerWorkspaceFolder}.
	for range 2 {
		if err := c.readInto(file, &c.keys); err != nil {
			return nil, err
		}
		c.inside = cmp.Or(c.WorkspaceFolder, "/")
		if c.DockerComposeFile == nil {
			c.inside = cmp.Or(c.WorkspaceFolder, path.Join(c.rootInside(), strings.TrimPrefix(c.workspace, c.root)))
		}
	}
	switch {
	case c.DockerComposeFile != nil && c.Service == "":
		return nil, fmt.Errorf("%s: it has a dockerComposeFile, and names no service", file)
	case c.DockerComposeFile == nil && c.Image == "" && !c.builds():
		return nil, fmt.Errorf("%s: it has no image, build.dockerfile or dockerComposeFile", file)
	}
	return c, nil
}

func (c *Config) builds() bool       { return c.DockerFile != "" || c.Build.Dockerfile != "" }
func (c *Config) rootInside() string { return path.Join("/workspaces", filepath.Base(c.root)) }

func (c *Config) readInto(file string, into any) error {
	data, err := userfile.Read(file, maxSize)
	if err != nil {
		return err
	}
	if err := c.decode(data, into); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// decode reads JSON with comments, and replaces the variables in its strings.
func (c *Config) decode(data []byte, into any) error {
	value, err := jsonc.Parse(data)
	if err != nil {
		return err
	}
	variable := regexp.MustCompile(`\$\{(.*?)\}`)
	for v := range value.All() {
		if text, ok := v.Value.(hujson.Literal); ok && text.Kind() == '"' {
			v.Value = hujson.String(variable.ReplaceAllStringFunc(text.String(), c.valueOf))
		}
	}
	err = json.Unmarshal(value.Pack(), into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if key := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]; key != "" {
			return fmt.Errorf("%s cannot take this %s", strings.ToLower(key[:1])+key[1:], wrong.Value)
		}
		return fmt.Errorf("expected an object, and found this %s", wrong.Value)
	}
	return err
}

// unsetMark stands on both sides of the name of a variable that is not set, until
// it is known what depends on it. No real value holds it.
const unsetMark = "\x00"

// windowsOnly variables stand beside HOME in files that are meant for every system.
var windowsOnly = []string{"USERPROFILE", "HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA", "USERNAME"}

func (c *Config) valueOf(reference string) string {
	words := strings.Split(reference[2:len(reference)-1], ":")
	switch kind := words[0]; {
	case (kind == "localEnv" || kind == "env") && len(words) > 1:
		if value, set := os.LookupEnv(words[1]); set {
			return value
		} else if len(words) > 2 {
			return words[2]
		} else if slices.Contains(windowsOnly, words[1]) {
			return ""
		}
		return unsetMark + words[1] + unsetMark
	case kind == "localWorkspaceFolder":
		return c.workspace
	case kind == "localWorkspaceFolderBasename":
		return filepath.Base(c.workspace)
	case kind == "containerWorkspaceFolder":
		return c.inside
	case kind == "containerWorkspaceFolderBasename":
		return path.Base(c.inside)
	case kind == "devcontainerId":
		var labels strings.Builder
		e := json.NewEncoder(&labels)
		e.SetEscapeHTML(false)
		_ = e.Encode(map[string]string{"devcontainer.local_folder": c.workspace, "devcontainer.config_file": c.file}) // it holds only text
		sum := sha256.Sum256([]byte(strings.TrimSpace(labels.String())))
		return fmt.Sprintf("%052s", new(big.Int).SetBytes(sum[:]).Text(32))
	}
	return reference
}

// blank returns text with its unset variables blank, and their names.
func blank(text string) (result string, unset []string) {
	for i, part := range strings.Split(text, unsetMark) {
		if i%2 == 0 {
			result += part
		} else {
			unset = append(unset, part)
		}
	}
	return result, unset
}

// builtImage is the name under which the tools build the workspace's image.
func (c *Config) builtImage() string {
	name := strings.ToLower(fmt.Sprintf("vsc-%s-%x", filepath.Base(c.workspace), sha256.Sum256([]byte(c.workspace))))
	name = regexp.MustCompile(`[^a-z0-9._-]+`).ReplaceAllString(name, "")
	return regexp.MustCompile(`(\.|__?|-+)[._-]*`).ReplaceAllString(name, "$1") // an image's name takes no other separators
}
