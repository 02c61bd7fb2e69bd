package e2e

import (
	"encoding/json"
	"os"
	"path"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"
)

// vmmSchema returns the makers' schema for the whole of a VM's settings.
func vmmSchema(t *testing.T, engine string) *jsonschema.Resolved {
	t.Helper()
	file, top := "firecracker-swagger.yaml", "FullVmConfiguration"
	if engine == "cloud-hypervisor" {
		file, top = "cloud-hypervisor-openapi.yaml", "VmConfig"
	}
	text, err := os.ReadFile("../../../../shared/products/specs/" + file)
	if err != nil {
		t.Skipf("the makers' specification is not at hand: %v", err)
	}
	var spec struct {
		Definitions map[string]any
		Components  struct{ Schemas map[string]any }
	}
	if err := yaml.Unmarshal(text, &spec); err != nil {
		t.Fatal(err)
	}
	if spec.Definitions == nil {
		spec.Definitions = spec.Components.Schemas
	}
	tighten(spec.Definitions)
	var schema jsonschema.Schema
	if text, err = json.Marshal(map[string]any{"$ref": "#/$defs/" + top, "$defs": spec.Definitions}); err == nil {
		err = json.Unmarshal(text, &schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

// tighten turns OpenAPI's schemas into ones that refuse a key they do not name.
func tighten(node any) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			tighten(child)
		}
	case map[string]any:
		for _, child := range node {
			tighten(child)
		}
		if ref, ok := node["$ref"].(string); ok {
			node["$ref"] = "#/$defs/" + path.Base(ref)
		}
		if node["properties"] != nil {
			node["additionalProperties"] = false
		}
	}
}
