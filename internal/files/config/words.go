package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgauge/sandgauge/internal/text/yamlfile"
)

// This file reads launch lines and flags. A word that a shell would have changed
// must not reach the launcher unchanged: another sandbox would be measured.

var (
	// continuation is what YAML's folding leaves of a backslash that ended a line.
	continuation = lazyPattern(`\s\\(\s+|$)`)
	// variable is $NAME, ${NAME} or ${NAME:-default}, a command, or an escaped $.
	variable = lazyPattern(`\\\$|\$[A-Za-z_]\w*|\$\{[A-Za-z_][^{}]*\}|\$\([^()]*\)`)
	shell    = lazyPattern(`^((a|ba|da|k|z)?sh|su)$`)
)

// IsAssignment reports whether a shell would take a command's first word for
// NAME=value.
func IsAssignment(word string) bool {
	name, _, found := strings.Cut(word, "=")
	return found && syntax.ValidName(name)
}

// Literal returns the item of a list that stands for word as it is.
func Literal(word string) string {
	word = strings.ReplaceAll(word, "$", `\$`)
	if strings.HasPrefix(word, "~") {
		return `\` + word
	}
	return word
}

// writtenWords reads a list of words, or splits a string, and expands nothing.
func writtenWords(v yamlfile.Value) ([]string, error) {
	if v.Kind() != yaml.SequenceNode {
		line, err := unfolded(v)
		if err != nil {
			return nil, err
		}
		words, err := shellquote.Split(line)
		if err != nil {
			return nil, v.Errorf("%v", err)
		}
		return words, nil
	}
	var words []string
	for _, item := range v.Items() {
		if item.IsEmptyMap() { // YAML's reading of a bare {}
			words = append(words, "{}")
			continue
		}
		word, err := item.String()
		if err != nil {
			return nil, err
		}
		words = append(words, word)
	}
	return words, nil
}

func unfolded(v yamlfile.Value) (string, error) {
	line, err := v.String()
	return continuation().ReplaceAllString(line, " "), err
}

// expandedWords is writtenWords with what a shell would expand expanded.
func expandedWords(v yamlfile.Value) ([]string, error) {
	words, err := writtenWords(v)
	if err != nil {
		return nil, err
	}
	dir, _ := os.Getwd()
	cfg := &expand.Config{Env: expand.ListEnviron(append(os.Environ(), "PWD="+dir)...), NoUnset: true, ReadDir2: os.ReadDir}
	if v.Kind() == yaml.SequenceNode {
		for i := 0; i < len(words) && err == nil; i++ {
			if !scriptFollows(words[:i]) {
				words[i], err = expandItem(cfg, words[i])
			}
		}
	} else {
		line, _ := unfolded(v) // it was read above
		words, err = expandLine(cfg, line, v.KeepsLines())
	}

	if unset, ok := errors.AsType[expand.UnsetParameterError](err); ok {
		return nil, v.Errorf(`$%s is not set; set it, or write ${%[1]s:-} if it may be empty, or \$ for a plain $`, unset.Node.Param.Value)
	}
	if _, ok := errors.AsType[expand.UnexpectedCommandError](err); ok {
		return nil, v.Errorf("no shell reads this line, so no command in it is run; use a variable, such as $PWD, or write sh -c '...'")
	}
	if err != nil {
		return nil, v.Errorf("%v", err)
	}
	return words, nil
}

// scriptFollows reports whether the next word is a script for a shell, which
// expands it by itself.
func scriptFollows(before []string) bool {
	if len(before) < 2 {
		return false
	}
	flag := before[len(before)-1]
	if !strings.HasPrefix(flag, "-") || strings.HasPrefix(flag, "--") || !strings.HasSuffix(flag, "c") {
		return false
	}
	const nearby = 6 // room for the shell's other options
	return slices.ContainsFunc(before[max(0, len(before)-nearby):], func(word string) bool { return shell().MatchString(filepath.Base(word)) })
}

func expandLine(cfg *expand.Config, line string, keepsLines bool) ([]string, error) {
	var words []string
	var end uint
	// skipTo passes over the blanks and comments between two words.
	skipTo := func(start uint) error {
		if !keepsLines && strings.Contains(line[end:start], "#") {
			return errors.New("its lines are folded into one, so a # would hide all that follows; put the comment above the key, or quote the #")
		}
		return nil
	}
	for word, err := range syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).WordsSeq(strings.NewReader(line)) {
		if err != nil {
			return nil, fmt.Errorf("no shell reads this line, so it takes only words (%w); write sh -c '...'", err)
		}
		if err := skipTo(word.Pos().Offset()); err != nil {
			return nil, err
		}
		end = word.End().Offset()
		written := line[word.Pos().Offset():end]
		var fields []string
		switch {
		case scriptFollows(words):
			fields, err = shellquote.Split(written)
		case strings.Contains(written, `\ -`) && !strings.ContainsAny(written, `'"`):
			err = errors.New("a backslash joins a flag to the word before it; put a space before the backslash, or leave it out")
		default:
			fields, err = expand.Fields(cfg, word)
		}
		if err != nil {
			return nil, err
		}
		words = append(words, fields...)
	}
	return words, skipTo(uint(len(line)))
}

// expandItem expands the variables and a leading ~ of one item of a list, which
// stays one word. Quotes and other backslashes are part of it.
func expandItem(cfg *expand.Config, item string) (word string, err error) {
	var home string
	switch {
	case strings.HasPrefix(item, `\~`):
		item = item[1:]
	case item == "~" || strings.HasPrefix(item, "~/") || strings.HasPrefix(item, "~:"):
		if home, err = os.UserHomeDir(); err != nil {
			return "", err
		}
		item = item[1:]
	}
	word = variable().ReplaceAllStringFunc(item, func(written string) (value string) {
		var parsed *syntax.Word
		if err == nil {
			parsed, err = syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Document(strings.NewReader(written))
		}
		if err == nil {
			value, err = expand.Document(cfg, parsed)
		}
		return value
	})
	return home + word, err
}
