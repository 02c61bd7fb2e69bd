package compose

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/text/manifest"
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
			Services map[string]struct{ Extends any }
		}
		_ = doc.Decode(&file) // the loader names what is wrong
		names := namesIn(file.Include)
		for _, service := range file.Services {
			if extends, ok := service.Extends.(map[string]any); ok {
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
