package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/diff"
	"github.com/sandgauge/sandgauge/internal/judge/policy"
	"github.com/sandgauge/sandgauge/internal/render"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
	"github.com/sandgauge/sandgauge/policies"
)

// starterPrefix names a starter policy in place of a file.
const starterPrefix = "starter:"

var scopes = []string{string(report.ScopeAll), string(report.ScopeConfig), string(report.ScopeUpstream)}

// gate holds the flags of every command that can fail a build, and what they
// name once loadGate has run.
type gate struct {
	policyPath, baselinePath, scope string
	// pairLone compares two reports of one target each, whatever their names.
	pairLone bool

	policy   *policy.Policy
	baseline *report.Report
}

func (g *gate) bind(cmd *cobra.Command) {
	cmd.Flags().Var(filePath{&g.policyPath}, "policy", "fail unless the policy in `FILE`, or starter:NAME, is met")
	cmd.Flags().Var(filePath{&g.baselinePath}, "baseline", "fail if anything is worse than in `REPORT`")
	g.bindScope(cmd)
}

func (g *gate) bindScope(cmd *cobra.Command) {
	cmd.Flags().StringVar(&g.scope, "scope", "", "compare `SCOPE`: all (the default), config or upstream")
	_ = cmd.RegisterFlagCompletionFunc("scope", cobra.FixedCompletions(scopes, cobra.ShellCompDirectiveNoFileComp))
}

// filePath is a flag that takes one file. An unset variable in a CI script, or
// a second use of the flag, would otherwise switch a gate off in silence.
type filePath struct{ path *string }

func (f filePath) String() string { return *f.path }
func (filePath) Type() string     { return "string" }

func (f filePath) Set(path string) error {
	switch {
	case path == "":
		return errors.New("the file's name is empty")
	case *f.path != "":
		return errors.New("it takes one file, and was given two")
	}
	*f.path = path
	return nil
}

// loadGate reads the policy and the baseline, so that a bad one is found before
// any launch. The policy may also name the advisories in seen.
func (a *app) loadGate(g *gate, o *output, seen ...report.Target) (err error) {
	switch {
	case g.scope != "" && !slices.Contains(scopes, g.scope):
		return fmt.Errorf("unknown scope %q%s", g.scope, suggest.Hint(g.scope, scopes))
	case g.scope != "" && g.baselinePath == "":
		return errors.New("--scope narrows a comparison, and there is no --baseline")
	}
	if err := missingDatabase(); err != nil && g.policyPath+g.baselinePath != "" {
		return fmt.Errorf("%w, and a gate could pass without its advisories; restore the file, or run sandgauge db update", err)
	}
	if g.baselinePath != "" {
		if g.baseline, err = a.openJudged(g.baselinePath, o); err != nil {
			return err
		}
	}
	if g.policyPath != "" {
		g.policy, err = a.openPolicy(g.policyPath, seen)
	}
	return err
}

// openJudged reads a saved report, whatever its date, or judges saved evidence.
func (a *app) openJudged(path string, o *output) (*report.Report, error) {
	r, err := a.openReport(path, &reportFlags{output: output{asOf: o.asOf}})
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for _, t := range r.Targets {
		if names[t.Name] {
			return nil, fmt.Errorf("%s: two targets are called %q, and a gate goes by name", path, t.Name)
		}
		names[t.Name] = true
	}
	return r, nil
}

func (a *app) openPolicy(path string, seen []report.Target) (*policy.Policy, error) {
	read := func() ([]byte, error) { return userfile.Read(path, policy.MaxSize) }
	if name, ok := strings.CutPrefix(path, starterPrefix); ok {
		read = func() ([]byte, error) { return starter(name) }
	}
	data, err := read()
	if err != nil {
		return nil, err
	}
	db, err := a.database()
	if err != nil {
		return nil, err
	}
	var cves []report.ID
	for _, engine := range db.Engines {
		for _, advisory := range engine.Advisories {
			cves = append(cves, engine.Family().ID(advisory.ID))
		}
	}
	for _, t := range seen {
		for _, c := range t.Checks.Where(func(c report.Check) bool { return c.ID.In(catalog.AdvisoryFamilies...) }) {
			cves = append(cves, c.ID)
		}
	}
	slices.Sort(cves)
	return policy.Parse(path, data, slices.Compact(cves))
}

func starter(name string) ([]byte, error) {
	data, ok := policies.Text(name)
	if !ok {
		return nil, fmt.Errorf("there is no starter policy %q%s", name, suggest.Hint(name, policies.Names))
	}
	return data, nil
}

// apply puts the verdict into the report, in place of any earlier one.
func (g *gate) apply(r *report.Report, today report.Date) *report.Report {
	r.Gate, r.Diff = nil, nil
	if g.baseline != nil {
		r.Diff = diff.Reports(g.baseline, r, cmp.Or(report.Scope(g.scope), report.ScopeAll))
	}
	if g.baseline != nil || g.policy != nil {
		r.Gate = policy.Gate(r, g.policy, today)
		r.Gate.Baseline = g.baselinePath
	}
	return r
}

// verdict returns the error of a gate that did not pass, joined with what could
// not be measured. The gate comes first, so that its exit code wins.
func verdict(r *report.Report, unmeasured error) error {
	if r.Gate == nil || r.Gate.Status == report.Passed {
		return unmeasured
	}
	code := exitUnmeasured
	if r.Gate.Status == report.Failed {
		code = exitGate
	}
	err := fail(code, errors.New(render.Plain(render.Headline(r))))
	if unmeasured != nil {
		return fmt.Errorf("%w\nsandgauge: %w", err, unmeasured)
	}
	return err
}

// runGate holds a saved report to the gate, and writes the verdict.
func (a *app) runGate(g *gate, o *output, path string) error {
	if path == "-" && g.baselinePath == "-" {
		return errors.New("only one report can come from standard input")
	}
	r, err := a.openJudged(path, o)
	if err != nil {
		return err
	}
	if err := a.loadGate(g, o, r.Targets...); err != nil {
		return err
	}
	if g.pairLone && len(g.baseline.Targets) == 1 && len(r.Targets) == 1 {
		if old, now := &g.baseline.Targets[0], r.Targets[0]; old.Name != now.Name {
			r.Warnings = append(r.Warnings, fmt.Sprintf("Each report has one target, so %s is compared with %s.", now.Name, old.Name))
			old.Name = now.Name
		}
	}
	o.text = render.GateText
	if err := a.emit(o, g.apply(r, o.asOf)); err != nil {
		return err
	}
	return verdict(r, nil)
}
