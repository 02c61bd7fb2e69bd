package schema

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/collect/target"
	"github.com/sandgauge/sandgauge/internal/files/config"
)

var keyDescriptions = map[string]string{
	"driver":  "The built-in target whose way of launching this one uses.",
	"launch":  "The line that starts the sandbox. {} stands for the probe's path.",
	"flags":   "Flags that are added to the driver's own.",
	"path":    "The engine's program.",
	"kernel":  "The image of the guest's kernel.",
	"image":   "The image to start.",
	"runtime": "The runtime that the daemon is asked for.",
	"patch":   "A JSON merge patch (RFC 7386) for the bundle's config.json.",
	"jailer":  "The line that starts Firecracker's jailer.",
	"url":     "The address of the product's API.",
	"dial":    "Endpoints, as HOST:PORT, that must be out of reach. An audit connects to each.",
	"timeout": "How long to wait for the target, such as 30s or 2m.",

	"sandbox-url": "The address at which the product's sandboxes are reached.",
	"ca":          "A file of certificates to trust for the product's API.",
	"readings":    "A file that sandgauge readings saved on the product's host.",

	"file":    "The compose file, a list of them, or the devcontainer.json.",
	"service": "Which of the compose file's services to measure.",
	"like":    "The container of which a twin is measured.",

	"runtime-class": "The pod's RuntimeClass.",
	"namespace":     "The namespace in which the pod runs.",
	"manifest":      "A file with the pod whose settings are measured.",
	"container":     "Which of the manifest's containers to measure.",
}

// configSchema asks the parser which keys go with which driver, and in which
// shapes, so that the two cannot differ.
func configSchema() *schema {
	drivers := target.Drivers()
	var keys, names []string
	for field := range reflect.TypeFor[config.Target]().Fields() {
		keys = append(keys, strings.ToLower(field.Name))
	}
	for _, d := range drivers {
		keys, names = append(keys, d.Keys...), append(names, d.Name)
	}
	slices.Sort(keys)
	keys = slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return key == "driver" || key == "launch" })

	defs := map[string]*schema{
		"words":  {Types: []string{"string", "array"}, Items: anyOf(scalar(), &schema{Type: "object", MaxProperties: new(0)})},
		"launch": described(keyDescriptions["launch"], ref("words")),
	}
	// kind describes the targets that start with the given key and value.
	kind := func(first, value string, is *schema) *schema {
		properties := map[string]*schema{first: is}
		for _, key := range keys {
			if s := shapeOf(first+": "+value, key, drivers); s != nil {
				defs[key], properties[key] = described(keyDescriptions[key], s), ref(key)
			}
		}
		return object(properties, first)
	}
	kinds := []*schema{kind("launch", "x", ref("launch"))}
	for _, name := range names {
		kinds = append(kinds, kind("driver", name, described(keyDescriptions["driver"], oneOf(name))))
	}
	places := map[string]*schema{}
	for _, kind := range config.PlaceKinds {
		places[kind.Key] = described(kind.What, &schema{Types: []string{"string", "array"}, Items: &schema{Type: "string"}})
	}
	s := object(map[string]*schema{
		"dial":    ref("dial"),
		"places":  described("Paths to rank beside those that sandgauge knows.", object(places)),
		"version": {Const: new(any(1))},
		"targets": {Types: []string{"object", "null"}, PropertyNames: &schema{Not: oneOf(names...)}, AdditionalProperties: anyOf(kinds...)},
	})
	s.Title, s.Defs = config.FileName, defs
	return s
}

// shapeOf returns what the parser takes for a key beside another, or nil.
func shapeOf(beside, key string, drivers []config.Driver) *schema {
	takes := func(values ...string) bool {
		return slices.ContainsFunc(values, func(value string) bool {
			_, err := config.Parse(config.FileName, fmt.Appendf(nil, "targets: {t: {%s, %s: %s}}", beside, key, value), drivers)
			return err == nil
		})
	}
	var shapes []*schema
	switch {
	case takes("[x]"):
		shapes = append(shapes, ref("words"))
	case takes(`["x:1"]`):
		endpoint := &schema{Type: "string", Pattern: `^\S+:[0-9]+$`}
		shapes = append(shapes, endpoint, &schema{Type: "array", Items: endpoint})
	case takes("x", "1", "true", `"http://localhost"`):
		shapes = append(shapes, scalar())
	case takes("30s"):
		shapes = append(shapes, &schema{Type: "string", Pattern: `^([0-9.]+(ns|us|µs|ms|s|m|h))+$`})
	}
	if takes("{}") {
		shapes = append(shapes, &schema{Type: "object"})
	}
	switch len(shapes) {
	case 0:
		return nil
	case 1:
		return shapes[0]
	}
	return anyOf(shapes...)
}
