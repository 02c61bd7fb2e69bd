package target

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/target/agent"
	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/bwrap"
	"github.com/sandgauge/sandgauge/internal/driver/codex"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/driver/container"
	"github.com/sandgauge/sandgauge/internal/driver/identify"
	"github.com/sandgauge/sandgauge/internal/driver/srt"
	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/host"
)

// containerTools start an image, whose own entrypoint would run with the
// probe's path as a mere argument.
var containerTools = []string{"docker", "docker-compose", "podman", "podman-compose", "podman-remote", "nerdctl", "ctr", "crictl", "kubectl", "oc", "finch", "apptainer", "singularity", "msb"}

func (req Request) buildLine(t *audit.Target, line []string) error {
	parsed, err := container.Parse(line)
	if err == nil {
		path := host.FindProgram(parsed.Client[0])
		if path == "" {
			t.Unavailable = notFound(parsed.Client[0])
		}
		parsed.Client[0] = path
		req.useContainer(t, parsed)
		return nil
	}
	if tool := containerTool(line); tool != "" && !placesProbe(line) {
		if composed, composeErr := container.ParseCompose(line); composeErr == nil {
			return req.buildComposeLine(t, composed)
		} else if !errors.Is(composeErr, container.ErrOtherLine) {
			err = composeErr
		}
		return fmt.Errorf("this %s line was not run, since it could start the image's own program: %w. "+
			"Or say with {} where the probe goes, as in: docker run -i --rm -v {}:/probe:ro --entrypoint /probe IMAGE", tool, err)
	}
	if config.IsAssignment(line[0]) {
		line = slices.Concat([]string{"env"}, line)
	}
	t.Kind = "command"
	recogniseLauncher(t, line)
	t.Public = publicWords(line)
	t.Driver = command.Driver{Argv: line, Descriptors: req.Descriptors.For(line)}
	if strings.Contains(line[0], command.Placeholder) {
		return nil
	}
	path := host.FindProgram(line[0])
	if path == "" {
		t.Unavailable = notFound(line[0])
		return nil
	}
	d := command.Driver{Argv: slices.Concat([]string{path}, line[1:]), Descriptors: req.Descriptors.For(line)}
	t.Driver, t.Engine = withSettings(d, t), identify.OfProgram(path)
	return nil
}

// withSettings returns the driver that knows how a line's launcher takes settings.
// The launcher may be behind programs that pass on descriptors, as sudo does not.
func withSettings(d command.Driver, t *audit.Target) driver.Driver {
	at := slices.IndexFunc(d.Argv, func(word string) bool { return filepath.Base(word) == t.Launcher })
	passesOn := !slices.ContainsFunc(d.Argv[:max(at, 0)], regexp.MustCompile(`(^|/)(sudo|doas|runuser|systemd-run)$`).MatchString)
	switch {
	case identify.OfProgram(d.Argv[0]).Name == engine.Bubblewrap:
		return bwrap.Driver{Driver: d}
	case t.Launcher == "bwrap" && at > 0 && passesOn:
		return bwrap.Driver{Driver: d, At: at}
	case t.Launcher == "srt" && at == 0:
		return srt.Driver{Driver: d, Settings: t.Source.Files[0]}
	case t.Launcher == "codex" && at == 0:
		dir, _ := os.Getwd()
		if c, err := agent.ReadCodex(dir, codexSystem, d.Argv); err == nil { // else Codex says what is wrong
			return codex.Driver{Driver: d, Profile: c.Profile}
		}
	}
	return d
}

func notFound(launcher string) error {
	if programName(launcher) == unnamed {
		return errors.New("the line's first word is no program; give the line as separate words, not in one pair of quotes")
	}
	return fmt.Errorf("the launcher %s was not found, or cannot be run", programName(launcher))
}

// unnamed stands for a first word that may hold a secret.
const unnamed = "launcher"

// programName returns what a report may call the program that a word names. A
// word that is neither a program nor shaped like one may be a whole line in quotes.
func programName(word string) string {
	if host.FindProgram(word) != "" || regexp.MustCompile(`^[\pL\pN_./+~{}-]+$`).MatchString(word) {
		return filepath.Base(word)
	}
	return unnamed
}

// placesProbe reports whether a container line has a {} where a path can stand.
// The one in -e OPTIONS={} is the workload's.
func placesProbe(line []string) bool {
	return slices.ContainsFunc(line, regexp.MustCompile(`(^|[\s<]|(^|\s)["']|-v=?|--volume=|--entrypoint=|src=|source=)\{\}`).MatchString)
}

// containerTool returns the container tool that a line names, even inside a
// script for sh -c.
func containerTool(line []string) string {
	for _, word := range strings.FieldsFunc(strings.Join(line, " "), func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) }) {
		if name := filepath.Base(word); slices.Contains(containerTools, name) {
			return name
		}
	}
	return ""
}

// launcher returns the program that a line is named after.
func launcher(line []string) string {
	if parsed, err := container.Parse(line); err == nil {
		return string(parsed.Tool)
	}
	if parsed, err := container.ParseCompose(line); err == nil && !placesProbe(line) {
		return targetName(parsed.Service)
	}
	behindSudo := false
	for i, word := range line {
		switch name := filepath.Base(word); {
		case config.IsAssignment(word):
		case !behindSudo && (name == "sudo" || name == "doas") && i+1 < len(line) && !strings.HasPrefix(line[i+1], "-"):
			behindSudo = true
		default:
			return programName(word)
		}
	}
	return unnamed
}

// publicWords returns what a report keeps of a launch line: the launcher's name,
// and the flags known to hold no secret.
func publicWords(line []string) []string {
	public := []string{programName(line[0])}
	if len(line) == 1 {
		return public
	}
	harmless := regexp.MustCompile(`^(--(` + strings.Join([]string{
		// bubblewrap and unshare
		`(un)?share-(all|user|ipc|pid|net|uts|cgroup)(-try)?`, `(ro-|dev-)?bind(-try)?`, `(dis|assert-userns-dis)able(d|-userns)`,
		`die-with-parent|new-session|as-pid-1|clearenv|hostname|proc|dev|tmpfs|remount-ro|seccomp|add-seccomp-fd|cap-add|cap-drop`,
		`user|map-root-user|pid|fork|mount|mount-proc|net|uts|ipc`,
		// OCI runtimes
		`rootless(=(true|false|auto))?|ignore-cgroups|systemd-cgroup|directfs(=(true|false))?`,
		`network=(none|host|sandbox)|platform=(ptrace|systrap|kvm)`,
	}, "|") + `)|-sandbox)$`)
	for _, word := range line[1:] {
		if harmless.MatchString(word) {
			public = append(public, word)
		}
	}
	return public
}
