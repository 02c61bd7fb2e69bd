package catalog

import (
	"cmp"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

var answerScale = Scale{{report.Qualifies}, {report.WithCaveats}, {report.DoesNotQualify}}

// Question is how a check is answered from a target's other checks.
type Question struct {
	// Label is the question in a few words.
	Label string
	// Rule is asked twice: with all that is unmeasured in the sandbox's favour,
	// and with all of it against. Only an answer that both give stands.
	Rule func(Facts) Verdict
	// Mixed lists the checks and families behind an answer that both a sandbox's
	// settings and upstream can move. A change in it goes with those that did.
	Mixed []report.ID
	// OfEngine marks a question that has no answer where there is no sandbox.
	OfEngine bool
}

// Verdict is an answer, and the sentence that decided it.
type Verdict struct {
	Result         report.Result
	Reason, Remedy string
}

// Worst returns the first of the worst verdicts.
func Worst(verdicts ...Verdict) Verdict {
	return slices.MaxFunc(verdicts, func(a, b Verdict) int {
		x, _ := answerScale.Rank(a.Result)
		y, _ := answerScale.Rank(b.Result)
		return cmp.Compare(x, y)
	})
}

// Facts are a target's checks, and what to assume of those that are unmeasured.
type Facts struct {
	report.Checks
	assumeWorst bool
	// paper leaves out this project's additions to the paper's rules.
	paper bool
	// doubts collects the unmeasured checks that the answer rested on.
	doubts *report.Checks
}

// Against reports whether to assume the bad fact that a check leaves open.
func (f Facts) Against(c report.Check) bool {
	*f.doubts = append(*f.doubts, c)
	return f.assumeWorst
}

// atLeast reports whether a count, of which less is better, reaches n.
func (f Facts) atLeast(c report.Check, n int) bool {
	if low, high := c.Bounds(); low >= n || high < n {
		return low >= n
	}
	return f.Against(c)
}

// OpenChecks gives a verdict for each of the checks that falls short: a caveat,
// unless it is grave.
func (f Facts) OpenChecks(ids ...report.ID) (verdicts []Verdict) {
	for _, id := range ids {
		c := f.Get(id)
		switch severity := SeverityOf(c); {
		case severity == Good, severity == NotKnown && !f.Against(c):
		case severity == Grave, severity == NotKnown && Describe(id).Grave:
			verdicts = append(verdicts, Verdict{report.DoesNotQualify, c.Reason, c.Remedy})
		default:
			verdicts = append(verdicts, Verdict{report.WithCaveats, c.Reason, c.Remedy})
		}
	}
	return verdicts
}

// Answer answers the entry's question for a live sandbox.
func (e Entry) Answer(checks report.Checks) report.Check {
	c := e.answer(checks, false)
	switch {
	case !NoSandbox(checks) || c.Result == report.DoesNotQualify:
		return c
	case e.Question.OfEngine:
		return report.Missing(e.ID, NotASandbox)
	}
	return report.Check{ID: e.ID, Result: report.DoesNotQualify, Reason: NotASandbox}
}

// PaperMatrix answers the paper's four questions by its rules alone.
func PaperMatrix(checks report.Checks) (answers report.Checks) {
	for _, id := range IDs(MatrixFamily) {
		answers = append(answers, Describe(id).answer(checks, true))
	}
	return answers
}

func (e Entry) answer(checks report.Checks, paper bool) report.Check {
	var doubts report.Checks
	best := e.Question.Rule(Facts{checks, false, paper, new(report.Checks)})
	worst := e.Question.Rule(Facts{checks, true, paper, &doubts})
	c := report.Check{ID: e.ID, Result: best.Result, Reason: best.Reason, Remedy: best.Remedy}
	if best.Result != worst.Result {
		c.Result, c.Best, c.Worst, c.Reason = report.Unmeasured, best.Result, worst.Result, doubts[0].Reason
	}
	return c
}
