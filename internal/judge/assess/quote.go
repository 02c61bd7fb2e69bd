package assess

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file decides what a report keeps of another program's words. A launcher
// may repeat any part of what it was given, in any spelling, so no search could
// find every secret. Where the user gave it something, only phrases of this file
// are kept.

// knownPhrases are the causes that the kernel, shells, engines and servers give.
var knownPhrases = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b(` + strings.Join([]string{
		`exit status \d{1,3}`, `signal: (killed|terminated|aborted)`, `bad system call`, `segmentation fault`, `timed out`, `kernel panic`,
		// errno(3)
		`operation not (permitted|supported)`, `permission denied`, `no such (file or directory|device|process)`, `(not|is) a directory`,
		`invalid argument`, `function not implemented`, `read-only file system`, `no space left on device`, `exec format error`,
		`cannot allocate memory`, `out of memory`, `resource temporarily unavailable`, `device or resource busy`, `file exists`,
		`bad file descriptor`, `too many open files`, `connection (refused|reset)`, `network is unreachable`, `address already in use`,
		// launchers
		`(unknown|unrecognized|invalid) (option|flag|argument|command|runtime)`, `unknown or invalid runtime`, `(command |executable file )?not found`,
		`no such (image|network|volume|host)`, `image not known`, `invalid reference format`, `pull access denied`,
		`cannot connect to the docker daemon`, `cgroups in hybrid mode not supported`, `creating new namespace failed`,
		// servers
		`violates podsecurity`, `exceeded quota`, `forbidden`, `unauthorized`, `too many requests`, `certificate`,
	}, "|") + `)\b`)
})

// phrasesOf returns the known phrases in a text.
func phrasesOf(text string) string {
	return strings.Join(prose.Distinct(knownPhrases().FindAllString(strings.ToLower(text), -1)), "; ")
}

// gaveNothing reports whether the launch held nothing of the user's: no flag,
// file, image or address.
func (s *sandbox) gaveNothing() bool {
	return s.Settings == report.SettingsOurs || s.Settings == report.SettingsDefaults && s.Driver == "kubernetes"
}

// failure returns the target's error, as far as a report may hold it.
func (s *sandbox) failure() string {
	if s.Failure == nil {
		return ""
	}
	f := *s.Failure
	switch {
	case s.showValues || f.Output == "":
	case s.gaveNothing():
		f.Output = s.withoutIdentifiers(f.Output)
	default:
		f.Output = phrasesOf(f.Output)
		f.Advice += " Its own words may repeat a secret, so only --show-values puts them into a report."
	}
	return strings.TrimSpace(sentence(f.Error()) + " " + strings.TrimSpace(f.Advice))
}

// workloadWords returns the probe's account of a failed workload. That of the
// user's own command may repeat the command.
func (s *sandbox) workloadWords(name, account string) string {
	if name != wire.Command || s.showValues || account == wire.TimedOut {
		return account
	}
	return cmp.Or(phrasesOf(account), "--show-values says how")
}

// withoutIdentifiers hides the host's name, serials and addresses, which are known
// exactly.
func (s *sandbox) withoutIdentifiers(text string) string {
	const shortest = 5 // a host called "run" would be cut out of every message
	identifiers := s.hostSecrets()
	slices.SortStableFunc(identifiers, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, word := range identifiers {
		if len(word) >= shortest {
			pairs = append(pairs, word, "[hidden]")
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
