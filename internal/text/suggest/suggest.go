// Package suggest finds the valid name that a mistyped one most likely meant.
package suggest

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the valid name closest to word, or "" if there are none.
// A name that starts with the word wins over one that is merely similar.
func Nearest[Name ~string](word string, valid []Name) Name {
	const longest = 100 // the distance takes time in proportion
	word = strings.ToLower(word[:min(len(word), longest)])
	nearest, least := Name(""), 0
	for _, name := range valid {
		lower := strings.ToLower(string(name))
		cost := 2 * levenshtein.ComputeDistance(word, lower)
		switch {
		case len(word) > 1 && strings.HasPrefix(lower, word):
			cost = min(cost, 1)
		case letters(word) == letters(lower):
			cost = min(cost, 1) // swapped letters, which the distance counts twice
		}
		if nearest == "" || cost < least {
			nearest, least = name, cost
		}
	}
	return nearest
}

func letters(s string) string {
	r := []rune(s)
	slices.Sort(r)
	return string(r)
}
