package harden

import (
	"testing"

	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

func TestAChangeThatLeavesItsFindingSaysSo(t *testing.T) {
	made := tighten.Changes{{Kind: tighten.Hide, Name: "/a"}, {Kind: tighten.Hide, Name: "/b"}, {Kind: tighten.ReadOnly, Name: "/c"}, {Kind: tighten.ReadOnly, Name: "/d"}}
	var listed []report.Tightening
	for _, c := range made {
		listed = append(listed, report.Tightening{Setting: c.String(), Result: report.Applied})
	}
	noteStillOpen(listed, made, tighten.Changes{made[1], made[2], {Kind: tighten.Hide, Name: "/d"}})
	for i, open := range []bool{false, true, true, false} {
		if (listed[i].Reason != "") != open {
			t.Errorf("%+v", listed[i])
		}
	}
}
