package devcontainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/compose-spec/compose-go/v2/loader"

	"github.com/sandgauge/sandgauge/internal/collect/target/compose"
	"github.com/sandgauge/sandgauge/internal/driver/container"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
)

// Launch is a dev container on its way to a line.
type Launch struct {
	*Config
	line    *container.Line
	service *compose.Service
	// Files are the file, and its compose files.
	Files []string
	// Warnings are for the user's terminal.
	Warnings []string
	// NoImage says why the image's metadata was not read. The line is then whole
	// but for that.
	NoImage error
	// unset are the variables that were taken as blank.
	unset []string
}

// Launch adds the dev container's settings to a line that has its client. An
// image on the line replaces the file's.
func (c *Config) Launch(ctx context.Context, line *container.Line) (*Launch, error) {
	l := &Launch{Config: c, line: line, Files: []string{c.file}}
	if err := l.loadService(ctx); err != nil {
		return nil, err
	}
	image := l.chooseImage(ctx)
	chosen, builtBy := line.Image, line.BuiltBy
	settings, err := l.layers(image)
	if err != nil {
		return nil, err
	}
	variables := map[string]string{}
	for name, value := range overlay(settings.ContainerEnv, settings.RemoteEnv) {
		// One that is taken from the container's own is there already.
		if text := fmt.Sprint(value); value != nil && !strings.Contains(text, "${containerEnv:"+name) {
			variables[name] = l.orBlank(text)
		}
	}
	if l.service != nil {
		err = l.asService(settings, variables)
	} else {
		err = l.asContainer(settings, variables)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Base(c.file), err)
	}
	line.Image, line.BuiltBy = chosen, builtBy
	l.chooseUser(settings, image)
	if _, unset := blank(strings.Join(slices.Concat(line.Flags, []string{line.Image}), " ")); len(unset) > 0 {
		return nil, fmt.Errorf("%s: %s, and the container depends on that; give a value, even an empty one", filepath.Base(c.file), compose.NotSet(unset))
	}
	if len(l.unset) > 0 {
		l.Warnings = append(l.Warnings, compose.NotSet(l.unset)+", and so blank in the container")
	}
	if gpu := c.HostRequirements.GPU; gpu != nil && gpu != false {
		line.Notes = append(line.Notes, "The GPU that hostRequirements asks for was not added.")
	}
	line.Notes = append(line.Notes, "No lifecycle command ran. What an editor adds is not covered: VS Code forwards your SSH and GPG agents, git's credentials and the display.")
	return l, nil
}

func overlay(base, over map[string]any) map[string]any {
	all := map[string]any{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

func (l *Launch) orBlank(text string) string {
	text, unset := blank(text)
	l.unset = append(l.unset, unset...)
	return text
}

// loadService reads the compose files, under the project name that the tools give.
func (l *Launch) loadService(ctx context.Context) error {
	if l.DockerComposeFile == nil {
		return nil
	}
	o := compose.Options{}
	for _, file := range l.DockerComposeFile {
		o.Files = append(o.Files, under(filepath.Dir(l.file), l.orBlank(file)))
	}
	if len(o.Files) == 0 {
		o.Dir = l.workspace
	}
	dotEnv, _ := userfile.Read(filepath.Join(l.workspace, ".env"), maxSize) // most workspaces have none
	if m := regexp.MustCompile(`(?m)^COMPOSE_PROJECT_NAME=(.+)$`).FindSubmatch(dotEnv); m != nil && os.Getenv("COMPOSE_PROJECT_NAME") == "" {
		o.Name = loader.NormalizeProjectName(string(m[1]))
	}
	p, err := compose.Load(ctx, o)
	if err == nil && p.Name == "devcontainer" && p.WorkingDir == filepath.Join(l.workspace, ".devcontainer") {
		o.Name = loader.NormalizeProjectName(filepath.Base(l.workspace) + "_devcontainer")
		p, err = compose.Load(ctx, o)
	}
	if err == nil {
		l.service, err = p.Service(l.Service)
	}
	if err != nil {
		return err
	}
	if l.Files = append(l.Files, l.service.Files()...); l.service.Warning != "" {
		l.Warnings = append(l.Warnings, l.service.Warning)
	}
	return nil
}

func under(dir, file string) string {
	if filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(dir, file)
}

// chooseImage takes the image that the tools have built, if they need one. Where
// they would only add features, the base image will do.
func (l *Launch) chooseImage(ctx context.Context) container.ImageConfig {
	const build = "devcontainer build"
	type choice struct{ image, builtBy string }
	var choices []choice
	switch {
	case l.line.Image != "":
		choices = []choice{{l.line.Image, ""}}
	case l.service != nil && l.service.Build != nil:
		choices = []choice{{l.service.ImageName(), build}}
	case l.service != nil:
		choices = []choice{{l.builtImage(), build}, {l.service.Image, ""}}
	case l.builds():
		choices = []choice{{l.builtImage(), build}}
	default:
		choices = []choice{{l.builtImage() + "-features", build}, {l.Image, ""}}
	}
	if len(l.Features) == 0 {
		choices = choices[len(choices)-1:]
	}
	var image container.ImageConfig
	for _, c := range choices {
		l.line.Image, l.line.BuiltBy = c.image, c.builtBy
		image, l.NoImage = l.line.InspectImage(ctx)
		if _, unbuilt := errors.AsType[container.Unbuilt](l.NoImage); l.NoImage == nil {
			break
		} else if !unbuilt && len(choices) > 1 { // the daemon does not answer
			last := choices[len(choices)-1]
			l.line.Image, l.line.BuiltBy = last.image, last.builtBy
			break
		}
	}
	return image
}

// onlyInstall are the features of the specification's own collection that add
// programs to the image, and no setting to the container.
var onlyInstall = strings.Fields(`anaconda aws-cli azure-cli common-utils conda copilot-cli dotnet git git-lfs github-cli hugo java node
	nvidia-cuda oryx php powershell python ruby sshd terraform`)

// layers merges the image's metadata, the features that it lacks, and the file.
func (l *Launch) layers(image container.ImageConfig) (layer, error) {
	var all []layer
	if label := strings.TrimSpace(image.Labels["devcontainer.metadata"]); label != "" {
		if label[0] == '{' {
			label = "[" + label + "]"
		}
		if l.decode([]byte(label), &all) != nil {
			l.line.Lacks("the image's metadata, which cannot be read", evidence.Anything)
		}
	}
	var installers []string
	for _, id := range slices.Sorted(maps.Keys(l.Features)) {
		name := regexp.MustCompile(`[:@].*`).ReplaceAllString(path.Base(id), "")
		switch {
		case slices.ContainsFunc(all, func(entry layer) bool { return entry.ID == id }):
		case strings.HasPrefix(id, "./") || strings.HasPrefix(id, "../"):
			var feature layer
			if err := l.readInto(filepath.Join(filepath.Dir(l.file), id, "devcontainer-feature.json"), &feature); err != nil {
				return layer{}, err
			}
			if all = append(all, feature); len(feature.DependsOn) > 0 {
				l.line.Lacks("the features that a local one depends on", evidence.Anything)
			}
		case strings.HasPrefix(id, "ghcr.io/devcontainers/features/") && slices.Contains(onlyInstall, name):
			installers = append(installers, name)
		default:
			l.line.Lacks("the feature "+name+", until devcontainer build has added it to the image", evidence.Anything)
		}
	}
	if len(installers) > 0 {
		l.line.Notes = append(l.line.Notes, "Not covered: the programs that these features install, since the image lacks them: "+strings.Join(installers, ", ")+".")
	}
	var merged layer
	for _, entry := range append(all, l.layer) {
		merged.merge(entry)
	}
	return merged, nil
}

func (l *Launch) asContainer(settings layer, variables map[string]string) error {
	line := l.line
	if l.WorkspaceMount != nil {
		line.Set("mount", *l.WorkspaceMount)
	} else {
		line.Set("mount", container.Mount{Type: "bind", Source: l.root, Target: l.rootInside()}.String())
	}
	for _, m := range settings.Mounts {
		line.Set("mount", m.String())
	}
	line.SetVariables(variables)
	line.Set("user", settings.ContainerUser)
	first := len(line.Flags)
	if rest, err := line.AddFlags(l.RunArgs); err != nil {
		return fmt.Errorf("runArgs: %w", err)
	} else if len(rest) > 0 {
		return errors.New("runArgs holds a word that is no flag")
	}
	// The tools run the client in the workspace.
	relative := regexp.MustCompile(`^(--env-file=|--label-file=|--security-opt=seccomp[=:])([^/].*)$|^(--volume=|--mount=(?:.*,)?(?:source|src)=)(\.[^:,]*)(.*)$`)
	for i, flag := range line.Flags {
		if m := relative.FindStringSubmatch(flag); m != nil && m[2] != "unconfined" && m[2] != "builtin" {
			line.Flags[i] = m[1] + m[3] + under(l.workspace, m[2]+m[4]) + m[5]
		} else if i >= first && regexp.MustCompile(`^--(env|label|hostname)=`).MatchString(flag) {
			line.Flags[i] = l.orBlank(flag)
		}
	}
	line.Set("init", settings.Init)
	line.Set("privileged", settings.Privileged)
	line.Set("cap-add", settings.CapAdd)
	line.Set("security-opt", settings.SecurityOpt)
	if line.Tool == container.Podman && runtime.GOOS == "linux" {
		line.Set("security-opt", "label=disable")
	}
	return nil
}

// asService changes the service as the tools' override file does. That spells a
// mount as SOURCE:TARGET, and so loses a readonly.
func (l *Launch) asService(settings layer, variables map[string]string) error {
	s := l.service
	if s.Privileged = s.Privileged || settings.Privileged; settings.Init {
		s.Init = &settings.Init
	}
	s.CapAdd, s.SecurityOpt, s.User = union(s.CapAdd, settings.CapAdd), union(s.SecurityOpt, settings.SecurityOpt), cmp.Or(settings.ContainerUser, s.User)
	s.SetVariables(variables)
	for _, m := range settings.Mounts {
		s.Mount(m.Source, m.Target)
	}
	return s.Launch(l.line)
}

// chooseUser runs the probe as the user of the terminal and of an agent, and where
// theirs does.
func (l *Launch) chooseUser(settings layer, image container.ImageConfig) {
	line, user := l.line, image.User
	for _, flag := range line.Flags {
		if given, ok := strings.CutPrefix(flag, "--user="); ok {
			user = given
		}
	}
	if settings.RemoteUser != "" {
		if cmp.Or(user, "root") != settings.RemoteUser {
			line.Notes = append(line.Notes, "The probe ran as remoteUser. The container's own command runs as another user, who may reach more: sandgauge inspect shows that.")
		}
		user = settings.RemoteUser
		line.Flags = slices.DeleteFunc(line.Flags, func(flag string) bool { return strings.HasPrefix(flag, "--user=") })
		line.Set("user", user)
	}
	if line.Mounts(l.inside) || l.service == nil && l.WorkspaceMount == nil && l.WorkspaceFolder == "" {
		line.Set("workdir", l.inside)
	}
	if runtime.GOOS != "linux" || user == "" || user == "root" || user == "0" {
		return
	}
	if line.Tool == container.Podman && l.service == nil && !slices.ContainsFunc(line.Flags, regexp.MustCompile(`^--(userns|[ug]idmap)=`).MatchString) {
		line.Set("userns", "keep-id")
	}
	if update := settings.UpdateRemoteUserUID; update != nil && !*update || strings.Trim(user, "0123456789:") == "" {
		return
	}
	local := container.LocalUser{Name: user, UID: os.Getuid(), GID: os.Getgid()}
	if st, err := os.Stat(l.workspace); err == nil && local.UID == 0 { // as under sudo
		owner := st.Sys().(*syscall.Stat_t)
		local.UID, local.GID = int(owner.Uid), int(owner.Gid)
	}
	if local.UID != 0 {
		line.LocalUser = &local
	}
}
