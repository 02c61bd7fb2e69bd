package cgroupfile

import (
	"strings"
	"testing"
)

func FuzzLimit(f *testing.F) {
	for _, seed := range []string{"max", "1024", "50000 100000", "-1 100000", "0-3,8", "1 0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, c := range []Controller{Pids, Memory, CPU, CPUSet} {
			if n, limited := c.Limit(strings.Fields(text)); limited && n < 0 {
				t.Errorf("%s: the limit is %d", c.Name, n)
			}
		}
	})
}
