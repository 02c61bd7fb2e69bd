package profile

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/sandgauge/sandgauge/internal/text/manifest"
)

// objectKind is the Security Profiles Operator's. Its spec is an OCI profile that
// may add the rules of another, its base.
const objectKind = "SeccompProfile"

// parseObject reads the one profile of a manifest that is no other's base.
func parseObject(text []byte, opts Options) (*Profile, error) {
	objects, err := manifest.Objects(text)
	if err != nil {
		return nil, err
	}
	specs, isBase := map[string]manifest.Object{}, map[string]bool{}
	var names []string
	for _, o := range objects {
		metadata, _ := o["metadata"].(manifest.Object)
		name, _ := metadata["name"].(string)
		if spec, ok := o["spec"].(manifest.Object); ok && o["kind"] == objectKind {
			base, _ := spec["baseProfileName"].(string)
			specs[name], isBase[base], names = spec, base != "", append(names, name)
		}
	}
	if names = slices.DeleteFunc(names, func(name string) bool { return isBase[name] }); len(names) != 1 {
		return nil, fmt.Errorf("expected one %s with a spec, beside its bases, and found %d", objectKind, len(names))
	}
	spec := specs[names[0]]
	rules, _ := spec["syscalls"].([]any)
	for at, depth := spec, 0; at["baseProfileName"] != nil && at["baseProfileName"] != ""; depth++ {
		base := fmt.Sprint(at["baseProfileName"])
		if at = specs[base]; at == nil {
			return nil, fmt.Errorf("its base profile %q allows more; add that to the file, as another document", base)
		} else if depth > len(specs) {
			return nil, errors.New("its base profiles form a loop")
		}
		more, _ := at["syscalls"].([]any)
		rules = append(rules, more...)
		spec["syscalls"] = rules
	}
	encoded, _ := json.Marshal(manifest.Object{"linux": manifest.Object{"seccomp": spec}}) // an Object holds only what JSON can
	if spec["defaultAction"] == nil {
		return nil, errors.New("spec.defaultAction is missing")
	}
	p, err := parseOCI(encoded, opts.Arch)
	if err != nil {
		return nil, errors.New(regexp.MustCompile(`^(linux\.seccomp\.|line \d+, column \d+: )`).ReplaceAllString(err.Error(), "spec: "))
	}
	return p, nil
}
