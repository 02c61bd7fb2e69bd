package plaintext

import "testing"

func TestClean(t *testing.T) {
	for _, text := range []string{"é\n", "é\r\n", "\ufeffé\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		if got := Clean([]byte(text)); string(got) != "é\n" {
			t.Errorf("%q became %q", text, got)
		}
	}
}
