package target

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/audit"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/driver/engines"
	"github.com/sandgauge/sandgauge/internal/host"
)

// containerTools start an image, whose own entrypoint would run with the
// probe's path as a mere argument.
var containerTools = []string{"docker", "docker-compose", "podman", "podman-compose", "podman-remote", "nerdctl", "ctr", "crictl", "kubectl", "oc", "finch", "apptainer", "singularity"}

func (req Request) buildLine(t *audit.Target, line []string) error {
	if tool := containerTool(line); tool != "" && !command.HasPlaceholder(line) {
		return fmt.Errorf("this %s line would start the image's own program, so it was not run; "+
			"say with {} where the probe goes, as in: docker run -i --rm -v {}:/probe:ro --entrypoint /probe IMAGE", tool)
	}
	t.Kind = "command"
	t.Public, t.Private = divide(line)
	t.Driver = command.Driver{Argv: line, Descriptors: req.Descriptors.For(line)}
	if strings.Contains(line[0], command.Placeholder) {
		return nil
	}
	path := host.FindProgram(line[0])
	if path == "" {
		t.Unavailable = fmt.Errorf("the launcher %s was not found, or cannot be run", filepath.Base(line[0]))
		return nil
	}
	t.Driver = command.Driver{Argv: slices.Concat([]string{path}, line[1:]), Descriptors: req.Descriptors.For(line)}
	t.Engine = engines.OfProgram(path)
	return nil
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
	if name := filepath.Base(line[0]); len(line) > 1 && (name == "sudo" || name == "doas") && !strings.HasPrefix(line[1], "-") {
		return line[1]
	}
	return line[0]
}

// divide parts a launch line into the launcher's name with the flags known to
// hold no secret, and all the rest.
func divide(line []string) (public, private []string) {
	harmless := regexp.MustCompile(`^(--(` + strings.Join([]string{
		// bubblewrap and unshare
		`(un)?share-(all|user|ipc|pid|net|uts|cgroup)(-try)?`, `(ro-|dev-)?bind(-try)?`, `(dis|assert-userns-dis)able(d|-userns)`,
		`die-with-parent|new-session|as-pid-1|clearenv|hostname|proc|dev|tmpfs|remount-ro|seccomp|add-seccomp-fd|cap-add|cap-drop`,
		`user|map-root-user|pid|fork|mount|mount-proc|net|uts|ipc`,
		// OCI runtimes
		`rootless(=(true|false|auto))?|ignore-cgroups|systemd-cgroup|directfs(=(true|false))?`,
		`network=(none|host|sandbox)|platform=(ptrace|systrap|kvm)`,
	}, "|") + `)|-sandbox)$`)
	public = []string{filepath.Base(line[0])}
	for _, word := range line[1:] {
		if harmless.MatchString(word) {
			public = append(public, word)
			continue
		}
		// A message may quote a part of a word: a flag's value, or one word of
		// a script.
		private = append(private, word)
		for _, part := range strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune(" =,:;'\"", r) }) {
			if part != word {
				private = append(private, part)
			}
		}
	}
	return public, private
}
