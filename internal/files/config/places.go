package config

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/yamlfile"
)

// maxPlaces bounds each list, since the probe is asked about all that they find.
const maxPlaces = 256

// PlaceKind is a key under places.
type PlaceKind struct {
	Key, What string
	add       func(to *catalog.Places, paths []string)
}

// PlaceKinds are all those keys.
var PlaceKinds = []PlaceKind{
	{"credentials", "Secrets of the host, which no sandbox may read.", func(to *catalog.Places, paths []string) { to.Credentials = ownFiles(paths) }},
	{"project-secrets", "The project's own secrets.", func(to *catalog.Places, paths []string) { to.ProjectSecrets = ownFiles(paths) }},
	{"startup-files", "What the host runs or trusts, which no sandbox may write or make.", func(to *catalog.Places, paths []string) { to.StartupFiles = ownFiles(paths) }},
	{"project-hooks", "What the project runs unasked.", func(to *catalog.Places, paths []string) { to.ProjectHooks = ownFiles(paths) }},
	{"command-sockets", "Sockets whose servers run commands.", func(to *catalog.Places, paths []string) {
		to.Sockets = slices.Insert(to.Sockets, 0, catalog.SocketKind{What: catalog.OwnPlace, Paths: paths, RunsCommands: true})
	}},
	{"key-sockets", "Sockets whose servers hold keys.", func(to *catalog.Places, paths []string) {
		to.Sockets = append(to.Sockets, catalog.SocketKind{What: catalog.OwnPlace, Paths: paths, KeyAgent: true})
	}},
}

func ownFiles(paths []string) []catalog.Place {
	return []catalog.Place{{What: catalog.OwnPlace, Paths: paths}}
}

func places(v yamlfile.Value) (own catalog.Places, err error) {
	fields := map[string]func(yamlfile.Value) error{}
	for _, kind := range PlaceKinds {
		fields[kind.Key] = func(v yamlfile.Value) error {
			items := []yamlfile.Value{v}
			if v.Kind() == yaml.SequenceNode {
				items = v.Items()
			}
			if len(items) > maxPlaces {
				return v.Errorf("it takes at most %d paths; a folder or a pattern stands for many", maxPlaces)
			}
			var paths []string
			for _, item := range items {
				pattern, err := placePattern(item, strings.HasSuffix(kind.Key, "-sockets"))
				if err != nil {
					return err
				}
				paths = append(paths, pattern)
			}
			kind.add(&own, paths)
			return nil
		}
	}
	err = v.Fields(fields)
	return own, err
}

// placePattern returns a path as catalog.Place spells it. One that could never
// match is an error, since it would read as safe.
func placePattern(v yamlfile.Value, socket bool) (string, error) {
	text, err := v.String()
	if err != nil {
		return "", err
	}
	text = regexp.MustCompile(`^\$\{(\w+)\}`).ReplaceAllString(text, "$$$1")
	start, rest, _ := strings.Cut(text, "/")
	_, malformed := path.Match(text, "")
	switch {
	case text == "" || malformed != nil || strings.Contains(text, "**") || strings.ContainsAny(rest, "{}$"):
		return "", v.Errorf("%q is no path or pattern; *, ? and [...] match within one name, and a variable can only come first", text)
	case start == "$HOME":
		return "~/" + rest, nil
	case start == "$PWD":
		return "./" + rest, nil
	case start == "" || start == "~" || start == "." || regexp.MustCompile(`^\$\w+$`).MatchString(start) || socket && text[0] == '@':
		return text, nil
	case strings.ContainsAny(start, "${}") || start[0] == '~':
		return "", v.Errorf("%q must start with /, ~/, ./ or $NAME/", text)
	}
	return "./" + text, nil
}
