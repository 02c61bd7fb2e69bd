package policy

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
	"github.com/sandgauge/sandgauge/internal/text/yamlfile"
)

// maxRules bounds the work that aliases can multiply.
const maxRules = 200_000

type fields = map[string]func(yamlfile.Value) error

type parser struct {
	// ids holds every check that a rule may name.
	ids   []report.ID
	rules int
}

// Parse reads a policy. cves holds the ids of the cve/* checks that are known.
// An error names the file, the line and the key.
func Parse(name string, data []byte, cves []report.ID) (*Policy, error) {
	root, err := yamlfile.Parse(name, data)
	if err != nil {
		return nil, err
	}
	ps := &parser{ids: slices.Concat(catalog.IDs(), cves)}
	p := &Policy{Name: name}
	top := section{targets: "*", optional: true}
	var overrides []section

	keys := ps.sectionFields(&top)
	keys["version"] = func(v yamlfile.Value) error {
		if n, err := integer(v); err != nil || n != Version {
			return v.Errorf("this sandgauge reads only version %d", Version)
		}
		return nil
	}
	keys["max-database-age"] = func(v yamlfile.Value) error {
		text, err := v.String()
		days, badNumber := strconv.Atoi(strings.TrimSpace(strings.TrimSuffix(strings.TrimSuffix(text, "days"), "d")))
		if err == nil && (badNumber != nil || days < 0) {
			err = v.Errorf("%q is not a number of days, such as 30 or 30d", text)
		}
		p.databaseAge = &limit{rule: rule{line: v.Line()}, max: &days}
		return err
	}
	keys["targets"] = func(v yamlfile.Value) error {
		return v.Each(func(name string, v yamlfile.Value) error {
			s, err := ps.override(name, v)
			overrides = append(overrides, s)
			return err
		})
	}
	keys["waivers"] = func(v yamlfile.Value) error {
		return each(v, func(v yamlfile.Value) error {
			w, err := ps.waiver(v)
			p.waivers = append(p.waivers, w)
			return err
		})
	}
	if err := root.Fields(keys); err != nil {
		return nil, err
	}
	slices.SortStableFunc(overrides, func(a, b section) int { return narrowness(a.targets) - narrowness(b.targets) })
	p.sections = append([]section{top}, overrides...)
	if ps.rules == 0 && p.databaseAge == nil && len(p.waivers) == 0 {
		return nil, errors.New(name + ": the policy is empty; sandgauge policy --help shows how to start one")
	}
	return p, nil
}

func (ps *parser) override(name string, v yamlfile.Value) (section, error) {
	s := section{targets: name, line: v.Line()}
	if err := wellFormed(name, v); err != nil {
		return s, err
	}
	keys := ps.sectionFields(&s)
	keys["optional"] = func(v yamlfile.Value) error {
		text, err := v.String()
		text = strings.ToLower(text)
		if s.optional = text == "true" || text == "yes"; err == nil && !s.optional && text != "false" && text != "no" {
			err = v.Errorf("expected true or false")
		}
		return err
	}
	err := v.Fields(keys)
	return s, err
}

func (ps *parser) sectionFields(s *section) fields {
	lines := map[string]int{}
	results := func(prefix string) func(yamlfile.Value) error {
		return func(v yamlfile.Value) error {
			return v.Each(func(key string, v yamlfile.Value) error {
				a, err := ps.allowance(prefix+strings.TrimPrefix(key, prefix), v)
				if first, repeated := lines[a.pattern]; err == nil && repeated {
					err = v.Errorf("%s already has a rule on line %d", a.pattern, first)
				}
				lines[a.pattern], s.results = a.line, append(s.results, a)
				return err
			})
		}
	}
	return fields{
		"matrix": results(string(catalog.MatrixFamily.ID(""))),
		"checks": results(""),
		"limits": func(v yamlfile.Value) error {
			return v.Each(func(pattern string, v yamlfile.Value) error {
				l, err := ps.limit(pattern, v)
				s.limits = append(s.limits, l)
				return err
			})
		},
		"engine": func(v yamlfile.Value) (err error) {
			ps.rules++
			s.engine, err = parseEngine(v)
			return err
		},
	}
}

func wellFormed(pattern string, v yamlfile.Value) error {
	if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
		return v.Errorf("%q is not a name or a well-formed pattern", pattern)
	}
	return nil
}

// wholeFamily reports whether id stands for all of a family whose members come
// from data, and can be bad. A report may have none of them.
func wholeFamily(id report.ID) bool {
	e, known := catalog.Lookup(id)
	return known && e.ID == id && e.FromData() && !catalog.Informational(id)
}

// matching returns the known checks that a pattern matches. It is an error if
// there are none, so that a typo cannot pass.
func (ps *parser) matching(pattern string, v yamlfile.Value) ([]report.ID, error) {
	if ps.rules++; ps.rules > maxRules {
		return nil, v.Errorf("a policy takes up to %d rules", maxRules)
	}
	if id := report.ID(pattern); wholeFamily(id) || !isGlob(pattern) && slices.Contains(ps.ids, id) {
		return []report.ID{id}, nil
	}
	if err := wellFormed(pattern, v); err != nil {
		return nil, err
	}
	ids := slices.DeleteFunc(slices.Clone(ps.ids), func(id report.ID) bool { return !match(pattern, id) })
	if len(ids) == 0 {
		return nil, v.Errorf("%q matches no known check%s", pattern, suggest.Hint(strings.TrimRight(pattern, "*"), ps.ids))
	}
	return ids, nil
}

func (ps *parser) allowance(pattern string, v yamlfile.Value) (allowance, error) {
	a := allowance{rule: rule{pattern: pattern, line: v.Line()}, orBetter: v.Kind() != yaml.SequenceNode}
	ids, err := ps.matching(pattern, v)
	if err != nil {
		return a, err
	}
	if a.words, err = oneOrMore(v); err != nil {
		return a, err
	}
	if a.lifted = slices.Equal(a.words, []string{Any}); a.lifted {
		return a, nil
	}
	for _, word := range a.words {
		if word == string(report.Unmeasured) {
			return a, v.Errorf("missing evidence never passes; to ask nothing of this check, write %s", Any)
		}
		if !slices.ContainsFunc(ids, func(id report.ID) bool { return slices.Contains(slices.Concat(catalog.Words(id)...), word) }) {
			return a, v.Errorf("%q is no result of %s, which can be %s", word, ids[0], either(slices.Concat(catalog.Words(ids[0])...)))
		}
	}
	for _, id := range ids {
		if len(a.allowed(id)) == 0 {
			return a, v.Errorf("this also matches %s, which can never be %s", id, either(a.words))
		}
	}
	return a, nil
}

func (ps *parser) limit(pattern string, v yamlfile.Value) (limit, error) {
	l := limit{rule: rule{pattern: pattern, line: v.Line()}}
	ids, err := ps.matching(pattern, v)
	if err != nil {
		return l, err
	}
	if !slices.ContainsFunc(ids, func(id report.ID) bool { return catalog.Describe(id).Numeric() }) {
		return l, v.Errorf("%s is not a number; say which results it may have under checks", ids[0])
	}
	into := func(bound **int) func(yamlfile.Value) error {
		return func(v yamlfile.Value) error {
			n, err := integer(v)
			*bound = &n
			return err
		}
	}
	if v.Kind() == yaml.MappingNode {
		err = v.Fields(fields{"min": into(&l.min), "max": into(&l.max)})
	} else if text, _ := v.String(); text == Any {
		l.lifted = true
	} else {
		err = into(&l.max)(v)
	}
	switch {
	case err != nil || l.lifted:
	case l.min == nil && l.max == nil:
		err = v.Errorf("it needs a max or a min")
	case l.min != nil && l.max != nil && *l.min > *l.max:
		err = v.Errorf("min is above max")
	}
	return l, err
}

func parseEngine(v yamlfile.Value) (*engineRule, error) {
	e := &engineRule{line: v.Line()}
	if text, _ := v.String(); text == Any {
		return e, nil
	}
	items := []yamlfile.Value{v}
	if v.Kind() == yaml.SequenceNode {
		items = v.Items()
	}
	for _, item := range items {
		var b build
		name := func(v yamlfile.Value) error {
			text, err := v.String()
			b.name = engine.Canonical(text)
			return err
		}
		least := func(v yamlfile.Value) error {
			text, err := v.String()
			if err != nil {
				return err
			}
			if b.least, err = version.Parse(text); err != nil {
				return v.Errorf("%v", err)
			}
			return nil
		}
		var err error
		if item.Kind() == yaml.MappingNode {
			err = item.Fields(fields{"name": name, "min-version": least})
		} else {
			err = name(item)
		}
		if err != nil {
			return nil, err
		}
		if b.name == "" {
			return nil, item.Errorf("the engine's name is missing")
		}
		e.builds = append(e.builds, b)
	}
	if len(e.builds) == 0 {
		return nil, v.Errorf("the list is empty")
	}
	return e, nil
}

func (ps *parser) waiver(v yamlfile.Value) (waiver, error) {
	w := waiver{targets: []string{"*"}, line: v.Line()}
	err := v.Fields(fields{
		"check": func(v yamlfile.Value) (err error) {
			w.checks, err = oneOrMore(v)
			for i := 0; err == nil && i < len(w.checks); i++ {
				if report.ID(w.checks[i]) != report.GateDatabaseAge {
					_, err = ps.matching(w.checks[i], v)
				}
			}
			return err
		},
		"target": func(v yamlfile.Value) (err error) {
			w.targets, err = oneOrMore(v)
			for i := 0; err == nil && i < len(w.targets); i++ {
				err = wellFormed(w.targets[i], v)
			}
			return err
		},
		"reason": func(v yamlfile.Value) (err error) {
			w.Reason, err = v.String()
			w.Reason = strings.TrimSpace(w.Reason)
			return err
		},
		"expires": func(v yamlfile.Value) (err error) { w.Expires, err = date(v); return err },
	})
	if err == nil && (w.checks == nil || w.Reason == "" || w.Expires.IsZero()) {
		err = v.Errorf("a waiver needs a check, a reason and the day on which it expires")
	}
	return w, err
}
