package installed

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

var changelogPatterns = sync.OnceValue(func() (p struct{ id, sentence, claim, doubt, undo, aside *regexp.Regexp }) {
	const id = `CVE-\d{4}-\d{4,}|GHSA(?:-[0-9a-z]{4}){3}`
	p.id = regexp.MustCompile(id)
	p.sentence = regexp.MustCompile(`\.\s+[A-Z]`)
	// A fix is claimed in words, or by the forms that security uploads use: the
	// id leads the item, names a patch, or closes the item in brackets.
	p.claim = regexp.MustCompile(`(?i)\b(fix(e[sd]|ing)?|backport(s|ed)?|cherry-pick(s|ed)?|patch(e[sd])?|resolve[sd]|address(e[sd])?|closes|security update)\b` +
		`|^(\([\d.]+\) )?(` + id + `)(,? (and )?(` + id + `))*(:| - | \(|\.?$)|[(\[](` + id + `)[^)\]]*[)\]]\.?$`)
	// These count only before the id: after it comes the flaw's own description,
	// which is full of "not" and "without".
	p.doubt = regexp.MustCompile(`(?i)\b(no|not|never|cannot|without|partial(ly)?|incomplete|mitigat\w+|work-?arounds?|work around|similar|like|unlike|related|see|` +
		`refer\w*|mention\w*|document\w*|note|tests?|prepar\w+|necessary|needed|regress\w+|(re-?)?introduc\w+|caused|todo|pending|postpone\w*|defer\w*|will|ignore\w*)\b|n't\b`)
	p.undo = regexp.MustCompile(`(?i)\b(revert(s|ed|ing)?|back(ed)? out|drop(s|ped)?|remove[sd]?|disable[sd]?)\b`)
	p.aside = regexp.MustCompile(`(?i)\b(unfixed|unpatched|(not|n't) (yet |be |been |fully )?(fix|patch|address|backport|resolv|appl|affect)\w*|no (fix|patch)|` +
		`still (vulnerable|affected|open|present)|remains?|won'?t ?fix|partial(ly)?|incomplete|postponed|deferred|pending|reverted|backed out|` +
		`will (be|follow)|later|mitigation only|no-dsa)\b`)
	return p
})

// RecordedFixes returns the advisory ids that a Debian or RPM changelog, newest
// entry first, records as fixed. It errs towards "not fixed": an id that is
// only mentioned, fixed in part or since reverted is left out.
func RecordedFixes(changelog string) []string {
	p := changelogPatterns()
	settled := map[string]bool{}
	var fixes []string
	for _, item := range items(changelog) {
		if !strings.Contains(item, "CVE-") && !strings.Contains(item, "GHSA-") {
			continue
		}
		for _, at := range p.id.FindAllStringIndex(item, -1) {
			id := item[at[0]:at[1]]
			if settled[id] {
				continue
			}
			before, sentence := sentenceAround(item, at[0])
			switch {
			case p.undo.MatchString(before) || p.aside.MatchString(sentence):
				settled[id] = true // what an older entry claims no longer stands
			case p.claim.MatchString(sentence) && !p.doubt.MatchString(before):
				settled[id] = true
				fixes = append(fixes, id)
			}
		}
	}
	slices.Sort(fixes)
	return fixes
}

// items splits a changelog at its bullets. A nested item that follows a bullet
// which takes something back gets that bullet as its opening.
func items(changelog string) []string {
	var out []string
	var item strings.Builder
	parent, parentIndent := "", 0
	indent := 0
	flush := func() {
		text := strings.TrimSpace(item.String())
		item.Reset()
		if parent != "" && indent > parentIndent {
			text = parent + " " + text
		} else if parent = ""; takesBack(text) {
			parent, parentIndent = strings.TrimRight(text, "."), indent
		}
		out = append(out, text)
	}
	for line := range strings.Lines(changelog) {
		text := strings.TrimSpace(line)
		if bullet := len(text) > 1 && strings.ContainsRune("-*+", rune(text[0])) && text[1] == ' '; bullet || text == "" {
			flush()
			indent = len(line) - len(strings.TrimLeft(line, " \t"))
			text = text[min(2, len(text)):]
		}
		item.WriteString(text + " ")
	}
	flush()
	return out
}

// takesBack reports whether an item heads a list of things that are not fixed.
func takesBack(item string) bool {
	lower := strings.ToLower(item)
	if slices.ContainsFunc([]string{"revert", "drop", "remove", "disable", "back out", "known issue"}, func(verb string) bool { return strings.HasPrefix(lower, verb) }) {
		return true
	}
	return strings.HasSuffix(item, ":") && changelogPatterns().aside.MatchString(item) ||
		strings.HasPrefix(lower, "security regression")
}

// sentenceAround returns the sentence of item that holds offset, and the part
// of it before offset.
func sentenceAround(item string, offset int) (before, sentence string) {
	start, end := 0, len(item)
	for _, stop := range changelogPatterns().sentence.FindAllStringIndex(item, -1) {
		if stop[1]-1 <= offset {
			start = stop[1] - 1
		} else {
			end = stop[0] + 1
			break
		}
	}
	return item[start:offset], item[start:end]
}
