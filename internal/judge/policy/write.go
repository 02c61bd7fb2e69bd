package policy

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// From writes a policy that the report passes, and that a worse one fails. It
// also returns the targets that it left out, since they gave no result.
func From(r *report.Report) (text string, left []string, err error) {
	var b strings.Builder
	for _, t := range r.Targets {
		var body string
		if t.Error == "" {
			body = engineBlock(t) + block("matrix", matrixRules(t)) + block("checks", checkRules(t)) + block("limits", limitRules(t))
		}
		if body == "" {
			left = append(left, t.Name)
			continue
		}
		literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(t.Name)
		fmt.Fprintf(&b, "  %s:\n%s", scalar(literal), body)
	}
	if b.Len() == 0 {
		return "", left, errors.New("no target has a result to write a policy from")
	}
	return fmt.Sprintf(`# What these sandboxes were like on %s. It records their weak spots too:
# delete each exception as you mend it.
version: %d
targets:
%s`, r.AsOf, Version, b.String()), left, nil
}

// scalar quotes text that YAML would not take as it stands.
func scalar(text string) string {
	if regexp.MustCompile(`^[A-Za-z][\w./@+-]*$`).MatchString(text) {
		return text
	}
	return strconv.QuoteToASCII(text)
}

func block(key string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "    " + key + ":\n      " + strings.Join(lines, "\n      ") + "\n"
}

func engineBlock(t report.Target) string {
	name := t.Checks.Get("engine/name").Text()
	if name == "" {
		return ""
	}
	lines := []string{"name: " + scalar(name)}
	if v, err := version.Parse(t.Checks.Get("engine/version").Text()); err == nil {
		if b, err := version.ParseBuild(v.String()); err == nil && !b.Version.IsZero() {
			lines = append(lines, "min-version: "+scalar(v.String()))
		}
	}
	return block("engine", lines)
}

// known reports whether a check has a result that a rule can name.
func known(c report.Check) bool { return slices.Contains(slices.Concat(Words(c.ID)...), wordFor(c)) }

func matrixRules(t report.Target) []string {
	var lines []string
	for _, c := range t.Checks.Family("matrix").Where(known) {
		lines = append(lines, c.Name()+": "+wordFor(c))
	}
	return lines
}

// checkRules asks for the best of each family, and lists the exceptions.
func checkRules(t report.Target) []string {
	var lines []string
	for _, id := range []string{"engine/class", "engine/kernel"} {
		if c := t.Checks.Get(id); known(c) {
			lines = append(lines, id+": "+wordFor(c))
		}
	}
	for _, family := range []string{"exposure", "primitive", "leak", "layer", "cve"} {
		present := t.Checks.Family(family)
		first := slices.IndexFunc(present, known)
		if first < 0 {
			continue
		}
		best := Words(present[first].ID)[0]
		word := best[len(best)-1]
		if family == "leak" {
			word = string(report.Virtualized)
		}
		lines = append(lines, family+"/*: "+word)
		for _, id := range catalogIDs() {
			if strings.HasPrefix(id, family+"/") && !slices.ContainsFunc(present, func(c report.Check) bool { return c.ID == id }) {
				present = append(present, report.Missing(id, ""))
			}
		}
		for _, c := range present {
			switch _, listed := catalog.Lookup(c.ID); {
			case !listed:
			case !known(c):
				lines = append(lines, scalar(c.ID)+": any  # not measured")
			case c.Result == report.Skipped:
				lines = append(lines, c.ID+": any  # this host lacks it")
			case family == "layer" && c.Result != report.Applied:
				// Whether it can be added is known only to a full audit.
				lines = append(lines, c.ID+": any  # "+wordFor(c))
			case !slices.Contains(best, wordFor(c)):
				lines = append(lines, scalar(c.ID)+": "+wordFor(c))
			}
		}
	}
	return lines
}

func limitRules(t report.Target) []string {
	var lines []string
	for _, c := range t.Checks.With(report.Measured) {
		entry, _ := catalog.Lookup(c.ID)
		if _, high := c.Bounds(); entry.Direction == catalog.LowerIsBetter && high != math.MaxInt {
			lines = append(lines, fmt.Sprintf("%s: %d", c.ID, high))
		}
	}
	return lines
}
