// Package readme finds the README's commands, for the tests that run them.
package readme

import (
	"regexp"
	"strings"
)

// Commands returns the lines of the shell blocks, without their comments.
func Commands(text string) (lines []string) {
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(text, -1) {
		for line := range strings.Lines(block[1]) {
			if line, _, _ = strings.Cut(line, " #"); strings.TrimSpace(line) != "" {
				lines = append(lines, strings.TrimSpace(line))
			}
		}
	}
	return lines
}

// NeedsTheLab reports whether a command needs a daemon, or the whole machine.
func NeedsTheLab(line string) bool {
	return strings.Contains(line, " docker ") || strings.HasPrefix(line, "sudo ")
}
