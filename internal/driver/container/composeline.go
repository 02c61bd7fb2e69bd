package container

import (
	"errors"
	"slices"
	"strings"
)

// ComposeLine is a pasted compose run line. Each flag is one word.
type ComposeLine struct {
	// Driver holds the client that Compose would talk through.
	Driver
	ProjectFlags, RunFlags []string
	Service                string
}

var (
	composeFlags = grammar{
		"all-resources compatibility dry-run no-ansi verbose",
		"ansi env-file file/f parallel profile progress project-directory project-name/p",
	}
	composeRunFlags = grammar{
		"build detach/d dry-run interactive/i no-deps no-TTY/T no-tty quiet/q quiet-build quiet-pull remove-orphans rm service-ports/P tty/t use-aliases",
		"cap-add cap-drop entrypoint env/e env-from-file label/l name publish/p pull user/u volume/v workdir/w",
	}
)

// ParseCompose reads a line of docker compose, docker-compose or their Podman
// twins. For any other line the error is ErrOtherLine.
func ParseCompose(words []string) (ComposeLine, error) {
	if i := slices.IndexFunc(words, func(word string) bool {
		return strings.HasSuffix("/"+word, "/docker-compose") || strings.HasSuffix("/"+word, "/podman-compose")
	}); i >= 0 {
		tool := strings.TrimSuffix(words[i][strings.LastIndex(words[i], "/")+1:], "-compose")
		words = slices.Concat(words[:i], []string{tool, "compose"}, words[i+1:])
	}
	var l Line
	rest, err := l.readCommand(words)
	if err != nil || len(rest) == 0 || rest[0] != "compose" {
		return ComposeLine{}, ErrOtherLine
	}
	c := ComposeLine{Driver: l.Driver}
	if c.ProjectFlags, rest, err = scan(rest[1:], composeFlags); err != nil {
		return c, err
	}
	if len(rest) == 0 || rest[0] != "run" {
		return c, errors.New("only compose run is understood; or name the file, as in: sandgauge audit compose.yaml:SERVICE")
	}
	if c.RunFlags, rest, err = scan(rest[1:], composeRunFlags); err != nil {
		return c, err
	}
	if len(rest) == 0 {
		return c, errors.New("it names no service")
	}
	c.Service = rest[0]
	return c, nil
}
