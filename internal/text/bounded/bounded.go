// Package bounded collects another program's output in a fixed amount of memory.
package bounded

import "bytes"

// kept is how much of an error text is enough to quote from.
const kept = 4 << 10

// Head keeps the start of what is written to it.
type Head []byte

func (h *Head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), kept-len(*h))]...)
	return len(p), nil
}

// Tail keeps the end of what is written to it.
type Tail []byte

func (t *Tail) Write(p []byte) (int, error) {
	*t = append(*t, p[max(0, len(p)-kept):]...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(p), nil
}

// Whole keeps all that is written to it, and fails once that is over Limit.
type Whole struct {
	Limit int
	Data  []byte
	Over  bool
}

func (w *Whole) Write(p []byte) (int, error) {
	if w.Over = w.Over || len(w.Data)+len(p) > w.Limit; w.Over {
		return 0, bytes.ErrTooLarge
	}
	w.Data = append(w.Data, p...)
	return len(p), nil
}
