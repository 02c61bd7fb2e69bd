package report

import (
	"math"
	"slices"
)

// Result is the outcome of a check. Package catalog says which results each
// check can have, and which are better.
type Result string

// Results that any kind of check may have.
const (
	Measured   Result = "measured"
	Unmeasured Result = "unmeasured"
)

// Results of primitive/* and surface/ceiling.
const (
	Absent    Result = "absent"
	Denied    Result = "denied"
	Reachable Result = "reachable"
	Unbounded Result = "unbounded"
)

// Results of exposure/* and reach/*.
const (
	Closed Result = "closed"
	Open   Result = "open"
)

// Routed lies between Closed and Open: there is a way, and it was not tried.
const Routed Result = "routed"

// Results of limit/*.
const (
	Limited   Result = "limited"
	Unlimited Result = "unlimited"
)

// Results of leak/*.
const (
	Unreadable   Result = "unreadable"
	Virtualized  Result = "virtualized"
	Inconclusive Result = "inconclusive"
	Leak         Result = "leak"
)

// Results of layer/*.
const (
	Applied       Result = "applied"
	Stackable     Result = "stackable"
	StackRedeploy Result = "stack-redeploy"
	Off           Result = "off"
	Ignored       Result = "ignored"
	Breaks        Result = "breaks"
	NotExposed    Result = "not-exposed"
	Skipped       Result = "skipped"
)

// Results of cve/*.
const (
	NotAffected Result = "not-affected"
	Unknown     Result = "unknown"
	Affected    Result = "affected"
)

// Results of cadence/verdict.
const (
	Current  Result = "current"
	Moderate Result = "moderate"
	Frozen   Result = "frozen"
	Opaque   Result = "opaque"
	WontFix  Result = "wont-fix"
)

// Results of matrix/*.
const (
	Qualifies      Result = "qualifies"
	WithCaveats    Result = "with-caveats"
	DoesNotQualify Result = "does-not-qualify"
)

// Check is one judged fact about a target.
type Check struct {
	ID     ID     `json:"id"`
	Result Result `json:"result"`
	// Value is a number or a string.
	Value any `json:"value,omitempty"`
	// Min and Max replace Value for a count known only within bounds.
	Min *int `json:"min,omitempty"`
	Max *int `json:"max,omitempty"`
	// Best and Worst give the range of an unmeasured verdict.
	Best  Result `json:"best,omitempty"`
	Worst Result `json:"worst,omitempty"`
	// Kernel says whose kernel answered a primitive.
	Kernel Kernel `json:"kernel,omitempty"`
	Errno  string `json:"errno,omitempty"`
	// Cause says why a fact leaks, or what refused a primitive.
	Cause string `json:"cause,omitempty"`
	// Grave marks an open exposure that makes the engine irrelevant.
	Grave bool `json:"grave,omitempty"`
	// Inherited marks a layer that came from sandgauge's own process.
	Inherited bool      `json:"inherited,omitempty"`
	Advisory  *Advisory `json:"advisory,omitempty"`
	Syscalls  *Syscalls `json:"syscalls,omitempty"`
	Refusals  *Refusals `json:"refusals,omitempty"`
	// Items holds all that a check of what is within reach has found.
	Items Grants `json:"items,omitempty"`
	// Reason is the sentence that decided the result. For an unmeasured check
	// it says how to get the measurement.
	Reason string `json:"reason,omitempty"`
	// Remedy says what to do about a bad result on this target.
	Remedy string `json:"remedy,omitempty"`
}

// ClassEscape is the class of an advisory that crosses to the host.
const ClassEscape = "Escape"

// Advisory describes the flaw behind a cve/* check.
type Advisory struct {
	// Class is Escape, HostLeak, HostDoS, PeerDoS, InternalEsc, other or
	// unclassified.
	Class string `json:"class"`
	// Extent is "limited" or "potential" for an Escape that is less than a
	// full one.
	Extent string `json:"extent,omitempty"`
	// ClassSource is "paper", "model-labelled" or "user".
	ClassSource string   `json:"class_source,omitempty"`
	Summary     string   `json:"summary,omitempty"`
	Aliases     []string `json:"aliases,omitempty"`
	Disclosed   Date     `json:"disclosed,omitzero"`
	// Exploited is the day on which CISA listed it as exploited in the wild.
	Exploited Date `json:"exploited,omitzero"`
	// FixedIn is the lowest release above the judged version with the fix.
	FixedIn string `json:"fixed_in,omitempty"`
	FixedOn Date   `json:"fixed_on,omitzero"`
}

// Measure returns a measured check with a value.
func Measure[T int | string](id ID, value T, reason string) Check {
	return Check{ID: id, Result: Measured, Value: value, Reason: reason}
}

// Between returns a count that lies between low and high, both included.
func Between(id ID, low, high int, reason string) Check {
	if low == high {
		return Measure(id, low, reason)
	}
	return Check{ID: id, Result: Measured, Min: &low, Max: &high, Reason: reason}
}

// Missing returns an unmeasured check. The reason says how to get it.
func Missing(id ID, reason string) Check {
	return Check{ID: id, Result: Unmeasured, Reason: reason}
}

// Int returns the check's value if it is an exactly measured number.
func (c Check) Int() (int, bool) {
	if c.Result != Measured {
		return 0, false
	}
	switch v := c.Value.(type) {
	case int:
		return v, true
	case float64: // as decoded from JSON
		return int(v), true
	}
	return 0, false
}

// Limit returns the value of a limited check, if it has one.
func (c Check) Limit() (int, bool) {
	n, valued := Check{Result: Measured, Value: c.Value}.Int()
	return n, valued && c.Result == Limited
}

// Bounds returns the range in which a count lies. With nothing known, that is
// 0 to math.MaxInt.
func (c Check) Bounds() (low, high int) {
	if n, ok := c.Int(); ok {
		return n, n
	}
	low, high = 0, math.MaxInt
	if c.Min != nil {
		low = *c.Min
	}
	if c.Max != nil {
		high = *c.Max
	}
	return low, high
}

// Text returns the check's value if it is a string.
func (c Check) Text() string {
	s, _ := c.Value.(string)
	return s
}

// Name returns the part of the id after its family.
func (c Check) Name() string { return c.ID.Name() }

// FullEscape reports whether a cve/* check is of an Escape that is neither
// limited nor potential.
func (c Check) FullEscape() bool {
	return c.Advisory != nil && c.Advisory.Class == ClassEscape && c.Advisory.Extent == ""
}

// Checks is a target's flat list of checks.
type Checks []Check

// Get returns the check with the given id. One that is not in the list comes
// back unmeasured, so that a missing check can never pass for a good one.
func (cs Checks) Get(id ID) Check {
	for i := range cs {
		if cs[i].ID == id {
			return cs[i]
		}
	}
	return Missing(id, "not in this report")
}

// Family returns the checks of some families.
func (cs Checks) Family(families ...Family) Checks {
	return cs.Where(func(c Check) bool { return c.ID.In(families...) })
}

// Has reports whether the list has a check with the given id.
func (cs Checks) Has(id ID) bool {
	return slices.ContainsFunc(cs, func(c Check) bool { return c.ID == id })
}

// With returns the checks that have one of the results.
func (cs Checks) With(results ...Result) Checks {
	return cs.Where(func(c Check) bool { return slices.Contains(results, c.Result) })
}

// Where returns the checks that keep accepts.
func (cs Checks) Where(keep func(Check) bool) Checks {
	kept := make([]int, 0, 256) // a check is large, and so is copied once
	for i := range cs {
		if keep(cs[i]) {
			kept = append(kept, i)
		}
	}
	out := slices.Grow(Checks(nil), len(kept))
	for _, i := range kept {
		out = append(out, cs[i])
	}
	return out
}

// Names returns the name of each check.
func (cs Checks) Names() []string {
	names := make([]string, len(cs))
	for i, c := range cs {
		names[i] = c.Name()
	}
	return names
}
