// Package profile turns the files in which people describe seccomp filters into
// the filters that their runtime would load.
package profile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sandgauge/sandgauge/internal/seccomp"
	"github.com/sandgauge/sandgauge/internal/text/plaintext"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
)

// MaxSize is the limit on a file, in bytes.
const MaxSize = 4 << 20

// Format is a kind of file.
type Format string

// The formats.
const (
	RawBPF      Format = "bpf"
	OCI         Format = "oci"
	Docker      Format = "docker"
	Podman      Format = "podman"
	Firecracker Format = "firecracker"
)

// Options describes the machine and the container that a file is meant for.
type Options struct {
	Arch seccomp.Arch
	// Caps names capabilities held beyond the engine's defaults. "all" is every
	// one, and "none" drops the defaults.
	Caps []string
}

// Profile is the content of a file.
type Profile struct {
	Format  Format
	Filters []seccomp.Named
	// Caps lists the capabilities held that select one of the rules.
	Caps []string
	// Unknown lists the names in the rules that are no syscall on any architecture
	// of the family.
	Unknown []string
	// Overlapping lists the syscalls for which one rule lets through what another
	// refuses. Filters lets it through.
	Overlapping []string
}

// Parse reads a file in any of the formats. Of a raw filter, only the length is
// validated here.
func Parse(data []byte, opts Options) (*Profile, error) {
	if _, err := capabilities(nil, opts.Caps); err != nil {
		return nil, err
	}
	p, err := parse(data, opts)
	if err == nil && len(opts.Caps) > 0 && p.Format != Docker && p.Format != Podman {
		return nil, errors.New("capabilities select rules only in a Docker or Podman profile, and this is neither")
	}
	return p, err
}

func parse(data []byte, opts Options) (*Profile, error) {
	text := plaintext.Clean(data)
	// Every valid instruction holds a zero byte, and none starts with a brace.
	switch trimmed := bytes.TrimSpace(text); {
	case len(trimmed) == 0:
		return nil, errors.New("the file is empty")
	case trimmed[0] == '{':
	case bytes.Contains(text, []byte(objectKind)):
		return parseObject(text, opts)
	case bytes.IndexByte(text, 0) < 0 && utf8.Valid(text) && len(data) >= 8:
		return nil, errors.New("this is text, but not a JSON object; expected a JSON profile, a SeccompProfile or binary BPF")
	default:
		if err := seccomp.CheckLength(data); err != nil {
			return nil, err
		}
		return &Profile{Format: RawBPF, Filters: []seccomp.Named{{Name: "filter", Stack: seccomp.Stack{data}}}}, nil
	}
	// Go matches keys as the runtimes do: without regard to case.
	var keys struct{ OCIVersion, Linux, DefaultAction, Syscalls, Kind json.RawMessage }
	if err := unmarshal(text, &keys); err != nil {
		return nil, err
	}
	switch {
	case keys.DefaultAction != nil || keys.Syscalls != nil:
		return parseContainer(text, opts)
	case keys.OCIVersion != nil || keys.Linux != nil:
		return parseOCI(text, opts.Arch)
	case keys.Kind != nil:
		return parseObject(text, opts)
	case isFirecracker(text):
		return parseFirecracker(text, opts.Arch)
	}
	return nil, errors.New(`not a seccomp profile: it has no "defaultAction" (Docker, Podman), "ociVersion" (config.json) or thread with a "filter" (Firecracker)`)
}

// unmarshal is json.Unmarshal with errors that give a line and a column.
func unmarshal(text []byte, into any) error {
	err := json.Unmarshal(text, into)
	var offset int64
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = e.Offset
	} else if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		key := e.Field[strings.LastIndexByte(e.Field, '.')+1:]
		key = strings.ToLower(key[:min(1, len(key))]) + key[min(1, len(key)):]
		offset, err = e.Offset, fmt.Errorf("%q cannot take this %s", key, e.Value)
	} else {
		return err
	}
	before := text[:max(0, min(int(offset), len(text))-1)]
	line, column := 1+bytes.Count(before, []byte("\n")), len(before)-bytes.LastIndexByte(before, '\n')
	return fmt.Errorf("line %d, column %d: %w", line, column, err)
}

// lookup finds the meaning of a keyword. Its error gives the place and a guess.
func lookup[T any](place, kind, word string, meanings map[string]T) (T, error) {
	meaning, ok := meanings[word]
	switch {
	case ok:
		return meaning, nil
	case word == "":
		return meaning, fmt.Errorf("%s: the %s is missing", place, kind)
	}
	const longest = 40
	word = word[:min(len(word), longest)]
	return meaning, fmt.Errorf("%s: unknown %s %q%s", place, kind, word, suggest.Hint(word, slices.Sorted(maps.Keys(meanings))))
}
