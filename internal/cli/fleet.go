package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/collect/fleet"
	"github.com/sandgauge/sandgauge/internal/collect/kube"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/render"
)

func init() { commands = append(commands, fleetCommand) }

type fleetFlags struct {
	output
	gate
	fleet.Selection
	pod                        kube.Choices
	image, dryRun, minCoverage string
	disclosure
	pull     bool
	parallel int
	timeout  time.Duration
}

func fleetCommand(a *app) *cobra.Command {
	var f fleetFlags
	cmd := &cobra.Command{
		Use:   "fleet",
		Short: "Measure every node and RuntimeClass of a cluster",
		Long: `Run the probe in a pod of each RuntimeClass on each node of a Kubernetes
cluster, through your kubectl. Nodes that are alike are told of together, and
the odd ones come first.

The nodes need the image that sandgauge image builds. With --reader, a
privileged pod reads each node while the probes run there. Without it, the
engine, the layers and all that is compared with the node are not measured.`,
		Example: `  sandgauge fleet --reader --dry-run
  sandgauge fleet --reader --image registry.example/sandgauge:1 --pull
  sandgauge fleet --reader -l pool=sandbox --manifest agent.yaml
  sandgauge fleet --reader --baseline fleet.json --min-coverage 95%`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.fleet(cmd, &f) },
	}
	f.output.bind(cmd)
	f.gate.bind(cmd)
	bindCluster(cmd, &f.pod)
	flags := cmd.Flags()
	flags.StringVarP(&f.Selector, "selector", "l", "", "measure the nodes whose labels match `SELECTOR`")
	flags.StringSliceVar(&f.Nodes, "node", nil, "measure only the node `NAME`")
	flags.StringSliceVar(&f.Classes, "runtime-class", nil, "measure only the class `NAME`; "+fleet.DefaultClass+" is a pod with none")
	flags.StringVar(&f.PoolLabel, "pool-label", "", "take a node's pool from `LABEL`, not from its provider's")
	flags.StringVar(&f.image, "image", kube.DefaultImage, "find sandgauge's image as `IMAGE`")
	flags.BoolVar(&f.pull, "pull", false, "let a node fetch the image if it lacks it")
	f.bindDisclosure(cmd, "put the leaked values into the report")
	flags.IntVar(&f.parallel, "parallel", 10, "measure `N` nodes at a time")
	flags.DurationVar(&f.timeout, "timeout", kube.DefaultTimeout, "give up on a node after `DURATION`")
	flags.StringVar(&f.minCoverage, "min-coverage", "100%", "exit 3 if less than `PERCENT` is measured")
	flags.StringVar(&f.dryRun, "dry-run", "", "print `PART` and ask no cluster: all, or only the access to grant")
	flags.Lookup("dry-run").NoOptDefVal = "all"
	return cmd
}

// settle checks the flags, and returns the least coverage in percent.
func (f *fleetFlags) settle() (c kube.Config, least float64, err error) {
	// A bare 0.9 would pass for 90% and ask for almost nothing.
	number, isPercent := strings.CutSuffix(f.minCoverage, "%")
	least, err = strconv.ParseFloat(number, 64)
	switch inRange := least >= 0 && least <= 100; {
	case err != nil || !isPercent || !inRange:
		return c, 0, fmt.Errorf("--min-coverage takes 0%% to 100%%, with the sign, and was given %q", f.minCoverage)
	case f.parallel < 1:
		return c, 0, errors.New("--parallel must be at least 1")
	case f.timeout <= 0:
		return c, 0, errors.New("--timeout must be longer than zero: every pod has a deadline")
	case !config.ValidWord(f.image):
		return c, 0, fmt.Errorf("--image: %q is not a name", f.image)
	case !slices.Contains([]string{"", "all", "access"}, f.dryRun):
		return c, 0, fmt.Errorf("--dry-run takes all or access, and was given %q", f.dryRun)
	}
	if c, err = f.pod.Config(f.image, f.pull, f.timeout); len(f.Classes) == 0 && c.Template.Given() {
		f.Classes = []string{cmp.Or(c.Template.Class, fleet.DefaultClass)}
	}
	return c, least, err
}

func (a *app) fleet(cmd *cobra.Command, f *fleetFlags) error {
	ctx := cmd.Context()
	c, least, err := f.settle()
	if err == nil {
		err = a.loadGate(&f.gate, &f.output)
	}
	if err != nil {
		return err
	}
	kubectl := f.pod.Kubectl(host.FindProgram("kubectl"))
	if c, err = c.In(ctx, kubectl); f.dryRun != "" {
		return a.write(f.path, f.preview(c))
	} else if kubectl[0] == "" {
		return fail(exitUnmeasured, errors.New("kubectl is not installed"))
	} else if err != nil {
		return fail(exitUnmeasured, errors.New(render.Plain(err.Error())))
	}
	r, err := a.measureFleet(ctx, f, kubectl, c)
	if err != nil {
		return err
	}

	// A node that gave no result is a matter of coverage, as long as others of
	// its class and pool are there to be judged.
	judged := *r
	judged.Targets = slices.DeleteFunc(slices.Clone(r.Targets), func(t report.Target) bool { return t.Error != "" && !t.Nodes.Usual })
	f.apply(&judged, f.asOf)
	r.Gate, r.Diff, f.text = judged.Gate, judged.Diff, render.Fleet
	if err := a.emit(&f.output, r); err != nil {
		return err
	}
	line := render.CoverageLine(*r.Coverage)
	if n := r.Coverage.Measured; n == 0 || float64(n)*100 < least*float64(r.Coverage.Of) {
		return verdict(r, fail(exitUnmeasured, fmt.Errorf("%s, and --min-coverage is %s", line, f.minCoverage)))
	}
	if f.format != "text" || f.path != "" {
		a.warnf("%s", line)
	}
	return verdict(r, nil)
}

func (f *fleetFlags) preview(c kube.Config) []byte {
	if f.dryRun == "access" {
		return c.Access(true)
	}
	classes := []string{"each-class"}
	if len(f.Classes) > 0 {
		classes = nil
	}
	for _, class := range f.Classes {
		classes = append(classes, fleet.RuntimeClassName(class))
	}
	return append(c.Access(true), c.Jobs("each-node", classes...)...)
}

func (a *app) measureFleet(ctx context.Context, f *fleetFlags, api kube.API, c kube.Config) (*report.Report, error) {
	db, err := a.database()
	if err != nil {
		return nil, err
	}
	listing, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	plan, err := fleet.Survey(listing, api, f.Selection, c.Template)
	if _, mistake := errors.AsType[fleet.Mistake](err); mistake {
		return nil, err
	} else if err != nil {
		return nil, fail(exitUnmeasured, errors.New(render.Plain(err.Error())))
	}

	defer a.launching()()
	session := kube.Open(ctx, api, c)
	targets, coverage := plan.Run(ctx, session, fleet.Options{
		Parallel: f.parallel, Judge: a.judging(&f.output, f.disclosure, db), Progress: a.fleetProgress(plan.Pairs),
	})
	if err := session.Close(); err != nil {
		a.warnf("warning: %s", render.Plain(err.Error()))
	}
	r := f.newReport(db.Date(), targets)
	r.Coverage, r.Warnings = &coverage, append(r.Warnings, plan.Warnings...)
	if coverage.Measured < coverage.Of && f.format != "text" && f.format != "json" { // those two say so themselves
		r.Warnings = append(r.Warnings, "This report "+render.CoverageLine(coverage)+".")
	}
	return r, ctx.Err()
}

// fleetProgress keeps one line on a terminal, and is nil elsewhere.
func (a *app) fleetProgress(pairs int) func(int) {
	if !isTerminal(a.stderr) {
		return nil
	}
	show := func(ended int) {
		if fmt.Fprint(a.stderr, "\r\x1b[K"); ended < pairs {
			fmt.Fprintf(a.stderr, "Measuring pairs of a node and a RuntimeClass: %d of %d done...", ended, pairs)
		}
	}
	show(0)
	return show
}
