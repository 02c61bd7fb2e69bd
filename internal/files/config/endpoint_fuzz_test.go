package config

import (
	"strings"
	"testing"
)

// An endpoint goes into a request to a proxy, so it must be one plain word.
func FuzzEndpoint(f *testing.F) {
	for _, seed := range []string{"DB.internal:5432", "10.0.0.5:0443", "[::ffff:10.0.0.5]:1", "a b:1", "u:p@h:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		endpoint, err := Endpoint(text)
		if err != nil {
			return
		}
		if again, err := Endpoint(endpoint); err != nil || again != endpoint || strings.ContainsAny(endpoint, " \r\n@/") {
			t.Errorf("%q becomes %q, and then %q (%v)", text, endpoint, again, err)
		}
	})
}
