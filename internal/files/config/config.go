// Package config reads sandgauge.yaml, which names targets.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/plaintext"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
	"github.com/sandgauge/sandgauge/internal/text/yamlfile"
)

const (
	// FileName is looked for in the working folder.
	FileName = "sandgauge.yaml"
	// MaxSize is the largest file that is read.
	MaxSize = 1 << 20
	version = 1
)

// Config is the content of the file.
type Config struct {
	Path string
	// Targets have their lines as written. Target returns one that can be run.
	Targets []Target
	// Dial holds the endpoints that no target may reach.
	Dial []string
	// Places are the user's own secrets, start-up files and sockets.
	Places catalog.Places
	// MissesChecks is set if a file that was passed over has places or endpoints.
	MissesChecks bool

	expanded map[string]func() (Target, error)
}

// Target returns a target with the variables, ~ and patterns of its lines
// expanded. That waits until it is asked for, so that a variable which one target
// lacks does not stop the others.
func (c Config) Target(name string) (t Target, found bool, err error) {
	if expand, ok := c.expanded[name]; ok {
		t, err = expand()
		return t, true, err
	}
	return t, false, nil
}

// Target is a named sandbox: a built-in driver with the operator's settings, or
// a launch line.
type Target struct {
	Name   string
	Driver string
	Launch []string
	// Flags are added to the driver's own.
	Flags []string
	// Jailer is the program that confines Firecracker, and its flags.
	Jailer []string
	// Path is the engine's program, and Kernel a guest's image.
	Path, Kernel string
	// Patch is a file of changes to an OCI runtime's config.json.
	Patch string
	// Image and Runtime are a container's.
	Image, Runtime string
	// Like is a container whose settings are copied.
	Like string
	// Files are compose files or a devcontainer.json, and Service one of their services.
	Files   []string
	Service string
	// Dial holds more endpoints that it may not reach.
	Dial []string
	// These are a pod's.
	RuntimeClass, Namespace, Manifest, Container string
	Timeout                                      time.Duration
	Product
}

// Product says how to reach the API of e2b, arrakis or daytona.
type Product struct {
	URL, SandboxURL string
	// CA is a file of certificates, and Readings one of the host's readings.
	CA, Readings string
}

// Driver says what a built-in driver accepts.
type Driver struct {
	Name string
	// Keys are those that a target may set beside driver and timeout.
	Keys []string
	// Yields is set if a target may have the driver's name.
	Yields bool
}

// Load reads the file at path. If path is empty it reads the one in the working
// folder, if there is one that the caller or root owns; warning then says why
// one was passed over.
func Load(path string, drivers []Driver) (c Config, warning string, err error) {
	named := path != ""
	if !named {
		path = FileName
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) && !named {
		if st, err := os.Stat(misspelt); err == nil && st.Mode().IsRegular() {
			return passOver(misspelt, "is not called "+FileName)
		}
		return Config{}, "", nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return Config{}, "", fmt.Errorf("%s: %w", path, pathErr.Err)
	}
	defer f.Close()
	if !named {
		// Its launch lines would run with the caller's rights.
		file, errFile := f.Stat()
		link, errLink := os.Lstat(path)
		if errFile != nil || errLink != nil || !trusted(file) || !trusted(link) {
			return passOver(path, "belongs to another user")
		}
	}
	data, err := userfile.ReadFrom(f, path, MaxSize)
	if err != nil {
		return Config{}, "", err
	}
	c, err = Parse(path, data, drivers)
	return c, "", err
}

const misspelt = "sandgauge.yml"

// passOver is Load's answer for a file that is not used. Only its keys are looked at.
func passOver(path, why string) (c Config, warning string, err error) {
	data, _ := userfile.Read(path, MaxSize) // one that cannot be read has no keys
	c.MissesChecks = regexp.MustCompile(`(?m)^[^#\n]*\b(places|dial)["']?\s*:`).Match(plaintext.Clean(data))
	return c, fmt.Sprintf("%s %s and was not read; to use it, pass --config %[1]s", path, why), nil
}

func trusted(st fs.FileInfo) bool {
	owner := int(st.Sys().(*syscall.Stat_t).Uid)
	return owner == 0 || owner == os.Geteuid()
}

// Parse reads a file's content. An error names the file, the line and the key.
func Parse(path string, data []byte, drivers []Driver) (Config, error) {
	c := Config{Path: path, expanded: map[string]func() (Target, error){}}
	root, err := yamlfile.Parse(path, data)
	if err != nil {
		return c, err
	}
	return c, root.Fields(map[string]func(yamlfile.Value) error{
		"version": func(v yamlfile.Value) error {
			if text, err := v.String(); err != nil || text != fmt.Sprint(version) {
				return v.Errorf("this sandgauge reads only version %d", version)
			}
			return nil
		},
		"dial":   func(v yamlfile.Value) (err error) { c.Dial, err = endpoints(v); return err },
		"places": func(v yamlfile.Value) (err error) { c.Places, err = places(v); return err },
		"targets": func(v yamlfile.Value) error {
			return v.Each(func(name string, v yamlfile.Value) error {
				c.expanded[name] = func() (Target, error) { return parseTarget(name, v, filepath.Dir(path), drivers, expandedWords) }
				t, err := parseTarget(name, v, filepath.Dir(path), drivers, writtenWords)
				c.Targets = append(c.Targets, t)
				return err
			})
		},
	})
}

// ValidName reports whether a target may be called name.
func ValidName(name string) bool {
	return utf8.RuneCountInString(name) <= 63 && namePattern().MatchString(name)
}

var (
	namePattern = lazyPattern(`^[\pL\pN][\pL\pN_.+@-]*$`)
	wordPattern = lazyPattern(`^[\w/.]\S*$`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func parseTarget(name string, v yamlfile.Value, dir string, drivers []Driver, words func(yamlfile.Value) ([]string, error)) (Target, error) {
	t := Target{Name: name}
	var names []string
	for _, d := range drivers {
		names = append(names, d.Name)
	}
	if !ValidName(name) {
		return t, v.Errorf("a name takes up to 63 letters, digits and _.+@-, and starts with a letter or digit")
	}
	if i := slices.Index(names, name); i >= 0 && !drivers[i].Yields {
		return t, v.Errorf("this is the name of a built-in target; choose another, such as my-%s", name)
	}

	set := map[string]yamlfile.Value{}
	fields := map[string]func(yamlfile.Value) error{
		"driver": func(v yamlfile.Value) (err error) {
			if t.Driver, err = v.String(); err == nil && !slices.Contains(names, t.Driver) {
				err = v.Errorf("unknown driver %q%s", t.Driver, suggest.Hint(t.Driver, names))
			}
			return err
		},
		"launch": func(v yamlfile.Value) (err error) {
			if t.Launch, err = words(v); err == nil && len(t.Launch) == 0 {
				err = v.Errorf("the launch line is empty")
			}
			return err
		},
		"jailer": func(v yamlfile.Value) (err error) {
			if t.Jailer, err = words(v); err == nil && (len(t.Jailer) == 0 || strings.HasPrefix(t.Jailer[0], "-")) {
				err = v.Errorf("it takes the jailer's line, such as: jailer --uid 123 --gid 100")
			}
			return err
		},
		"dial":    func(v yamlfile.Value) (err error) { t.Dial, err = endpoints(v); return err },
		"flags":   func(v yamlfile.Value) (err error) { t.Flags, err = words(v); return err },
		"path":    func(v yamlfile.Value) (err error) { t.Path, err = file(v, dir, true); return err },
		"patch":   func(v yamlfile.Value) (err error) { t.Patch, err = file(v, dir, false); return err },
		"kernel":  func(v yamlfile.Value) (err error) { t.Kernel, err = file(v, dir, false); return err },
		"image":   func(v yamlfile.Value) (err error) { t.Image, err = word(v); return err },
		"runtime": func(v yamlfile.Value) (err error) { t.Runtime, err = word(v); return err },
		"timeout": func(v yamlfile.Value) error {
			text, err := v.String()
			if t.Timeout, _ = time.ParseDuration(text); err == nil && t.Timeout <= 0 {
				err = v.Errorf("%q is not a duration such as 30s or 2m", text)
			}
			return err
		},
	}
	fields["url"] = func(v yamlfile.Value) (err error) { t.URL, err = v.String(); return err }
	fields["sandbox-url"] = func(v yamlfile.Value) (err error) { t.SandboxURL, err = v.String(); return err }
	fields["ca"] = func(v yamlfile.Value) (err error) { t.CA, err = file(v, dir, false); return err }
	fields["readings"] = func(v yamlfile.Value) (err error) { t.Readings, err = file(v, dir, false); return err }
	fields["manifest"] = func(v yamlfile.Value) (err error) { t.Manifest, err = file(v, dir, false); return err }
	fields["file"] = func(v yamlfile.Value) (err error) { t.Files, err = files(v, dir); return err }
	for key, to := range map[string]*string{"runtime-class": &t.RuntimeClass, "namespace": &t.Namespace, "container": &t.Container, "service": &t.Service, "like": &t.Like} {
		fields[key] = func(v yamlfile.Value) (err error) { *to, err = word(v); return err }
	}
	for key, parse := range fields {
		fields[key] = func(v yamlfile.Value) error { set[key] = v; return parse(v) }
	}
	if err := v.Fields(fields); err != nil {
		return t, err
	}

	allowed, owner := []string{"timeout", "dial", "launch"}, "a launch line"
	if i := slices.Index(names, t.Driver); i >= 0 {
		allowed, owner = slices.Concat([]string{"timeout", "dial", "driver"}, drivers[i].Keys), "the driver "+t.Driver
	} else if t.Launch == nil {
		return t, v.Errorf("it needs a driver or a launch line")
	}
	for _, key := range slices.Sorted(maps.Keys(set)) {
		if !slices.Contains(allowed, key) {
			return t, set[key].Errorf("this does not go with %s", owner)
		}
	}
	return t, nil
}

// file reads a path, which counts from the folder of the file that names it. A
// program's bare name is left for the PATH.
func file(v yamlfile.Value, dir string, program bool) (string, error) {
	path, err := v.String()
	if err != nil || filepath.IsAbs(path) || program && !strings.Contains(path, "/") {
		return path, err
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	return filepath.Abs(filepath.Join(dir, path))
}

// files reads one path, or a list.
func files(v yamlfile.Value, dir string) (paths []string, err error) {
	items := v.Items()
	if len(items) == 0 || v.Kind() != yaml.SequenceNode {
		items = []yamlfile.Value{v}
	}
	for _, item := range items {
		path, err := file(item, dir, false)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// ValidWord reports whether text can name an image or a runtime: a launcher
// would take it neither for a flag nor for several words.
func ValidWord(text string) bool { return wordPattern().MatchString(text) }

func word(v yamlfile.Value) (string, error) {
	text, err := v.String()
	if err == nil && !ValidWord(text) {
		err = v.Errorf("%q is not a name; it takes one word, which is no flag", text)
	}
	return text, err
}
