package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// differing keeps the causes whose two sides differ.
func differing(target string, causes ...report.Cause) []report.Cause {
	causes = slices.DeleteFunc(causes, func(c report.Cause) bool { return c.Old == c.New })
	for i, c := range causes {
		causes[i] = report.Cause{Target: target, What: c.What, Old: cmp.Or(c.Old, "unknown"), New: cmp.Or(c.New, "unknown")}
	}
	return causes
}

func reportCauses(old, now *report.Report) []report.Cause {
	date := func(r *report.Report) string {
		if r.Database == nil {
			return ""
		}
		return r.Database.Date.String()
	}
	return differing("",
		report.Cause{What: "sandgauge version", Old: old.Tool, New: now.Tool},
		report.Cause{What: "database date", Old: date(old), New: date(now)})
}

// circumstances lists what a target's results depend on, beside its settings.
func circumstances(t report.Target) map[string]string {
	facts := map[string]string{"engine": strings.TrimSpace(t.Engine.Name + " " + t.Engine.Version)}
	if p := t.Engine.Package; p != nil {
		facts["engine package"] = p.Version
	}
	if h := t.Host; h != nil {
		facts["host kernel"], facts["architecture"], facts["user"] = h.Kernel, h.Arch, "not root"
		if h.Root {
			facts["user"] = "root"
		}
	}
	return facts
}

func targetCauses(was, now report.Target) []report.Cause {
	before, after := circumstances(was), circumstances(now)
	var causes []report.Cause
	for _, what := range []string{"engine", "engine package", "host kernel", "architecture", "user"} {
		if what != "engine package" || before["engine"] == after["engine"] {
			causes = append(causes, report.Cause{What: what, Old: before[what], New: after[what]})
		}
	}
	return differing(now.Name, causes...)
}
