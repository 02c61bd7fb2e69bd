// Package stored opens the reports and evidence that users have saved.
package stored

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/text/plaintext"
)

// MaxSize is the largest file that is read.
const MaxSize = 256 << 20

// Document is a report or evidence. One of the two is set.
type Document struct {
	Report   *report.Report
	Evidence *evidence.File
}

// Parse reads either kind. Fields that this build does not know are ignored.
func Parse(name string, data []byte) (Document, error) {
	doc, err := parse(plaintext.Clean(data))
	if err != nil {
		return Document{}, fmt.Errorf("%s: %w", name, err)
	}
	return doc, nil
}

func parse(data []byte) (doc Document, err error) {
	var head struct {
		Kind   string `json:"kind"`
		Schema int    `json:"schema"`
	}
	switch trimmed := bytes.TrimSpace(data); {
	case len(trimmed) == 0:
		return doc, errors.New("the file is empty")
	case trimmed[0] != '{':
		return doc, errors.New("this is not a JSON report; save one with --format json")
	}
	if err := decode(data, &head); err != nil {
		return doc, err
	}
	newest := report.Schema
	if head.Kind == evidence.Kind {
		newest = evidence.Schema
	}
	switch {
	case head.Schema > newest:
		return doc, fmt.Errorf("it has schema %d, and this sandgauge reads up to %d; upgrade sandgauge", head.Schema, newest)
	case head.Schema < 1 || head.Kind != "" && head.Kind != evidence.Kind:
		return doc, errors.New("this is neither a report nor evidence of sandgauge")
	case head.Kind == evidence.Kind:
		if err = decode(data, &doc.Evidence); err == nil && len(doc.Evidence.Targets) == 0 {
			err = errors.New("the evidence has no targets")
		}
		return doc, err
	}
	if err := decode(data, &doc.Report); err != nil {
		return doc, err
	}
	return doc, validate(doc.Report)
}

func decode(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	line := func(offset int64) int { return 1 + bytes.Count(data[:min(int(offset), len(data))], []byte{'\n'}) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		if syntax.Error() == "unexpected end of JSON input" {
			return errors.New("the file is cut short")
		}
		return fmt.Errorf("line %d: not valid JSON: %w", line(syntax.Offset), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("line %d: %s cannot be a JSON %s", line(wrong.Offset), wrong.Field, wrong.Value)
	}
	return err
}

func validate(r *report.Report) error {
	if len(r.Targets) == 0 {
		return errors.New("the report has no targets")
	}
	for i, t := range r.Targets {
		if t.Name == "" {
			return fmt.Errorf("target %d has no name", i+1)
		}
		seen := map[report.ID]bool{}
		for j, c := range t.Checks {
			if c.ID == "" || c.Result == "" {
				return fmt.Errorf("check %d of target %q lacks its id or its result", j+1, t.Name)
			}
			if seen[c.ID] {
				return fmt.Errorf("target %q has the check %q twice", t.Name, c.ID)
			}
			seen[c.ID] = true
		}
	}
	return nil
}
