package container

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
)

// Line is a docker run or podman run line, made fit to run the probe.
type Line struct {
	Driver
	// Dropped names the flags that were left out.
	Dropped []string
	// Notes and Gaps are for the report, of a line that was made from other settings.
	Notes []string
	Gaps  []evidence.Gap
}

// ErrOtherLine reports a line that does not start with docker or podman.
var ErrOtherLine = errors.New("only docker run, podman run and compose run are understood, at most behind sudo, doas or env")

// Parse reads a pasted line. Every flag comes out as one word, so even one that
// we have misread cannot turn the user's command into the image, or the image
// into a value.
func Parse(words []string) (Line, error) {
	var l Line
	rest, err := l.readCommand(words)
	if err != nil {
		return l, err
	}
	if len(rest) > 0 && rest[0] == "container" {
		rest = rest[1:]
	}
	if len(rest) == 0 || rest[0] != "run" {
		return l, fmt.Errorf("only %s run is understood", l.Tool)
	}
	if rest, err = l.AddFlags(rest[1:]); err != nil {
		return l, err
	}
	if len(rest) == 0 || rest[0] == "" || strings.HasPrefix(rest[0], "-") {
		return l, errors.New("it names no image")
	}
	if slices.Contains(l.Flags, "--rootfs") && !strings.HasSuffix(rest[0], ":O") {
		return l, errors.New("the probe's mount point would stay in the --rootfs folder; add :O to its path")
	}
	l.Image = rest[0]
	return l, nil
}

// readCommand reads up to the subcommand.
func (l *Line) readCommand(words []string) (rest []string, err error) {
	if rest, err = l.readClient(words); err != nil {
		return nil, err
	}
	globals, rest, err := scan(rest, globalFlags[l.Tool])
	l.Client = append(l.Client, globals...)
	return rest, err
}

// readClient reads up to and including the docker or podman.
func (l *Line) readClient(words []string) (rest []string, err error) {
	assignment := regexp.MustCompile(`^[A-Za-z_]\w*=`)
	for rest = words; len(rest) > 0; {
		word, name := rest[0], filepath.Base(rest[0])
		if assignment.MatchString(word) && len(l.Client) == 0 {
			l.Client = []string{"env"}
		}
		l.Client, rest = append(l.Client, word), rest[1:]
		switch flags, wraps := wrapperFlags[name]; {
		case assignment.MatchString(word):
		case name == "docker":
			l.Tool = Docker
			return rest, nil
		case name == "podman" || name == "podman-remote":
			l.Tool = Podman
			return rest, nil
		case wraps:
			_, after, err := scan(rest, flags)
			if err != nil {
				return nil, err
			}
			l.Client, rest = append(l.Client, rest[:len(rest)-len(after)]...), after
		default:
			return nil, ErrOtherLine
		}
	}
	return nil, ErrOtherLine
}

// AddFlags reads the run flags that words start with, and returns the rest.
func (l *Line) AddFlags(words []string) (rest []string, err error) {
	grammars := []grammar{runFlags[l.Tool]}
	if l.Tool == Podman { // it takes its global flags anywhere
		grammars = append(grammars, globalFlags[Podman])
	}
	flags, rest, err := scan(words, grammars...)
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag[2:], "=")
		switch _, _, global := globalFlags[Podman].lookUp(name, false); {
		case global && l.Tool == Podman:
			l.Client = append(l.Client, flag)
		case listed(implied, name):
		case listed("volume mount", name) && strings.Contains(value, "{}"): // the probe is mounted anyway
		case listed(colliding, name), strings.HasPrefix(name, "health-"):
			l.drop("--" + name)
		case name == "pod" && strings.HasPrefix(value, "new:"):
			return nil, errors.New("--pod new: would make a pod that outlives the audit; name a pod that exists")
		case name == "network" || name == "net":
			l.Flags = append(l.Flags, "--"+name+"="+l.withoutAddresses(value))
		default:
			l.Flags = append(l.Flags, flag)
		}
	}
	return rest, err
}

func (l *Line) drop(what string) {
	if !slices.Contains(l.Dropped, what) {
		l.Dropped = append(l.Dropped, what)
	}
}

// withoutAddresses takes aliases and fixed addresses out of Docker's
// "name=N,alias=A" and Podman's "N:alias=A,ip=I".
func (l *Line) withoutAddresses(network string) string {
	head, options := "", network
	if name, rest, ok := strings.Cut(network, ":"); ok && !strings.Contains(name, "=") {
		head, options = name+":", rest
	}
	kept := slices.DeleteFunc(strings.Split(options, ","), func(option string) bool {
		key, _, valued := strings.Cut(option, "=")
		collides := valued && listed("alias ip ip6 mac mac-address link-local-ip", key)
		if collides {
			l.drop("the " + key + " of --network")
		}
		return collides
	})
	return strings.TrimSuffix(head+strings.Join(kept, ","), ":")
}

// scan reads the flags that words start with, by the rules of the pflag package
// that both tools use. It returns each as --name or --name=value.
func scan(words []string, grammars ...grammar) (flags, rest []string, err error) {
	lookUp := func(word string, short bool) (name string, valued, known bool) {
		for _, g := range grammars {
			if name, valued, known = g.lookUp(word, short); known {
				break
			}
		}
		return name, valued, known
	}
	takeValue := func(name string) error {
		if len(rest) == 0 {
			return fmt.Errorf("--%s has no value", name)
		}
		flags, rest = append(flags, "--"+name+"="+rest[0]), rest[1:]
		return nil
	}
	for rest = words; err == nil && len(rest) > 0 && len(rest[0]) > 1 && rest[0][0] == '-'; {
		word := rest[0]
		if rest = rest[1:]; word == "--" {
			break
		}
		if long, ok := strings.CutPrefix(word, "--"); ok {
			switch name, valued, known := lookUp(long, false); {
			case strings.Index(long, "=") > 0, known && !valued:
				flags = append(flags, word)
			case known:
				err = takeValue(name)
			default:
				err = fmt.Errorf("the flag %s is not known here; write it as %[1]s=VALUE, or %[1]s=true", word)
			}
			continue
		}
		for letters := word[1:]; letters != "" && err == nil; {
			name, valued, known := lookUp(letters[:1], true)
			letter, after := letters[:1], letters[1:]
			switch letters = ""; {
			case !known:
				err = fmt.Errorf("the flag %q is not known here; write its long name", "-"+letter)
			case len(after) > 1 && after[0] == '=':
				flags = append(flags, "--"+name+after)
			case !valued:
				flags, letters = append(flags, "--"+name), after
			case after != "":
				flags = append(flags, "--"+name+"="+after)
			default:
				err = takeValue(name)
			}
		}
	}
	return flags, rest, err
}
