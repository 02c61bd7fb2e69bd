package schema

import (
	"maps"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/policy"
)

// ruleTables returns the schemas of matrix, checks and limits, and adds to defs
// one list of results for each scale.
func ruleTables(defs map[string]*schema) (matrix, checks, limits *schema) {
	matrix, checks, limits = object(map[string]*schema{}), object(map[string]*schema{}), object(map[string]*schema{})
	names := map[string]string{}
	var every []string
	results := func(id report.ID) *schema {
		words := append(slices.Concat(catalog.Words(id)...), policy.Any)
		key := strings.Join(words, " ")
		if names[key] == "" {
			names[key], every = "up-to-"+words[len(words)-2], append(every, words...)
			if defs[names[key]] != nil { // another scale ends alike
				names[key] = strings.Join(words[:len(words)-1], "-or-")
			}
			defs[names[key]] = oneOrMore(func() *schema { return oneOf(words...) })
		}
		return ref(names[key])
	}
	for _, e := range catalog.All() {
		checks.Properties[string(e.ID)] = results(e.ID)
		if e.ID.In(catalog.MatrixFamily) {
			matrix.Properties[e.ID.Name()], matrix.Properties[string(e.ID)] = described(e.What, results(e.ID)), results(e.ID)
		}
		if e.Numeric() {
			limits.Properties[string(e.ID)] = ref("limit")
		}
	}
	slices.Sort(every)
	defs["any-result"] = oneOrMore(func() *schema { return oneOf(slices.Compact(slices.Clone(every))...) })
	const glob = `[*?\[]`
	matrix.PatternProperties = map[string]*schema{glob: results(catalog.ResistsEscape)}
	checks.PatternProperties = map[string]*schema{glob: ref("any-result")}
	for _, family := range catalog.AdvisoryFamilies {
		checks.PatternProperties["^"+string(family.ID(""))] = results(family.Every())
	}
	limits.PatternProperties = map[string]*schema{glob: ref("limit")}
	return matrix, checks, limits
}

func policySchema() *schema {
	integer := func() *schema { return &schema{Type: "integer"} }
	text := func() *schema { return &schema{Type: "string", MinLength: new(1)} }
	bounds := object(map[string]*schema{"min": integer(), "max": integer()})
	bounds.Type, bounds.Types, bounds.MinProperties = "object", nil, new(1)
	defs := map[string]*schema{
		"limit": anyOf(integer(), oneOf(policy.Any), bounds),
		"engine": oneOrMore(func() *schema {
			return anyOf(text(), object(map[string]*schema{"name": text(), "min-version": scalar()}, "name"))
		}),
	}
	defs["matrix"], defs["checks"], defs["limits"] = ruleTables(defs)
	section := func(more map[string]*schema) *schema {
		maps.Copy(more, map[string]*schema{
			"matrix": described("The worst answer that each question may have.", ref("matrix")),
			"checks": described("For a check id or a pattern: the worst result allowed, or a list of exactly those allowed.", ref("checks")),
			"limits": described("For a check id or a pattern: the most that it may be, or its min and max.", ref("limits")),
			"engine": described("The engine that must run the sandbox, or a list of those that may.", ref("engine")),
		})
		return object(more)
	}
	s := section(map[string]*schema{
		"version": {Const: new(any(policy.Version))},
		"max-database-age": described("The most days that the advisory database may be old.",
			&schema{Types: []string{"integer", "string"}, Minimum: new(0.0), Pattern: `^\d+ *(d|days)?$`}),
		"targets": described("Rules for a target, or for those that a pattern matches. They win over the top level.", &schema{
			Types: []string{"object", "null"},
			AdditionalProperties: section(map[string]*schema{
				"optional": described("Whether the report may lack the target.", &schema{Type: "boolean"}),
			}),
		}),
		"waivers": described("Failures that are accepted for a while.", &schema{Types: []string{"array", "null"}, Items: object(map[string]*schema{
			"check": oneOrMore(text), "target": oneOrMore(scalar), "reason": text(),
			"expires": described("The last day on which it holds.", &schema{Type: "string", Pattern: `^\d{4}-\d\d?-\d\d?`}),
		}, "check", "reason", "expires")}),
	})
	s.Title, s.Defs = "sandgauge policy", defs
	return s
}
