package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

const noDisk = "no disk to fill"

// limitsCell gives each limit that there is, with its value.
func limitsCell(t report.Target) Cell {
	limits := t.Checks.Family(catalog.LimitFamily)
	var parts []string
	for _, c := range limits.With(report.Limited) {
		parts = append(parts, limitWords(c))
	}
	unknown := limits.With(report.Unmeasured)
	switch {
	case len(unknown) == len(limits):
		return unknownCell
	case len(parts)+len(unknown) == 0:
		return Cell{"none", Caveat}
	case len(unknown) == 0 && slices.Equal(parts, []string{noDisk}):
		return Cell{"none, but it has " + noDisk, Caveat}
	}
	for _, name := range unknown.Names() {
		parts = append(parts, name+"?")
	}
	return Cell{Text: strings.Join(parts, ", ")}
}

func limitWords(c report.Check) string {
	n, valued := c.Limit()
	switch {
	case !valued:
		return c.Name()
	case c.ID == catalog.TaskLimit:
		return prose.Count(n, "task")
	case c.ID == catalog.CPULimit:
		return prose.Count(strconv.FormatFloat(float64(n)/1000, 'f', -1, 64), "CPU")
	case c.ID == catalog.DiskLimit && n == 0:
		return noDisk
	case c.ID != catalog.MemoryLimit && c.ID != catalog.DiskLimit:
		return fmt.Sprint(c.Name(), " ", n)
	case n >= 1024 && n%1024 == 0:
		return fmt.Sprintf("%d GiB of %s", n/1024, c.Name())
	}
	return fmt.Sprintf("%d MiB of %s", n, c.Name())
}
