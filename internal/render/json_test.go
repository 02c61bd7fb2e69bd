package render

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

func TestJSONByTargetIsTheWholeDocument(t *testing.T) {
	const posing = "\n  \"targets\": []\u202e"
	r := &report.Report{Tool: posing, Warnings: []string{posing}}
	for range 3 {
		var whole, pieces strings.Builder
		if err := writeJSON(&whole, r); err != nil {
			t.Fatal(err)
		}
		if err := JSON(&pieces, r, Options{}); err != nil || pieces.String() != whole.String() {
			t.Errorf("%v: got\n%s\nwant\n%s", err, &pieces, &whole)
		}
		r.Targets = append(r.Targets, report.Target{Name: posing, Checks: report.Checks{report.Missing("a/b", posing)}})
	}
}
