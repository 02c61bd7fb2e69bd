package cgroupfile

import (
	"strings"
	"testing"
)

func TestLimit(t *testing.T) {
	const none = -1
	for _, c := range []struct {
		of   Controller
		text string
		want int
	}{
		{Pids, "64", 64}, {Pids, "0", 0}, {Pids, "max", none}, {Pids, "", none},
		{Memory, "268435456", 256}, {Memory, "max", none},
		{CPU, "50000 100000", 500}, {CPU, "max 100000", none}, {CPU, "-1\n100000", none}, {CPU, "5 0", none}, {CPU, "5", none},
		{CPUSet, "0-3,8", 5000}, {CPUSet, "2", 1000}, {CPUSet, "", none},
	} {
		if got, ok := c.of.Limit(strings.Fields(c.text)); ok != (c.want != none) || ok && got != c.want {
			t.Errorf("%s %q: %d, %v", c.of.Name, c.text, got, ok)
		}
	}
}
