package yamlfile

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// MaxAliased is how many bytes the aliases of a document may stand for in all.
const MaxAliased = 4 << 20

// CheckAliases refuses a document that its aliases would make endless, or longer
// by more than MaxAliased. It takes time in proportion to the text as written, so
// call it before anything follows an alias.
func CheckAliases(doc *yaml.Node) error {
	aliased := 0
	// An anchor comes before its aliases, so one without a size is still open.
	sizes := map[*yaml.Node]int{}
	var measure func(*yaml.Node) (int, error)
	measure = func(node *yaml.Node) (int, error) {
		if node.Kind == yaml.AliasNode {
			size, closed := sizes[node.Alias]
			if !closed {
				return 0, fmt.Errorf("line %d: the alias *%s is not of a value that ends before it in this document", node.Line, node.Value)
			}
			if aliased += size; aliased > MaxAliased {
				return 0, fmt.Errorf("line %d: its aliases repeat more than the limit of %d MiB", node.Line, MaxAliased>>20)
			}
			return size, nil
		}
		size := len(node.Value) + len(", ")
		for _, child := range node.Content {
			n, err := measure(child)
			if err != nil {
				return 0, err
			}
			size += n
		}
		if node.Anchor != "" {
			sizes[node] = size
		}
		return size, nil
	}
	_, err := measure(doc)
	return err
}
