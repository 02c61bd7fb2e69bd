package findings

import (
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file makes one finding of the limits that are missing, and one of the routes.

// Unlimited names what nothing limits, as in "memory, tasks or disk".
func Unlimited(checks report.Checks) string {
	names := checks.Family(catalog.LimitFamily).With(report.Unlimited).Names()
	return strings.Replace(prose.Or(names), "cpu", "CPU", 1)
}

// missingLimits gives the fix for memory and tasks, which can stop the host at
// once. The rest are for when those are limited.
func missingLimits(checks report.Checks) []Finding {
	missing, harm := checks.Family(catalog.LimitFamily).With(report.Unlimited), catalog.HarmLeak
	if urgent := missing.Where(func(c report.Check) bool { return c.ID == catalog.MemoryLimit || c.ID == catalog.TaskLimit }); len(urgent) > 0 {
		missing, harm = urgent, catalog.HarmOpen
	}
	if len(missing) == 0 {
		return nil
	}
	fix := ""
	for _, c := range missing {
		fix = together(fix, c.Remedy)
	}
	what := Unlimited(checks)
	return []Finding{{
		Check: missing[0].ID, Text: "Nothing limits its use of " + what + ".", Remedy: fix,
		Brief: "no limit on " + what, Harm: harm,
	}}
}

// together joins two fixes, and says once the words that both start and end with:
// "Add --memory=2g --pids-limit=512."
func together(a, b string) string {
	x, y := strings.Fields(strings.TrimSuffix(a, ".")), strings.Fields(strings.TrimSuffix(b, "."))
	start, end := 0, 0
	for start < min(len(x), len(y)) && x[start] == y[start] {
		start++
	}
	if start > 0 && len(x[start-1]) == len("-p") && x[start-1][0] == '-' {
		start-- // each value needs its flag
	}
	for end < min(len(x), len(y))-start && x[len(x)-1-end] == y[len(y)-1-end] {
		end++
	}
	switch {
	case a == b:
		return a
	case start == 0 || start == len(y) || strings.Contains(a+b, ". "):
		return strings.TrimSpace(a + " " + b)
	case strings.HasPrefix(y[start], "-"):
		return strings.Join(slices.Concat(x[:len(x)-end], y[start:]), " ") + "."
	}
	return strings.Join(slices.Concat(x[:len(x)-end], []string{"and"}, y[start:]), " ") + "."
}

// Routes names where a route or a proxy may lead that was not tried.
func Routes(checks report.Checks) (to []string) {
	for _, d := range slices.Backward(catalog.Destinations) {
		if checks.Get(d.ID).Result == report.Routed && d.ID != catalog.Endpoints {
			to = append(to, d.Name)
		}
	}
	return to
}

// untriedRoutes tells of them all at once. Beside the host's own network they
// are no news.
func untriedRoutes(checks report.Checks) []Finding {
	routed, to := checks.With(report.Routed), Routes(checks)
	if len(routed) == 0 || catalog.FallsShort(checks.Get(catalog.HostNetwork)) {
		return nil
	}
	f := ofCheck(routed[len(routed)-1])
	if i := slices.IndexFunc(routed, func(c report.Check) bool { return c.ID == catalog.Internet }); i >= 0 {
		f = ofCheck(routed[i])
	}
	if len(to) > 1 {
		f.Text = "It has a route or a proxy, which may lead to " + prose.Or(to) + ". --dial-host and --dial try the firewall."
	}
	return []Finding{f}
}
