package compose

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/format"
	"github.com/compose-spec/compose-go/v2/types"

	"github.com/sandgauge/sandgauge/internal/driver/container"
)

// values returns those of one flag, among flags of one word each.
func values(flags []string, name string) (all []string) {
	for _, flag := range flags {
		if value, ok := strings.CutPrefix(flag, "--"+name+"="); ok {
			all = append(all, value)
		}
	}
	return all
}

func last(flags []string, name, otherwise string) string {
	all := append([]string{otherwise}, values(flags, name)...)
	return all[len(all)-1]
}

// FromLine returns the service of a pasted line, as the line's flags change it.
func FromLine(ctx context.Context, line container.ComposeLine) (*Service, error) {
	global, run := line.ProjectFlags, line.RunFlags
	p, err := Load(ctx, Options{
		Files: values(global, "file"), EnvFiles: values(global, "env-file"), Profiles: values(global, "profile"),
		Dir: last(global, "project-directory", ""), Name: last(global, "project-name", ""),
		Variables: slices.DeleteFunc(slices.Clone(line.Client), func(word string) bool { return word[0] == '-' }),
	})
	if err != nil {
		return nil, err
	}
	s, err := p.Service(line.Service)
	if err != nil {
		return nil, err
	}
	s.User, s.WorkingDir = last(run, "user", s.User), last(run, "workdir", s.WorkingDir)
	without := func(list, gone []string) []string {
		return slices.DeleteFunc(list, func(c string) bool { return slices.Contains(gone, c) })
	}
	added, dropped := values(run, "cap-add"), values(run, "cap-drop")
	s.CapAdd, s.CapDrop = without(append(s.CapAdd, added...), dropped), append(without(s.CapDrop, added), dropped...)
	for _, spec := range values(run, "volume") {
		v, err := format.ParseVolume(spec)
		if err != nil {
			return nil, fmt.Errorf("--volume: %w", err)
		}
		s.Volumes = append(s.Volumes, v)
	}
	var fromFiles map[string]string
	if _, err := guarded(func() (err error) {
		fromFiles, err = dotenv.GetEnvFromFile(p.Environment, values(run, "env-from-file"))
		return err
	}); err != nil {
		return nil, err
	}
	s.SetVariables(fromFiles)
	s.SetVariables(types.NewMappingWithEquals(values(run, "env")).Resolve(p.Environment.Resolve).ToMapping())
	return s, nil
}

// Files returns the files of the service's project.
func (s *Service) Files() []string {
	files := slices.Clone(s.project.ComposeFiles)
	for i, file := range files {
		files[i], _ = filepath.Abs(file) // it has been read
	}
	return files
}

// Mount adds the volume SOURCE:TARGET, as an override file would that also declares it.
func (s *Service) Mount(source, target string) {
	v := types.ServiceVolumeConfig{Type: types.VolumeTypeVolume, Source: source, Target: target}
	if _, declared := s.project.Volumes[source]; strings.IndexAny(source, "/.~") == 0 {
		v.Type, v.Source = types.VolumeTypeBind, s.project.RelativePath(source)
	} else if source != "" && !declared {
		v.Source = s.project.Name + "_" + source
	}
	s.Volumes = append(s.Volumes, v)
}

// SetVariables adds to the service's environment.
func (s *Service) SetVariables(variables map[string]string) {
	s.Environment = types.MappingWithEquals{}.OverrideBy(s.Environment).OverrideBy(types.Mapping(variables).ToMappingWithEquals())
}
