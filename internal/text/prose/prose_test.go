package prose

import "testing"

func TestWording(t *testing.T) {
	words := []string{"a", "b", "c", "d"}
	for _, tc := range [][2]string{
		{Count(0, "leak"), "0 leaks"}, {Count(1, "leak"), "1 leak"}, {Count("1", "leak"), "1 leak"}, {Count("1 to 2", "leak"), "1 to 2 leaks"},
		{Some(nil, 3), ""}, {Some(words, 4), "a, b, c, d"}, {Some(words, 3), "a, b and 2 more"},
		{AndMore("a", 0), "a"}, {AndMore("a", 1), "a and 1 more"},
	} {
		if tc[0] != tc[1] {
			t.Errorf("got %q, want %q", tc[0], tc[1])
		}
	}
}
