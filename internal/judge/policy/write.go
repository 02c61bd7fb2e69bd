package policy

import (
	"cmp"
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
# delete each exception as you fix it.
version: %d
targets:
%s`, r.AsOf, Version, b.String()), left, nil
}

// scalar quotes text that YAML would not take as it stands.
func scalar[Text ~string](value Text) string {
	text := string(value)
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
	name := t.Checks.Get(catalog.EngineName).Text()
	if name == "" {
		return ""
	}
	lines := []string{"name: " + scalar(name)}
	if v, err := version.Parse(t.Checks.Get(catalog.EngineVersion).Text()); err == nil {
		if b, err := version.ParseBuild(v.String()); err == nil && !b.Version.IsZero() {
			lines = append(lines, "min-version: "+scalar(v.String()))
		}
	}
	return block("engine", lines)
}

// known reports whether a check has a result that a rule can name.
func known(c report.Check) bool {
	return slices.Contains(slices.Concat(catalog.Words(c.ID)...), catalog.Word(c))
}

func matrixRules(t report.Target) []string {
	var lines []string
	for _, c := range t.Checks.Family(catalog.MatrixFamily).Where(known) {
		lines = append(lines, c.Name()+": "+catalog.Word(c))
	}
	return lines
}

// checkRules asks for the best of each family, and lists the exceptions.
func checkRules(t report.Target) []string {
	var lines []string
	for _, c := range t.Checks.Where(known) {
		if catalog.Describe(c.ID).Ranked != nil {
			lines = append(lines, scalar(c.ID)+": "+catalog.Word(c))
		}
	}
	for _, graveOnes := range []bool{true, false} {
		for _, family := range catalog.Families() {
			if family.CanBeGrave() == graveOnes && len(family.Scale) > 1 && family.Name != catalog.MatrixFamily {
				lines = append(lines, familyRules(t, family)...)
			}
		}
	}
	return lines
}

func familyRules(t report.Target, family catalog.Family) []string {
	present := t.Checks.Family(family.Name)
	// A kernel with no hole has no checks in that family, and must stay so.
	judgedKernel := family.Name == catalog.KernelCVEFamily && t.Checks.Get(catalog.KernelHoles).Result == report.Measured
	if !slices.ContainsFunc(present, known) && !judgedKernel {
		return nil
	}
	best := family.Scale[0]
	lines := []string{fmt.Sprintf("%s: %s", family.Name.Every(), cmp.Or(family.Wanted, best[len(best)-1]))}
	for _, id := range catalog.IDs(family.Name) {
		if !present.Has(id) {
			present = append(present, report.Missing(id, ""))
		}
	}
	for _, c := range present {
		switch _, listed := catalog.Lookup(c.ID); {
		case !listed:
		case !known(c):
			lines = append(lines, scalar(c.ID)+": any  # not measured")
		case c.Result == report.Skipped:
			lines = append(lines, scalar(c.ID)+": any  # this host lacks it")
		case slices.Contains(best, c.Result), c.Result == family.Wanted:
		case family.Name == catalog.LayerFamily:
			// Whether it can be added is known only to a full audit.
			lines = append(lines, scalar(c.ID)+": any  # "+catalog.Word(c))
		default:
			lines = append(lines, scalar(c.ID)+": "+catalog.Word(c))
		}
	}
	return lines
}

func limitRules(t report.Target) []string {
	var lines []string
	for _, c := range t.Checks.With(report.Measured) {
		if _, high := c.Bounds(); catalog.Describe(c.ID).Value.IsCount() && high != math.MaxInt {
			lines = append(lines, fmt.Sprintf("%s: %d", c.ID, high))
		}
	}
	return lines
}
