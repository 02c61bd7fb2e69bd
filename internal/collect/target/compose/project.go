// Package compose turns a service of a Compose project into the launch that
// Compose would ask the daemon for. Compose's own loader reads the files.
package compose

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"

	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/text/prose"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
)

// MaxSize is the largest compose file that is read.
const MaxSize = 1 << 20

// FileNames are those that Compose looks for, in its order.
var FileNames = cli.DefaultFileNames

// Options are Compose's global flags. An empty one takes its default.
type Options struct {
	Files, EnvFiles, Profiles []string
	Dir, Name                 string
	// Variables, as NAME=VALUE, win over the environment's.
	Variables []string
}

// ForFile returns the options for a file that the user names. If a plain "docker
// compose up" in its folder would read it, they are that command's, so that an
// override file holds.
func ForFile(path string) Options {
	usual := Options{Dir: filepath.Dir(path)}
	if o, err := usual.resolve(); err == nil {
		if abs, _ := filepath.Abs(path); slices.Contains(o.ConfigPaths, abs) {
			return Options{Files: o.ConfigPaths}
		}
	}
	return Options{Files: []string{path}}
}

// resolve finds the files and the variables, in Compose's order: .env may name
// the files, and their folder may have another .env.
func (o Options) resolve(more ...cli.ProjectOptionsFn) (*cli.ProjectOptions, error) {
	if len(o.EnvFiles) == 0 {
		o.EnvFiles = strings.FieldsFunc(os.Getenv("COMPOSE_ENV_FILES"), func(r rune) bool { return r == ',' })
	}
	wd, _ := os.Getwd() // without one, no relative path opens either
	defer quiet()()
	return cli.NewProjectOptions(o.Files, append([]cli.ProjectOptionsFn{
		cli.WithWorkingDirectory(o.Dir), cli.WithEnv([]string{"PWD=" + wd}), cli.WithEnv(os.Environ()), cli.WithEnv(o.Variables),
		cli.WithEnvFiles(o.EnvFiles...), cli.WithDotEnv, cli.WithConfigFileEnv, cli.WithDefaultConfigPath,
		cli.WithEnvFiles(o.EnvFiles...), cli.WithDotEnv,
		cli.WithDefaultProfiles(o.Profiles...), cli.WithName(o.Name), cli.WithoutEnvironmentResolution, cli.WithoutLabelsResolution,
	}, more...)...)
}

var logging sync.Mutex

// quiet keeps the loader's warnings, which go to a global logger, off the
// terminal. They are its only word of a variable that is not set, so the function
// that ends it returns those.
func quiet() (end func() (unset []string)) {
	logging.Lock()
	var log bytes.Buffer
	logrus.SetOutput(&log)
	return func() (unset []string) {
		defer logging.Unlock()
		for _, m := range regexp.MustCompile(`The \W+(\w+)\W+ variable is not set`).FindAllStringSubmatch(log.String(), -1) {
			unset = append(unset, m[1])
		}
		return unset
	}
}

// Project is a loaded Compose project.
type Project struct {
	*types.Project
	// unset are the variables that were taken as blank, and written is the project
	// as it stands before they are.
	unset   []string
	written map[string]any
}

// Load reads a project. Its errors name the first file.
func Load(ctx context.Context, o Options) (*Project, error) {
	options, err := o.resolve()
	switch {
	case err != nil:
		return nil, errors.New(oneLine(err))
	case len(options.ConfigPaths) == 0:
		return nil, errors.New("there is no compose file in this folder or above it")
	}
	if err := userfile.Spare(options.EnvFiles...); err != nil {
		return nil, err
	}
	if err := checkFiles(options.ConfigPaths); err != nil {
		return nil, err
	}
	p := new(Project)
	p.unset, err = guarded(func() (err error) { p.Project, err = options.LoadProject(ctx); return err })
	switch name := filepath.Base(options.ConfigPaths[0]); {
	case err != nil && len(p.unset) > 0:
		return nil, fmt.Errorf("%s: %s (%s)", name, oneLine(err), NotSet(p.unset))
	case err != nil:
		return nil, fmt.Errorf("%s: %s", name, oneLine(err))
	case len(p.unset) == 0:
		return p, nil
	}
	if options, err = o.resolve(cli.WithInterpolation(false), cli.WithNormalization(false), cli.WithLoadOptions(loader.WithSkipValidation)); err == nil {
		_, _ = guarded(func() (err error) { p.written, err = options.LoadModel(ctx); return err }) // without it, every variable counts
	}
	return p, nil
}

// guarded runs the loader, which panics on some values of the wrong type.
func guarded(load func() error) (unset []string, err error) {
	end := quiet()
	defer func() {
		if unset = end(); recover() != nil {
			err = errors.New("a value has a type that Compose cannot read; docker compose config may say which")
		}
	}()
	return nil, load()
}

func oneLine(err error) string {
	first, _, _ := strings.Cut(strings.ReplaceAll(err.Error(), ":\n", ": "), "\n")
	return strings.Join(strings.Fields(first), " ")
}

// NotSet words the names of variables that are not set.
func NotSet(variables []string) string {
	variables = slices.Compact(slices.Sorted(slices.Values(variables)))
	if len(variables) == 1 {
		return "the variable " + variables[0] + " is not set"
	}
	return "the variables " + prose.Some(variables, 6) + " are not set"
}

func (p *Project) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", filepath.Base(p.ComposeFiles[0]), fmt.Sprintf(format, args...))
}

// Active returns the services that "docker compose up" would start as containers.
func (p *Project) Active() ([]string, error) {
	names := slices.DeleteFunc(p.ServiceNames(), func(name string) bool { return p.Services[name].Provider != nil })
	switch others := p.DisabledServiceNames(); {
	case len(names) > 0:
		return names, nil
	case len(others) > 0:
		return nil, p.errorf("each service belongs to a profile; name one, as in %s:%s", filepath.Base(p.ComposeFiles[0]), others[0])
	}
	return nil, p.errorf("it has no service")
}

// Service returns a service with its variables read, whatever its profile.
func (p *Project) Service(name string) (*Service, error) {
	all := p.AllServices()
	config, ok := all[name]
	switch {
	case !ok:
		return nil, p.errorf("there is no service %q%s", name, suggest.Hint(name, slices.Sorted(maps.Keys(all))))
	case config.Provider != nil:
		return nil, p.errorf("the service %s comes from a provider, and is no container", name)
	}
	settings, variables := p.unsetIn(config)
	if len(settings) > 0 {
		return nil, p.errorf("%s, and the service %s depends on that; give a value, even an empty one, in the environment or in .env", NotSet(settings), name)
	}
	if err := checkVariableFiles(config); err != nil {
		return nil, err
	}
	// The other services' env_file need not exist.
	alone := &types.Project{Services: types.Services{name: config}, Environment: p.Environment}
	unset, err := guarded(func() (err error) { alone, err = alone.WithServicesEnvironmentResolved(true); return err })
	if err != nil {
		return nil, p.errorf("%s", oneLine(err))
	}
	s := &Service{ServiceConfig: alone.Services[name], project: p}
	if variables = slices.Concat(variables, unset); len(variables) > 0 {
		s.Warning = NotSet(variables) + ", and so blank in the container"
	}
	return s, nil
}

// unsetIn returns the unset variables that shape a service's sandbox, and those
// that only fill its environment.
func (p *Project) unsetIn(s types.ServiceConfig) (settings, variables []string) {
	at := func(section, name string) map[string]any {
		entries, _ := p.written[section].(map[string]any)
		entry, _ := entries[name].(map[string]any)
		return entry
	}
	service := maps.Clone(at("services", s.Name))
	if service == nil {
		return p.unset, nil
	}
	environment := service["environment"]
	maps.DeleteFunc(service, func(key string, _ any) bool { return key == "environment" || noBearing(key) })
	shaping := []any{service}
	for _, v := range s.Volumes {
		shaping = append(shaping, at("volumes", v.Source))
	}
	for _, secret := range s.Secrets {
		shaping = append(shaping, at("secrets", secret.Source))
	}
	for name := range s.Networks {
		network := maps.Clone(at("networks", name))
		delete(network, "ipam")
		shaping = append(shaping, network)
	}
	mentioned := func(in any) []string {
		text, _ := json.Marshal(in) // it came from YAML with text for keys
		plain := regexp.MustCompile(`\$\$|\$(\w+)|\$\{(\w+)\}`).FindAllStringSubmatch(string(text), -1)
		return slices.DeleteFunc(slices.Clone(p.unset), func(name string) bool {
			return !slices.ContainsFunc(plain, func(m []string) bool { return m[1]+m[2] == name })
		})
	}
	return mentioned(shaping), mentioned(environment)
}
