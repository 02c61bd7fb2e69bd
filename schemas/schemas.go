// Package schemas holds the JSON Schemas that `go generate ./internal/cli/schema`
// writes.
package schemas

import "embed"

//go:embed *.schema.json
var files embed.FS

// Names lists the schemas. config is that of sandgauge.yaml.
var Names = []string{"report", "policy", "config"}

// Text returns a schema, and whether there is one of that name.
func Text(name string) ([]byte, bool) {
	data, err := files.ReadFile(name + ".schema.json")
	return data, err == nil
}
