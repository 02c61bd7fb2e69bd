package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
)

// pages returns the text of each page of the manual, by its path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	top, _ := filepath.Glob("../../*.md")
	docs, _ := filepath.Glob("../../docs/*.md")
	all := map[string]string{}
	for _, path := range append(top, docs...) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all[path] = string(text)
	}
	return all
}

// The README's commands are run for real, in internal/test/e2e and in the lab.
func TestDocumentedCommandsAndFlagsExist(t *testing.T) {
	texts := pages(t)
	var addExamples func(*cobra.Command)
	addExamples = func(cmd *cobra.Command) {
		texts["the help of "+cmd.CommandPath()] = "```\n" + cmd.Example + "\n```"
		for _, sub := range cmd.Commands() {
			addExamples(sub)
		}
	}
	addExamples(new(app).root())

	code := regexp.MustCompile("(?s)```.*?```|`[^`\n]+`")
	command := regexp.MustCompile("(?m)(?:^\\s*|[`(]|\\| |&& |sudo |\\./)sandgauge ([a-z].*?)(?:  |$|`| \\| | \\d?[<>]|\\)$)")
	found := 0
	for page, text := range texts {
		for _, snippet := range code.FindAllString(strings.ReplaceAll(text, "\\\n  ", ""), -1) {
			for _, m := range command.FindAllStringSubmatch(snippet, -1) {
				root := new(app).root()
				root.InitDefaultCompletionCmd()
				words, err := shellquote.Split(m[1])
				cmd, args, _ := root.Find(words)
				if cmd.InitDefaultHelpFlag(); err == nil {
					err = cmd.ParseFlags(args)
				}
				if found++; err != nil || cmd == root {
					t.Errorf("%s: sandgauge %s: %v", page, m[1], err)
				}
			}
		}
	}
	if found < 100 {
		t.Errorf("only %d commands were found", found)
	}
}

func TestLinksOfTheManualLeadSomewhere(t *testing.T) {
	all := pages(t)
	anchors := func(text string) (found []string) {
		for _, m := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(text, -1) {
			found = append(found, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
		}
		return found
	}
	linked := map[string]bool{"../../README.md": true}
	for page, text := range all {
		for _, m := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(text, -1) {
			to := page
			if m[1] != "" {
				to = filepath.Join(filepath.Dir(page), m[1])
				linked[to] = true
			}
			if _, err := os.Stat(to); err != nil || m[2] != "" && !slices.Contains(anchors(all[to]), m[2]) {
				t.Errorf("%s: %s leads nowhere", page, m[0])
			}
		}
	}
	for page := range all {
		if !linked[page] {
			t.Errorf("nothing links to %s", page)
		}
	}
}
