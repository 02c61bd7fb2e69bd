package manifest

import (
	"encoding/json"
	"strings"
	"testing"
)

// The right side is what kubectl 1.32 prints, with patch --local.
func TestScalarsAreKubectls(t *testing.T) {
	for written, want := range map[string]string{
		"yes": "true", "Off": "false", "n": "false", `"yes"`: `"yes"`, "!!str no": `"no"`, "1000660000": "1000660000", "9007199254740993": "9007199254740993",
		"0644": "420", "0x10": "16", "1e3": "1000", "0.5": "0.5", "500m": `"500m"`, "2024-01-02": `"2024-01-02"`, "~": "null",
		"{1: a, on: b}": `{"1":"a","true":"b"}`, "{<<: {a: 1}, b: 2}": `{"a":1,"b":2}`,
	} {
		objects, err := Objects([]byte("v: " + written))
		if err != nil {
			t.Fatalf("%s: %v", written, err)
		}
		if got, _ := json.Marshal(objects[0]["v"]); string(got) != want {
			t.Errorf("%s: got %s, want %s", written, got, want)
		}
	}
}

func TestAliasesCannotFillTheMemory(t *testing.T) {
	document := func(aliases int) string {
		return "---\na: &a " + strings.Repeat("x", 10_000) + "\nb: [" + strings.Repeat("*a,", aliases) + "]\n"
	}
	for _, text := range []string{document(100_000), strings.Repeat(document(300), 40), "a: &a [*a]"} {
		if _, err := Objects([]byte(text)); err == nil || !strings.Contains(err.Error(), "alias") {
			t.Errorf("%.20s: %v", text, err)
		}
	}
	if _, err := Objects([]byte(document(20))); err != nil {
		t.Error(err)
	}
}
