package pin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sandgauge/sandgauge/internal/advisory/installed"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// Driver marks a target that comes from a product's history.
const Driver = "pin"

// lastBump returns the latest change of the pinned value.
func (h *History) lastBump() (change Change, oldest bool) {
	for i, c := range slices.Backward(h.Changes) {
		if c.Bump {
			return c, i == 0
		}
	}
	return h.Changes[0], true
}

// Judge returns the product as a report's target.
func (h *History) Judge(db *upstream.DB, asOf report.Date) report.Target {
	t := report.Target{Name: h.Product, Driver: Driver, Engine: installed.Named(h.Engine, h.Pin.Version)}
	unlisted := ""
	if p := db.Project(h.Engine); p != nil {
		t.Engine.Class, unlisted = p.Class, p.Unlisted(h.Pin.Version)
	}
	bump, oldest := h.lastBump()
	since := report.Measure(catalog.PinSince, bump.Date.String(), "The value last changed in commit "+bump.Short()+".")
	value := report.Measure(catalog.PinValue, h.Pin.Value, fmt.Sprintf("%s:%d in commit %s.", h.Pin.File, h.Pin.Line, h.Head.Short()))
	if oldest && h.Cut != "" {
		since = report.Check{ID: since.ID, Result: report.Unmeasured, Value: since.Value, Reason: h.Cut}
	}
	switch {
	case h.Pin.Value == "":
		why := fmt.Sprintf("The pin was removed on %s. Use --as-of for an earlier day.", bump.Date)
		value, since = report.Missing(value.ID, why), report.Missing(since.ID, why)
	case h.Pin.Version == "":
		t.Checks = report.Checks{report.Missing(catalog.PinVersion, h.Pin.Why)}
	default:
		t.Checks = report.Checks{report.Measure(catalog.PinVersion, h.Pin.Version, "The upstream release that the pin names.")}
	}
	t.Checks = append(report.Checks{value, since}, t.Checks...)
	for _, c := range h.Changes {
		reason := fmt.Sprintf("%s:%d", c.File, c.Line)
		if c.File == "" {
			reason = c.Note
		} else if c.Note != "" {
			reason += "; " + c.Note
		}
		t.Checks = append(t.Checks, report.Measure(catalog.PinHistoryFamily.ID(c.Date.String()+"-"+c.Short()), c.Value, reason))
	}
	t.Checks = slices.Concat(upstream.Describe(t.Engine, cmp.Or(h.Pin.Why, value.Reason)), Rejudge(db, t, asOf), t.Checks)

	t.Checks = append(t.Checks, db.JudgeHost(&t, asOf)...)
	for _, note := range append([]string{h.Cut, h.Caveat, unlisted}, h.Warnings...) {
		if note != "" {
			t.Notes = append(t.Notes, note)
		}
	}
	if idle := asOf.DaysSince(h.Head.Date); idle > 30 {
		t.Notes = append(t.Notes, fmt.Sprintf("The last commit is of %s, %d days before. If the clone is stale, pull first.", h.Head.Date, idle))
	}
	return t
}

// Rejudge returns the upstream checks of a target, taking account of the pin/*
// checks if it has them. It lets a saved report be judged on a later day.
func Rejudge(db *upstream.DB, t report.Target, asOf report.Date) report.Checks {
	since := t.Checks.Get(catalog.PinSince)
	pinned, _ := report.ParseDate(since.Text())
	if pinned.After(asOf) {
		pinned = report.Date{}
	}
	checks := db.JudgePinned(t.Engine, pinned, asOf)
	if len(t.Checks.Family(catalog.PinFamily)) == 0 {
		return checks
	}
	why := ""
	if gap := t.Checks.Family(catalog.PinFamily).Where(func(c report.Check) bool { return c.Result == report.Unmeasured && c.ID != since.ID }); len(gap) > 0 {
		why = gap[0].Reason
	}
	for i := range checks {
		c := &checks[i]
		switch {
		case c.ID == catalog.DaysSinceBump && pinned.IsZero():
			c.Reason = since.Reason
		case c.ID == catalog.DaysSinceBump && since.Result == report.Unmeasured:
			least := asOf.DaysSince(pinned)
			*c = report.Check{ID: c.ID, Result: report.Measured, Min: &least, Reason: "At least. " + since.Reason}
		case c.ID == catalog.DaysSinceBump:
			*c = report.Measure(c.ID, asOf.DaysSince(pinned), "Pinned on "+pinned.String()+".")
		case why != "" && (c.Result == report.Unknown || slices.Contains([]report.ID{catalog.CadenceVerdict, catalog.ReleasesMissed, catalog.DaysUnpatched}, c.ID)):
			c.Reason = why
		case c.ID == catalog.CadenceVerdict && since.Result == report.Unmeasured:
			widen(c, db.JudgePinned(t.Engine, report.DateOf(asOf.Time().AddDate(-100, 0, 0)), asOf).Get(c.ID))
		}
	}
	return checks
}

// widen stretches a verdict to what it would be with a pin of any age.
func widen(c *report.Check, ancient report.Check) {
	if c.Result == report.Frozen || ancient.Result != report.Frozen && ancient.Worst != report.Frozen {
		return
	}
	if c.Result != report.Unmeasured {
		c.Result, c.Best = report.Unmeasured, c.Result
	}
	c.Worst = report.Frozen
	c.Reason += " The clone does not show how long the pin has stood."
}
