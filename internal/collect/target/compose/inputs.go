package compose

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/text/manifest"
	"github.com/sandgauge/sandgauge/internal/text/yamlfile"
)

// Compose's loader opens files by itself, and reads them whatever their size. Each
// is first read here, so that it has a limit and no output replaces it.

// checkFile reads a compose file, and those that it includes or extends. A name
// that holds a variable is not followed.
func checkFile(path string, seen map[string]bool) error {
	if seen[path] {
		return nil
	}
	seen[path] = true
	data, err := userfile.Read(path, MaxSize)
	if err != nil {
		return err
	}
	docs, err := manifest.Documents(data)
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(path), err)
	}
	for _, doc := range docs {
		var file struct {
			Include  []any
			Services map[string]map[string]any
		}
		_ = doc.Decode(&file) // the loader names what is wrong
		if extendsTooMuch(file.Services) {
			return fmt.Errorf("%s: its services repeat more than the limit of %d MiB with extends", filepath.Base(path), yamlfile.MaxAliased>>20)
		}
		names := namesIn(file.Include)
		for _, service := range file.Services {
			if extends, ok := service["extends"].(map[string]any); ok {
				names = append(names, namesIn(extends["file"])...)
			}
		}
		for _, name := range names {
			if !filepath.IsAbs(name) {
				name = filepath.Join(filepath.Dir(path), name)
			}
			if err := checkFile(name, seen); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

// extendsTooMuch adds up what the loader would copy from one service of a file to
// another. A circle is the loader's to name.
func extendsTooMuch(services map[string]map[string]any) bool {
	sizes, bases := map[string]int{}, map[string]string{}
	for name, service := range services {
		sizes[name] = len(fmt.Sprint(service))
		base := service["extends"]
		if long, ok := base.(map[string]any); ok && long["file"] == nil {
			base = long["service"]
		}
		if base, ok := base.(string); ok {
			bases[name] = base
		}
	}
	copied := 0
	for name := range bases {
		for seen := map[string]bool{}; bases[name] != "" && !seen[name]; name = bases[name] {
			seen[name] = true
			if copied += sizes[bases[name]]; copied > yamlfile.MaxAliased {
				return true
			}
		}
	}
	return false
}

// namesIn returns the files of an include, in any of its forms.
func namesIn(value any) (names []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case map[string]any:
		return namesIn(value["path"])
	case []any:
		for _, item := range value {
			names = append(names, namesIn(item)...)
		}
	}
	return names
}

// checkVariableFiles reads a service's env_file. One that is missing is the
// loader's to judge.
func checkVariableFiles(service types.ServiceConfig) error {
	for _, file := range service.EnvFiles {
		if _, err := userfile.Read(file.Path, MaxSize); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
