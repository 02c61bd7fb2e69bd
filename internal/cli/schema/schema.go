// Package schema derives the JSON Schemas in schemas/ from the code that writes
// or reads each file. Only the generator and tests import it.
package schema

//go:generate go run ./gen ../../../schemas

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

type schema = jsonschema.Schema

// Files returns the content of each schema, by the name of its file.
func Files() (map[string][]byte, error) {
	ofReport, err := reportSchema()
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for name, s := range map[string]*schema{"report": ofReport, "policy": policySchema(), "config": configSchema()} {
		s.Schema = "https://json-schema.org/draft/2020-12/schema"
		data, err := json.MarshalIndent(s, "", "  ")
		if err != nil {
			return nil, err
		}
		files[name+".schema.json"] = append(data, '\n')
	}
	return files, nil
}

func oneOf[T ~string](values ...T) *schema {
	s := &schema{}
	for _, v := range values {
		s.Enum = append(s.Enum, string(v))
	}
	return s
}

func ref(name string) *schema { return &schema{Ref: "#/$defs/" + name} }

func anyOf(choices ...*schema) *schema { return &schema{AnyOf: choices} }

func described(text string, s *schema) *schema {
	s.Description = text
	return s
}

// object allows only the given keys. In YAML, a key with nothing after it is
// null, and reads as empty.
func object(properties map[string]*schema, required ...string) *schema {
	s := &schema{Types: []string{"object", "null"}, Properties: properties, Required: required, AdditionalProperties: &schema{Not: &schema{}}}
	if len(required) > 0 {
		s.Type, s.Types = "object", nil
	}
	return s
}

// scalar is text that YAML may well read as a number, as it does 1.2.
func scalar() *schema { return &schema{Types: []string{"string", "number", "boolean"}} }

func oneOrMore(item func() *schema) *schema {
	return anyOf(item(), &schema{Type: "array", MinItems: new(1), Items: item()})
}

func reportSchema() (*schema, error) {
	results := []report.Result{report.Unmeasured, report.Skipped}
	for _, e := range catalog.All() {
		results = slices.Concat(results, slices.Concat(e.Scale...))
	}
	slices.Sort(results)
	s, err := jsonschema.For[report.Report](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*schema{
		reflect.TypeFor[report.Date]():       {Type: "string", Format: "date", Pattern: `^\d{4}-\d\d-\d\d$`},
		reflect.TypeFor[report.Result]():     ref("result"),
		reflect.TypeFor[report.Class]():      oneOf(report.Container, report.UserspaceKernel, report.MicroVM, report.NoIsolation),
		reflect.TypeFor[report.Kernel]():     oneOf(report.GuestKernel, report.EngineKernel, report.HostKernel),
		reflect.TypeFor[report.Status]():     oneOf(report.Passed, report.Failed, report.Unproven, report.Waived),
		reflect.TypeFor[report.Origin]():     oneOf(report.FromPolicy, report.FromBaseline),
		reflect.TypeFor[report.Scope]():      oneOf(report.ScopeAll, report.ScopeConfig, report.ScopeUpstream),
		reflect.TypeFor[report.ChangeKind](): oneOf(report.Worse, report.Lost, report.New, report.Better, report.Changed),
	}})
	if err != nil {
		return nil, err
	}
	allowAdditions(s)
	s.Title, s.Defs = "sandgauge report", map[string]*schema{"result": oneOf(slices.Compact(results)...)}
	s.Properties["schema"].Const = new(any(report.Schema))
	return s, nil
}

// allowAdditions lets a later sandgauge add fields under the same schema number.
func allowAdditions(s *schema) {
	if s == nil {
		return
	}
	if s.Properties != nil {
		s.AdditionalProperties = nil
	}
	allowAdditions(s.Items)
	for _, property := range s.Properties {
		allowAdditions(property)
	}
}
