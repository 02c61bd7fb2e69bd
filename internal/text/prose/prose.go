// Package prose words counts and lists, the same way in every message.
package prose

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Count returns "1 leak" or "3 leaks". The amount may be text, such as "2 to 5".
func Count[T int | string](amount T, noun string) string {
	if text := fmt.Sprint(amount); text != "1" {
		return text + " " + noun + "s"
	}
	return "1 " + noun
}

// Distinct drops repeats, and keeps the order.
func Distinct(words []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(words), func(w string) bool {
		repeat := seen[w]
		seen[w] = true
		return repeat
	})
}

// List joins the distinct words with commas.
func List(words []string) string { return strings.Join(Distinct(words), ", ") }

// Some lists up to most words. Of a longer list it gives the first ones, and
// counts the rest, which are then at least two.
func Some(words []string, most int) string {
	if len(words) > most {
		return AndMore(strings.Join(words[:most-1], ", "), len(words)-most+1)
	}
	return strings.Join(words, ", ")
}

// AndMore returns "CVE-1 and 2 more", or only what is named if there is no more.
func AndMore(named string, more int) string {
	if more == 0 {
		return named
	}
	return fmt.Sprintf("%s and %d more", named, more)
}

// Or returns "a, b or c".
func Or(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}

// Sentence starts a clause with a capital, and ends it with a full stop.
func Sentence(clause string) string {
	r := []rune(strings.TrimSuffix(clause, ".") + ".")
	r[0] = unicode.ToUpper(r[0])
	return string(r)
}
