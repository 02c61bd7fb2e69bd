// Package suggest finds the valid name that a mistyped one most likely meant.
package suggest

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// fewEnough is how many valid names a message can list.
const fewEnough = 8

// Hint ends a message about an unknown word: with the name that it most likely
// meant, or else with the valid ones if they are few, or else with nothing.
func Hint[Name ~string](word string, valid []Name) string {
	if name := Nearest(word, valid); name != "" {
		return fmt.Sprintf("; did you mean %q?", name)
	}
	if len(valid) == 0 || len(valid) > fewEnough {
		return ""
	}
	var names []string
	for _, name := range valid {
		names = append(names, string(name))
	}
	return "; choose from " + strings.Join(names, ", ")
}

// Nearest returns the valid name closest to word, or "" if none is close. A name
// that starts or ends with the word wins over one that is merely similar.
func Nearest[Name ~string](word string, valid []Name) Name {
	word = strings.ToLower(word)
	nearest, least := Name(""), 0
	for _, name := range valid {
		if cost, near := distance(word, strings.ToLower(string(name))); near && (nearest == "" || cost < least) {
			nearest, least = name, cost
		}
	}
	return nearest
}

// distance counts in half edits. A name is close if a third of it at most must
// change, not counting a family or a prefix that both have.
func distance(word, name string) (cost int, near bool) {
	if len(word) > 2*len(name)+1 { // the distance would take time in proportion
		return 0, false
	}
	edits := levenshtein.ComputeDistance(word, name)
	if edits > 0 && (len(word) > 1 && strings.HasPrefix(name, word) || strings.HasSuffix(name, "/"+word) ||
		edits == 2 && letters(word) == letters(name)) { // swapped letters, which count twice
		return 1, true
	}
	own := name
	for i, r := range name {
		if (r == '/' || r == '_') && strings.HasPrefix(word, name[:i+1]) {
			own = name[i+1:]
		}
	}
	return 2 * edits, edits <= utf8.RuneCountInString(own)/3
}

func letters(s string) string {
	r := []rune(s)
	slices.Sort(r)
	return string(r)
}
