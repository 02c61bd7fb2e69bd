//go:build lab

package suite

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/lab/planted"
)

// outcome is how a run of sandgauge ended.
type outcome struct {
	stdout, stderr string
	code           int
}

func (u user) sandgauge(t *testing.T, args ...string) outcome {
	t.Helper()
	for try := 1; ; try++ {
		cmd := u.command(slices.Concat([]string{"sandgauge"}, args)...)
		var stdout, stderr bytes.Buffer
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		if err := cmd.Run(); cmd.ProcessState == nil {
			t.Fatal(err)
		}
		if !guestDied(t, try, stderr.String()) {
			return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
		}
	}
}

// audited is the report of one target.
type audited struct {
	report.Target
	outcome
}

func auditArgs(args ...string) []string {
	return slices.Concat([]string{"audit", "--format", "json", "--timeout", patience.String()}, args)
}

// audits holds a function for each command line that yields its outcome.
var audits sync.Map

// audit audits one target, which must be measured and must keep every planted
// value out of its report. Tests that ask for the same audit share one run.
func (u user) audit(t *testing.T, args ...string) audited {
	t.Helper()
	run, _ := audits.LoadOrStore(fmt.Sprintf("%d %q", u, args), sync.OnceValue(func() outcome { return u.sandgauge(t, auditArgs(args...)...) }))
	o := run.(func() outcome)()
	for _, value := range planted.All() {
		if strings.Contains(o.stdout, value) && !slices.Contains(args, "--show-values") {
			t.Errorf("the report of %q holds the host's %s", args, value)
		}
	}
	return decode(t, o)
}

func decode(t *testing.T, o outcome) audited {
	t.Helper()
	var r report.Report
	if err := json.Unmarshal([]byte(o.stdout), &r); err != nil || o.code != 0 || len(r.Targets) != 1 {
		t.Fatalf("exit %d, %d targets (%v)\n%s", o.code, len(r.Targets), err, o.stderr)
	}
	return audited{r.Targets[0], o}
}

// want holds checks to their result or, if they are measured, to their value.
type want map[string]any

func (a audited) expect(t *testing.T, checks want) {
	t.Helper()
	for id, expected := range checks {
		c := a.Checks.Get(report.ID(id))
		got := string(c.Result)
		if c.Result == report.Measured {
			got = fmt.Sprint(c.Value)
		}
		if got != fmt.Sprint(expected) {
			t.Errorf("%s: %s is %s, want %v (%s)", a.Name, id, got, expected, c.Reason)
		}
	}
}

// number returns a check's value, which must be known exactly.
func (a audited) number(t *testing.T, id string) int {
	t.Helper()
	n, ok := a.Checks.Get(report.ID(id)).Int()
	if !ok {
		t.Fatalf("%s: %s has no exact value: %+v", a.Name, id, a.Checks.Get(report.ID(id)))
	}
	return n
}
