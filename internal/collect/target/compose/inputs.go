package compose

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/text/manifest"
	"github.com/sandgauge/sandgauge/internal/text/yamlfile"
)

// Compose's loader opens files by itself, and reads them whatever their size. Each
// is first read here, so that it has a limit and no output replaces it.

// sources holds the files of a project by path, and what loading them would repeat.
type sources struct {
	files    map[string]*source
	repeated int
}

type source struct {
	size     int
	includes []string
	services map[string]sourceService
	loaded   bool
}

// sourceService is a service's size as written, and those that it extends in any
// document of its file.
type sourceService struct {
	size  int
	bases []serviceName
}

type serviceName struct{ file, name string }

// checkFiles reads compose files, and those that they include or extend. A name that
// holds a variable is not followed.
func checkFiles(paths []string) error {
	s := sources{files: map[string]*source{}}
	for _, path := range paths {
		if err := s.read(path); err != nil {
			return err
		}
		if s.load(path); s.tooMuch() {
			return fmt.Errorf("%s: it repeats more than the limit of %d MiB with extends or include", filepath.Base(path), yamlfile.MaxAliased>>20)
		}
	}
	return nil
}

func (s *sources) read(path string) error {
	if s.files[path] != nil {
		return nil
	}
	data, err := userfile.Read(path, MaxSize)
	if err != nil {
		return err
	}
	docs, err := manifest.Documents(data)
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(path), err)
	}
	f := &source{size: len(data), services: map[string]sourceService{}}
	s.files[path] = f
	beside := func(name string) string {
		if filepath.IsAbs(name) {
			return filepath.Clean(name)
		}
		return filepath.Join(filepath.Dir(path), name)
	}
	var others []string
	for _, doc := range docs {
		var written struct {
			Include  []any
			Services map[string]map[string]any
		}
		_ = doc.Decode(&written) // the loader names what is wrong
		for _, name := range namesIn(written.Include) {
			f.includes = append(f.includes, beside(name))
		}
		for name, service := range written.Services {
			base, extends := serviceName{file: path}, service["extends"]
			if long, ok := extends.(map[string]any); ok {
				if file, ok := long["file"].(string); ok {
					base.file = beside(file)
					others = append(others, base.file)
				}
				extends = long["service"]
			}
			whole := f.services[name] // a later document adds to it
			if base.name, _ = extends.(string); base.name != "" {
				whole.bases = append(whole.bases, base)
			}
			whole.size += len(fmt.Sprint(service))
			f.services[name] = whole
		}
	}
	for _, other := range slices.Concat(f.includes, others) {
		if err := s.read(other); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (s *sources) tooMuch() bool { return s.repeated > yamlfile.MaxAliased }

// load adds up what the loader would copy, from one service to another or from a file
// that is included again. A circle is the loader's to name.
func (s *sources) load(path string) {
	f := s.files[path]
	if f == nil {
		return
	} else if f.loaded {
		s.repeated += f.size
		return
	}
	f.loaded = true
	for _, service := range f.services {
		s.extend(service, map[serviceName]bool{})
	}
	for _, included := range f.includes {
		s.load(included)
	}
}

func (s *sources) extend(service sourceService, above map[serviceName]bool) {
	for _, name := range service.bases {
		if f := s.files[name.file]; f != nil && !above[name] && !s.tooMuch() {
			base := f.services[name.name]
			s.repeated += base.size + len(name.name)
			above[name] = true
			s.extend(base, above)
			delete(above, name)
		}
	}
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
