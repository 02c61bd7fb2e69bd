package cli

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// places returns a way to replace each value of a JSON tree.
func places(tree any) (all []func(any)) {
	switch tree := tree.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			all = append(append(all, func(v any) { tree[key] = v }), places(tree[key])...)
		}
	case []any:
		for i := range tree {
			all = append(append(all, func(v any) { tree[i] = v }), places(tree[i])...)
		}
	}
	return all
}

// Changing bytes seldom leaves evidence that can be read, so this changes values:
// each three bytes of the input choose a place, and what to put there.
func FuzzEvidence(f *testing.F) {
	var file struct{ Targets []json.RawMessage }
	text, err := os.ReadFile("testdata/stored/1/evidence.json")
	db, errDB := upstream.Embedded()
	if err := errors.Join(err, json.Unmarshal(text, &file), errDB); err != nil {
		f.Fatal(err)
	}
	// Without their trials they are much smaller, and run faster.
	for _, whole := range file.Targets {
		var target map[string]json.RawMessage
		_ = json.Unmarshal(whole, &target) // it was decoded above
		delete(target, "trials")
		small, _ := json.Marshal(target)
		file.Targets = append(file.Targets, small, small, small)
	}
	values := []any{nil, nil, "", "AAAA", "workload", "mediator", 0, -1, 1 << 40, true, []any{}, []any{nil}, []any{map[string]any{}}, map[string]any{}}
	for i := range file.Targets {
		f.Add(uint8(i), bytes.Repeat([]byte{0, 0, 0, 9, 9, 0, 1, 7, byte(i), 200, 3, 1}, 1+i))
	}
	f.Fuzz(func(t *testing.T, which uint8, changes []byte) {
		var tree any
		dec := json.NewDecoder(bytes.NewReader(file.Targets[int(which)%len(file.Targets)]))
		dec.UseNumber()
		_ = dec.Decode(&tree) // it was decoded above
		all := places(tree)
		for ; len(changes) >= 3; changes = changes[3:] {
			all[int(binary.LittleEndian.Uint16(changes))%len(all)](values[int(changes[2])%len(values)])
		}
		// A value of the wrong type is left out, and the rest is still judged.
		var ev evidence.Target
		changed, _ := json.Marshal(tree)
		_ = json.Unmarshal(changed, &ev)
		judged := assess.Target(ev, assess.Options{Advisories: db, AsOf: db.Date()})
		if n := len(judged.Checks.Family("primitive")); n != len(catalog.Primitives) {
			t.Errorf("%d primitives", n)
		}
	})
}
