// Package yamlfile walks a YAML file that a user wrote, so that every error
// names the file, the line and the key, and no key is passed over in silence.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sandgauge/sandgauge/internal/text/plaintext"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
)

const (
	// maxMerges bounds the work that nested merge keys can ask for.
	maxMerges = 100
	// longestKey is how much of a key an error repeats.
	longestKey = 100
)

// Value is a node and its place.
type Value struct {
	node *yaml.Node
	file string
	line int
	// key is the dotted path from the top.
	key string
}

// Parse returns the top of a file's one document. That of an empty file is an
// empty mapping.
func Parse(file string, data []byte) (Value, error) {
	top := Value{node: &yaml.Node{Kind: yaml.MappingNode}, file: file, line: 1}
	text := plaintext.Clean(data)
	dec := yaml.NewDecoder(bytes.NewReader(text))
	for found := false; ; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			return top, nil
		} else if err != nil {
			return top, syntaxError(file, text, err)
		}
		if len(doc.Content) == 0 || doc.Content[0].Tag == "!!null" {
			continue
		}
		v := top.child("", doc.Content[0].Line, doc.Content[0])
		if found {
			return top, v.Errorf("a second document starts here; the file takes one")
		}
		if err := CheckAliases(&doc); err != nil {
			return top, fmt.Errorf("%s: %w", file, err)
		}
		top, found = v, true
	}
}

func syntaxError(file string, text []byte, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if m := regexp.MustCompile(`(?s)^line (\d+): (.*)`).FindStringSubmatch(message); m != nil {
		file, message = file+":"+m[1], m[2]
	} else if regexp.MustCompile(`^(found|did not find|mapping|block) `).MatchString(message) {
		file += ":1" // the scanner leaves out the number of the first line
	}
	if regexp.MustCompile(`(?m)^ *\t`).Match(text) {
		message += " (YAML is indented with spaces, not tabs)"
	} else if bytes.Contains(text, []byte(":\u00a0")) {
		message += " (a no-break space follows a colon; type a plain one)"
	}
	return fmt.Errorf("%s: not valid YAML: %s", file, message)
}

func (v Value) child(key string, line int, node *yaml.Node) Value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	child := Value{node: node, file: v.file, line: line, key: v.key}
	if key != "" {
		child.key = strings.TrimPrefix(fmt.Sprintf("%s.%.*s", v.key, longestKey, key), ".")
	}
	return child
}

// Errorf returns an error that names the value's place.
func (v Value) Errorf(format string, args ...any) error {
	place := fmt.Sprintf("%s:%d", v.file, v.line)
	if v.key != "" {
		place += ": " + v.key
	}
	return fmt.Errorf("%s: %s", place, fmt.Sprintf(format, args...))
}

// Kind returns the kind of node.
func (v Value) Kind() yaml.Kind { return v.node.Kind }

// IsEmptyMap reports whether the value is written {}.
func (v Value) IsEmptyMap() bool { return v.Kind() == yaml.MappingNode && len(v.node.Content) == 0 }

// Line returns the line of the value's key, or of the value if it has none.
func (v Value) Line() int { return v.line }

// KeepsLines reports whether a scalar is written with |, so that its lines are
// not folded into one.
func (v Value) KeepsLines() bool { return v.node.Style&yaml.LiteralStyle != 0 }

// String returns a scalar as it was written, so that 1.10 and no stay text.
func (v Value) String() (string, error) {
	switch {
	case v.Kind() != yaml.ScalarNode:
		return "", v.Errorf("expected a single value; put it in quotes if it holds \": \" or starts with [ or {")
	case v.node.Tag == "!!null" && v.node.Value == "":
		return "", v.Errorf("the value is missing")
	}
	return v.node.Value, nil
}

// Items returns the elements of a sequence.
func (v Value) Items() []Value {
	var items []Value
	for _, node := range v.node.Content {
		items = append(items, v.child("", node.Line, node))
	}
	return items
}

type pair struct {
	key   string
	value Value
}

// pairs returns a mapping's own entries, then those that it merges in with <<.
func (v Value) pairs(budget *int) ([]pair, error) {
	if v.node.Tag == "!!null" {
		return nil, nil
	}
	if v.Kind() != yaml.MappingNode {
		return nil, v.Errorf("expected keys and values")
	}
	var own, merged []pair
	lines := map[string]int{}
	for entry := range slices.Chunk(v.node.Content, 2) {
		key := entry[0]
		if key.Tag != "!!merge" {
			value := v.child(key.Value, key.Line, entry[1])
			if first, repeated := lines[key.Value]; repeated {
				return nil, value.Errorf("this key is already set on line %d", first)
			}
			lines[key.Value], own = key.Line, append(own, pair{key.Value, value})
			continue
		}
		sources := []Value{v.child("", key.Line, entry[1])}
		if sources[0].Kind() == yaml.SequenceNode {
			sources = sources[0].Items()
		}
		for _, source := range sources {
			if *budget--; *budget < 0 {
				return nil, source.Errorf("too many nested merges")
			}
			more, err := source.pairs(budget)
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
		}
	}
	for _, p := range merged {
		if _, overridden := lines[p.key]; !overridden {
			lines[p.key], own = p.value.line, append(own, p)
		}
	}
	return own, nil
}

// Each visits a mapping's entries in order.
func (v Value) Each(visit func(key string, v Value) error) error {
	budget := maxMerges
	pairs, err := v.pairs(&budget)
	for i := 0; err == nil && i < len(pairs); i++ {
		err = visit(pairs[i].key, pairs[i].value)
	}
	return err
}

// Fields visits a mapping whose keys are fixed. Any other key is an error.
func (v Value) Fields(fields map[string]func(Value) error) error {
	return v.Each(func(key string, v Value) error {
		if parse, ok := fields[key]; ok {
			return parse(v)
		}
		return v.Errorf("unknown key%s", suggest.Hint(key, slices.Sorted(maps.Keys(fields))))
	})
}
