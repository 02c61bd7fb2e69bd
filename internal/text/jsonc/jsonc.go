// Package jsonc reads JSON with comments and trailing commas.
package jsonc

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/sandgauge/sandgauge/internal/text/plaintext"
)

// maxBrackets bounds the nesting, which the parser follows until the stack is full.
const maxBrackets = 20_000

// Parse returns a file's value, without its comments.
func Parse(data []byte) (hujson.Value, error) {
	// A comment may end the file without a line break.
	text := slices.Concat(plaintext.Clean(data), []byte("\n"))
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets {
		return hujson.Value{}, fmt.Errorf("it has more than the limit of %d lists and objects", maxBrackets)
	}
	value, err := hujson.Parse(text)
	if err != nil {
		return value, fmt.Errorf("not valid JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	value.Standardize()
	return value, nil
}
