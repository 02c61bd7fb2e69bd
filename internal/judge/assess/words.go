package assess

import (
	"fmt"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

var (
	sprintf  = fmt.Sprintf
	sentence = prose.Sentence
)

// some lists the first few words, and counts the rest.
func some(words []string) string { return prose.Some(prose.Distinct(words), 4) }

// ending says in a word or two how a failed call ended.
func ending(i wire.Item) string {
	switch {
	case i.Signal != "":
		return "killed by " + i.Signal
	case i.Void:
		return "success with no effect"
	case i.Errno != "":
		return i.Errno
	}
	return i.Untried
}

// short bounds a string that a sandbox chose.
func short(s string) string {
	const limit = 80
	if r := []rune(s); len(r) > limit {
		return string(r[:limit]) + "..."
	}
	return s
}
