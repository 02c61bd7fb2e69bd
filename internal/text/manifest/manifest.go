// Package manifest reads files of Kubernetes objects as kubectl does.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sandgauge/sandgauge/internal/text/plaintext"
	"github.com/sandgauge/sandgauge/internal/text/yamlfile"
)

// Object holds only what JSON can.
type Object = map[string]any

// Documents parses a YAML stream whose aliases are safe to follow.
func Documents(data []byte) ([]*yaml.Node, error) {
	stream := &yaml.Node{Kind: yaml.SequenceNode}
	for dec := yaml.NewDecoder(bytes.NewReader(plaintext.Clean(data))); ; {
		doc := new(yaml.Node)
		if err := dec.Decode(doc); errors.Is(err, io.EOF) {
			return stream.Content, yamlfile.CheckAliases(stream)
		} else if err != nil {
			return nil, invalid(err)
		}
		stream.Content = append(stream.Content, doc)
	}
}

func invalid(err error) error {
	return fmt.Errorf("not valid YAML: %s", strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " "))
}

// Objects returns the objects of a YAML or JSON file, a List's items among them.
func Objects(data []byte) ([]Object, error) {
	docs, err := Documents(data)
	if err != nil {
		return nil, err
	}
	var all []Object
	for _, doc := range docs {
		asYAML11(doc, false)
		var value any
		if err := doc.Decode(&value); err != nil {
			return nil, invalid(err)
		} else if value == nil {
			continue
		}
		object, ok := value.(Object)
		if _, err := json.Marshal(object); !ok || err != nil {
			return nil, errors.New("it holds a document that is no Kubernetes object")
		}
		items, isList := object["items"].([]any)
		if !isList {
			items = []any{object}
		}
		for _, item := range items {
			if object, ok := item.(Object); ok {
				all = append(all, object)
			}
		}
	}
	return all, nil
}

// asYAML11 gives scalars kubectl's meaning: yes and off are booleans, a date is
// text, and so is every key.
func asYAML11(n *yaml.Node, isKey bool) {
	for i, child := range n.Content {
		asYAML11(child, n.Kind == yaml.MappingNode && i%2 == 0)
	}
	if n.Kind != yaml.ScalarNode || n.Style != 0 {
		return
	}
	switch {
	case slices.Contains([]string{"y", "Y", "yes", "Yes", "YES", "on", "On", "ON"}, n.Value):
		n.Tag, n.Value = "!!bool", "true"
	case slices.Contains([]string{"n", "N", "no", "No", "NO", "off", "Off", "OFF"}, n.Value):
		n.Tag, n.Value = "!!bool", "false"
	}
	if n.Tag == "!!timestamp" || isKey && n.Tag != "!!merge" {
		n.Tag = "!!str"
	}
}
