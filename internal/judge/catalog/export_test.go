package catalog

import "testing"

// AddFamilies extends the catalog until the test ends.
func AddFamilies(t *testing.T, more ...Family) {
	was, extended := current, newIndex(append(families(), more...))
	current = func() *index { return extended }
	t.Cleanup(func() { current = was })
}
