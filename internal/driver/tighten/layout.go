package tighten

import (
	"encoding/json"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A snippet is printed as it is, so it is laid out to fit a terminal.
const snippetWidth = 78

// Fill joins words into lines. Each line but the first starts with indent, and
// each but the last ends with suffix.
func Fill(words []string, indent, suffix string) string {
	var text strings.Builder
	used := 0
	for i, word := range words {
		switch {
		case i == 0:
		case used+1+len(word)+len(suffix) > snippetWidth:
			text.WriteString(suffix + "\n" + indent)
			used = len(indent)
		default:
			text.WriteString(" ")
			used++
		}
		text.WriteString(word)
		used += len(word)
	}
	return text.String()
}

// CompactJSON indents v, but keeps each innermost list or object together.
func CompactJSON(v any) string {
	text, _ := json.MarshalIndent(v, "", "  ") // only maps and spec types come here
	innermost := regexp.MustCompile(`(?m)^( *)("\w+": )?[\[{]\n[^\[\]{}]*[\]}]`)
	return innermost.ReplaceAllStringFunc(string(text), func(block string) string {
		indent := block[:len(block)-len(strings.TrimLeft(block, " "))]
		words := strings.Fields(block)
		words[0] = indent + words[0]
		return Fill(words, indent+"  ", "")
	})
}

// YAML writes v with the usual indent of two.
func YAML(v any) string {
	var text strings.Builder
	enc := yaml.NewEncoder(&text)
	enc.SetIndent(2)
	_ = enc.Encode(v) // only maps, lists and scalars come here
	return text.String()
}

// HereDocument returns a shell command with content as its input.
func HereDocument(command, content string) string {
	return command + " <<'END'\n" + strings.TrimSuffix(content, "\n") + "\nEND\n"
}
