package policy

import (
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/text/yamlfile"
)

// date reads a day, also as a YAML tool writes one back: with a time.
func date(v yamlfile.Value) (report.Date, error) {
	text, err := v.String()
	if err != nil {
		return report.Date{}, err
	}
	for _, layout := range []string{"2006-1-2", time.RFC3339, time.DateTime, "2006-01-02T15:04:05"} {
		if t, err := time.Parse(layout, strings.TrimSpace(text)); err == nil {
			return report.ParseDate(t.Format(time.DateOnly))
		}
	}
	return report.Date{}, v.Errorf("%q is not a date of the form YYYY-MM-DD", text)
}

func integer(v yamlfile.Value) (int, error) {
	text, err := v.String()
	if err != nil {
		return 0, err
	}
	n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(text), ".0"))
	if err != nil {
		return 0, v.Errorf("%q is not a whole number", text)
	}
	return n, nil
}

// oneOrMore reads a word or a list of them.
func oneOrMore(v yamlfile.Value) ([]string, error) {
	if v.Kind() != yaml.SequenceNode {
		word, err := v.String()
		return []string{word}, err
	}
	var words []string
	err := each(v, func(v yamlfile.Value) error {
		word, err := v.String()
		words = append(words, word)
		return err
	})
	if err == nil && len(words) == 0 {
		err = v.Errorf("the list is empty")
	}
	return words, err
}

// each visits the items of a list. A key with nothing after it is an empty one.
func each(v yamlfile.Value, visit func(yamlfile.Value) error) error {
	if v.Kind() != yaml.SequenceNode {
		if v.Kind() == yaml.ScalarNode && v.Each(nil) == nil {
			return nil
		}
		return v.Errorf(`expected a list, with "- " before each item`)
	}
	for _, item := range v.Items() {
		if err := visit(item); err != nil {
			return err
		}
	}
	return nil
}
