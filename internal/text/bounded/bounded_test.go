package bounded

import (
	"bytes"
	"io"
	"slices"
	"testing"
)

func TestWhatIsKept(t *testing.T) {
	text := make([]byte, 3*kept)
	for i := range text {
		text[i] = byte(i % 251)
	}
	for _, size := range []int{1, 1000, len(text)} {
		var head Head
		var tail Tail
		fits, over := Whole{Limit: len(text)}, Whole{Limit: len(text) - 1}
		var refused error
		for part := range slices.Chunk(text, size) {
			if _, err := io.MultiWriter(&head, &tail, &fits).Write(part); err != nil {
				t.Fatal(err)
			}
			_, refused = over.Write(part)
		}
		if !bytes.Equal(head, text[:kept]) || !bytes.Equal(tail, text[2*kept:]) || !bytes.Equal(fits.Data, text) || fits.Over {
			t.Errorf("in parts of %d: kept %d, %d and %d bytes", size, len(head), len(tail), len(fits.Data))
		}
		if refused == nil || !over.Over {
			t.Errorf("in parts of %d: one byte too many was taken", size)
		}
	}
}
