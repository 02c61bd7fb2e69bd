package schema_test

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/sandgauge/sandgauge/internal/cli/schema"
	"github.com/sandgauge/sandgauge/internal/collect/target"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/diff"
	"github.com/sandgauge/sandgauge/internal/judge/policy"
	fake "github.com/sandgauge/sandgauge/internal/test/reporttest"
	"github.com/sandgauge/sandgauge/policies"
	"github.com/sandgauge/sandgauge/schemas"
)

func TestSchemasAreFresh(t *testing.T) {
	if testing.Short() {
		t.Skip("reads all the sources")
	}
	files, err := schema.Files()
	if err != nil || len(files) != len(schemas.Names) {
		t.Fatal(len(files), err)
	}
	for _, name := range schemas.Names {
		if have, _ := schemas.Text(name); !bytes.Equal(have, files[name+".schema.json"]) {
			t.Errorf("schemas/%s.schema.json is stale; run: go generate ./internal/cli/schema", name)
		}
	}
}

// validator checks YAML, and so JSON too, against a schema as it is shipped.
func validator(t *testing.T, name string) func(text string) error {
	t.Helper()
	var s jsonschema.Schema
	data, _ := schemas.Text(name)
	if err := json.Unmarshal(data, &s); err != nil {
		t.Fatal(err)
	}
	resolved, err := s.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		data, err := json.Marshal(value)
		if err != nil || json.Unmarshal(data, &value) != nil {
			t.Fatal(text, err)
		}
		return resolved.Validate(value)
	}
}

func TestReports(t *testing.T) {
	validate := validator(t, "report")
	r := fake.Fleet(4)
	r.Diff = diff.Reports(fake.Of(fake.Clean("pool-1")), r, report.ScopeAll)
	r.Gate = policy.Gate(r, nil, r.AsOf)
	data, _ := json.Marshal(r)
	for old, tc := range map[string]struct {
		with  string
		valid bool
	}{
		`"tool":`:              {`"later":1,"tool":`, true},
		`"schema":1`:           {`"schema":2`, false},
		`"result":"closed"`:    {`"result":"safe"`, false},
		`"as_of":"2026-06-01"`: {`"as_of":"June"`, false},
		`"status":"failed"`:    {`"status":"ok"`, false},
		`"name":"pool-1",`:     {``, false},
	} {
		if err := validate(strings.Replace(string(data), old, tc.with, 1)); (err == nil) != tc.valid {
			t.Errorf("%s in place of %s: %v", tc.with, old, err)
		}
	}
}

// TestEveryKeyOfTheParsers finds the keys in the parsers' source, where each is
// in a map of parsing functions.
func TestEveryKeyOfTheParsers(t *testing.T) {
	for name, folder := range map[string]string{"config": "../../files/config", "policy": "../../judge/policy"} {
		data, _ := schemas.Text(name)
		paths, _ := filepath.Glob(folder + "/*.go")
		found := 0
		want := func(key ast.Expr) {
			if literal, ok := key.(*ast.BasicLit); ok {
				if found++; !bytes.Contains(data, []byte(literal.Value+": {")) {
					t.Errorf("the %s schema lacks the key %s; see internal/cli/schema/%[1]s.go, then run: go generate ./internal/cli/schema", name, literal.Value)
				}
			}
		}
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			ast.Inspect(file, func(n ast.Node) bool {
				switch n := n.(type) {
				case *ast.CompositeLit:
					if kind := types.ExprString(n.Type); kind == "fields" || kind == "map[string]func(yamlfile.Value) error" {
						for _, element := range n.Elts {
							want(element.(*ast.KeyValueExpr).Key)
						}
					}
				case *ast.IndexExpr:
					if of := types.ExprString(n.X); of == "keys" || of == "fields" {
						want(n.Index)
					}
				}
				return true
			})
		}
		if found < 8 {
			t.Errorf("only %d keys were found in the source of %s", found, name)
		}
	}
}

func TestPoliciesAgreeWithTheParser(t *testing.T) {
	validate := validator(t, "policy")
	derived, _, _ := policy.From(fake.Fleet(3))
	texts := []string{
		derived, "matrix: {escape: qualifies}", "matrix: {escape: yes}", "matrix: {escap: qualifies}", "matrix: {'*': with-caveats}",
		"checks: {layer/seccomp: [applied, skipped]}", "checks: {layer/secomp: applied}", "checks: {layer/seccomp: closed}",
		"checks: {leak/*: unmeasured}", "checks: {cve/*: not-affected}", "limits: {leakage/count: {min: 0, max: 2}}", "limits: {leakage/count: any}",
		"limits: {leakage/count: {}}", "limits: {leak/uptime: 1}", "limits: {leakage/count: many}", "engine: runc", "engine: []",
		"engine: [{name: runc, min-version: 1.2}, crun]", "engine: {min-version: 1.2}", "max-database-age: 30d", "max-database-age: 2w",
		"version: 2\nengine: runc", "targets: {a: {optional: true, engine: runc}}", "targets: {a: {version: 1}}", "rules: {}",
		"waivers: [{check: leak/uptime, target: [a], reason: r, expires: 2027-01-01}]", "waivers: [{check: leak/uptime, reason: r}]",
	}
	for _, name := range policies.Names {
		text, _ := policies.Text(name)
		texts = append(texts, string(text))
	}
	for _, text := range texts {
		_, parsed := policy.Parse("p.yaml", []byte(text), []report.ID{fake.CVE})
		if valid := validate(text); (parsed == nil) != (valid == nil) {
			t.Errorf("%s\nthe parser says %v\nthe schema says %v", text, parsed, valid)
		}
	}
}

func TestConfigsAgreeWithTheParser(t *testing.T) {
	validate := validator(t, "config")
	example, err := os.ReadFile("../../../examples/sandgauge.yaml")
	if err != nil {
		t.Fatal(err)
	}
	texts := []string{
		string(example), "version: 2", "target: {}", "targets:", "targets: {a: {}}", "targets: {runc: {driver: runc}}", "targets: {a: {driver: lxc}}",
		"targets: {a: {launch: [env, {}], timeout: 1m30s}}", "targets: {a: {launch: env, timeout: soon}}", "targets: {a: {launch: env, driver: runc}}",
	}
	for _, d := range target.Drivers() {
		for _, setting := range []string{"flags: [-a, 1]", "flags: -a", "path: /p", "path: [p]", "kernel: /k", "image: i", "runtime: r", "flag: -a"} {
			texts = append(texts, "targets: {a: {driver: "+d.Name+", "+setting+"}}")
		}
	}
	for _, text := range texts {
		_, parsed := config.Parse("c.yaml", []byte(text), target.Drivers())
		if valid := validate(text); (parsed == nil) != (valid == nil) {
			t.Errorf("%s\nthe parser says %v\nthe schema says %.300v", text, parsed, valid)
		}
	}
}
