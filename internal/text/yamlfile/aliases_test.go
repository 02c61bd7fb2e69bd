package yamlfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestAliasesAreBounded(t *testing.T) {
	repeated := func(value string, times int) string {
		return "a: &a " + value + "\nb: [" + strings.Repeat("*a, ", times) + "]"
	}
	nested := "n0: &n0 []\n"
	for i := range 80 {
		nested += fmt.Sprintf("n%d: &n%[1]d [*n%d, *n%[2]d]\n", i+1, i)
	}
	for name, tc := range map[string]struct{ text, want string }{
		"a few":       {repeated(strings.Repeat("word ", 200), 1000), ""},
		"a long text": {repeated(strings.Repeat("word ", 40_000), 300), "f: line 2: its aliases repeat more than the limit of 4 MiB"},
		"a long list": {repeated("["+strings.Repeat("x,", 10_000)+"]", 300), "repeat more than"},
		"nested":      {nested, "repeat more than"},
		"a loop":      {"a: &a [*a]", "f: line 1: the alias *a is not of a value that ends before it"},
	} {
		_, err := Parse("f", []byte(tc.text))
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}
