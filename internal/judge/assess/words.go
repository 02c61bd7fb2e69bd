package assess

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

var sprintf = fmt.Sprintf

// some lists the first few words, and counts the rest.
func some(words []string) string { return prose.Some(prose.Distinct(words), 4) }

// sentence starts a clause with a capital, and ends it with a full stop.
func sentence(clause string) string {
	r := []rune(strings.TrimSuffix(clause, ".") + ".")
	r[0] = unicode.ToUpper(r[0])
	return string(r)
}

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
