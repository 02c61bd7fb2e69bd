package jsonc

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestDeepNestingIsRefused(t *testing.T) {
	if _, err := Parse([]byte(strings.Repeat("[", 1<<20))); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Error(err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("\ufeff{\"a\": [1, /* b */ \"c\",],} // d"))
	f.Fuzz(func(t *testing.T, data []byte) {
		// encoding/json has a lower limit of its own on nesting.
		if value, err := Parse(data); err == nil && len(data) < 10_000 && !json.Valid(value.Pack()) {
			t.Errorf("%q is no JSON", value.Pack())
		}
	})
}
