package report

import (
	"fmt"
	"math"
	"slices"
)

// Status is the outcome of a requirement, or of a whole gate.
type Status string

// The outcomes. A gate as a whole is never Waived.
const (
	Passed Status = "passed"
	Failed Status = "failed"
	// Unproven means that the evidence for it is missing.
	Unproven Status = "unmeasured"
	Waived   Status = "waived"
)

// Ids of what a gate requires beside the checks.
const (
	GateTarget      ID = "gate/target"
	GateDatabaseAge ID = "gate/database-age"
	GateWaiver      ID = "gate/waiver"
)

// Gate is the verdict of a policy, a baseline or both.
type Gate struct {
	Status Status `json:"status"`
	// AsOf is the day on which waivers and the database's age were judged.
	AsOf Date `json:"as_of"`
	// Policy and Baseline are the names of the files.
	Policy       string        `json:"policy,omitempty"`
	Baseline     string        `json:"baseline,omitempty"`
	Requirements []Requirement `json:"requirements"`
	Warnings     []string      `json:"warnings,omitempty"`
}

// Origin says what made a requirement.
type Origin string

// The origins.
const (
	FromPolicy   Origin = "policy"
	FromBaseline Origin = "baseline"
)

// Requirement is one thing that a gate asked, and the answer.
type Requirement struct {
	// Target is empty for a requirement on the whole report.
	Target string `json:"target,omitempty"`
	Check  ID     `json:"check"`
	Status Status `json:"status"`
	Origin Origin `json:"origin"`
	// Line is that of the rule in the policy.
	Line     int     `json:"line,omitempty"`
	Found    string  `json:"found"`
	Required string  `json:"required"`
	Reason   string  `json:"reason,omitempty"`
	Remedy   string  `json:"remedy,omitempty"`
	Waiver   *Waiver `json:"waiver,omitempty"`
}

// Waiver is why a failure was let through, and up to which day.
type Waiver struct {
	Reason  string `json:"reason"`
	Expires Date   `json:"expires"`
}

// With returns the requirements that have one of the statuses, in the order of
// the statuses.
func (g *Gate) With(statuses ...Status) []Requirement {
	var out []Requirement
	for _, status := range statuses {
		for _, q := range g.Requirements {
			if q.Status == status {
				out = append(out, q)
			}
		}
	}
	return out
}

// Decide sets the gate's status. A failure wins over missing evidence, and a
// gate that asked nothing has proved nothing.
func (g *Gate) Decide() {
	has := func(s Status) bool {
		return slices.ContainsFunc(g.Requirements, func(q Requirement) bool { return q.Status == s })
	}
	switch {
	case has(Failed):
		g.Status = Failed
	case has(Unproven) || len(g.Requirements) == 0:
		g.Status = Unproven
	default:
		g.Status = Passed
	}
}

// Scope says which changes a comparison answers for.
type Scope string

// The scopes.
const (
	ScopeAll Scope = "all"
	// ScopeConfig is what a sandbox's settings decide.
	ScopeConfig Scope = "config"
	// ScopeUpstream is what advisories, releases and the calendar decide.
	ScopeUpstream Scope = "upstream"
)

// Diff holds what changed since a baseline.
type Diff struct {
	Scope Scope `json:"scope"`
	// Since is the day as of which the baseline was judged.
	Since   Date     `json:"since"`
	Changes []Change `json:"changes"`
	// Causes lists what else differs, and so may lie behind the changes.
	Causes []Cause `json:"causes,omitempty"`
	// OutOfScope counts the regressions that Scope left out.
	OutOfScope int `json:"out_of_scope,omitempty"`
}

// ChangeKind says which way a check moved.
type ChangeKind string

// The kinds of change. Changed is neither better nor worse.
const (
	Worse   ChangeKind = "worse"
	Lost    ChangeKind = "no-longer-measured"
	New     ChangeKind = "new"
	Better  ChangeKind = "better"
	Changed ChangeKind = "changed"
)

// Change is one check of one target, before and after.
type Change struct {
	Target string     `json:"target"`
	Check  ID         `json:"check"`
	Kind   ChangeKind `json:"kind"`
	// Regression is set if the change fails a gate: it is worse, no longer
	// measured, or new and bad.
	Regression bool   `json:"regression"`
	Old        string `json:"old"`
	New        string `json:"new"`
	Reason     string `json:"reason,omitempty"`
	Remedy     string `json:"remedy,omitempty"`
}

// Cause is a difference in what was measured, where, or with what.
type Cause struct {
	// Target is empty for a difference between the reports as a whole.
	Target string `json:"target,omitempty"`
	What   string `json:"what"`
	Old    string `json:"old"`
	New    string `json:"new"`
}

// Describe puts the check's result into a few words.
func (c Check) Describe() string {
	if n, ok := c.Limit(); ok {
		return fmt.Sprintf("limited to %d", n)
	}
	switch low, high := c.Bounds(); {
	case c.Result == Unmeasured && c.Best != "":
		return fmt.Sprintf("unmeasured (%s to %s)", c.Best, c.Worst)
	case c.Result == Open && c.Grave:
		return "open (grave)"
	case c.Result == Reachable && c.Kernel != "":
		return fmt.Sprintf("reachable (%s kernel)", c.Kernel)
	case c.Result != Measured:
		return string(c.Result)
	case c.Text() != "":
		return c.Text()
	case low == high:
		return fmt.Sprint(low)
	case high == math.MaxInt:
		return fmt.Sprintf("at least %d", low)
	default:
		return fmt.Sprintf("%d to %d", low, high)
	}
}
