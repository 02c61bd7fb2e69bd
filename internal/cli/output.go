package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/render"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
)

// output holds the flags of every command that yields a report.
type output struct {
	format, path, asOfFlag string
	details, verbose       bool
	// location is the place that SARIF alerts point at, and targetsFile the file
	// that may name the targets.
	location, targetsFile string
	// text, if set, is the command's own view for the text format.
	text render.Func
	// containers holds names for that view to show, by id.
	containers map[string]string

	// asOf is the day to judge on, once check has run.
	asOf report.Date
}

func formatNames() []string {
	var names []string
	for _, f := range render.Formats {
		names = append(names, f.Name)
	}
	return names
}

// bind adds the flags to cmd, and has them checked before it runs.
func (o *output) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.format, "format", render.Formats[0].Name, "write `FORMAT`: "+strings.Join(formatNames(), ", "))
	flags.StringVarP(&o.path, "output", "o", "", "write the report to `FILE`, not to standard output")
	flags.StringVar(&o.asOfFlag, "as-of", "", "judge CVEs and cadence as on `YYYY-MM-DD`")
	flags.BoolVar(&o.details, "details", false, "show every finding and reason, and the six axes")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "show the details, and list every check")
	flags.StringVar(&o.location, "sarif-location", "", "point SARIF alerts at `FILE[:LINE]`")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formatNames(), cobra.ShellCompDirectiveNoFileComp))
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		o.targetsFile, _ = cmd.Flags().GetString("config") // not every command has it
		return o.check()
	}
}

// check finds bad flags before any work is done.
func (o *output) check() (err error) {
	if !slices.Contains(formatNames(), o.format) {
		return fmt.Errorf("unknown format %q%s", o.format, suggest.Hint(o.format, formatNames()))
	}
	o.asOf = report.DateOf(time.Now())
	if o.asOfFlag != "" {
		// Somewhere it is already tomorrow.
		latest := report.DateOf(time.Now().Add(14 * time.Hour))
		if o.asOf, err = report.ParseDate(o.asOfFlag); err != nil {
			return fmt.Errorf("--as-of: %w", err)
		} else if o.asOf.After(latest) {
			return fmt.Errorf("--as-of: %s is in the future", o.asOf)
		}
	}
	return nil
}

// newReport starts a report that was judged with advisories of the given date.
func (o *output) newReport(advisories report.Date, targets []report.Target) *report.Report {
	r := &report.Report{Tool: version(), AsOf: o.asOf, Database: &report.Database{Date: advisories, Missing: missingDatabase() != nil}, Targets: targets}
	assess.Finish(r)
	return r
}

func (o *output) toFile() bool { return o.path != "" && o.path != "-" }

// showsText reports whether standard output gets the text format.
func (o *output) showsText() bool { return o.format == render.Formats[0].Name && !o.toFile() }

// emit writes the report in the chosen format, to the chosen place.
func (a *app) emit(o *output, r *report.Report) error {
	write := render.Formats[slices.Index(formatNames(), o.format)].Write
	if o.format == "text" && o.text != nil {
		write = o.text
	}
	opt := a.renderOptions(o)
	switch o.format {
	case "sarif":
		opt.Locate, opt.PolicyPath = o.locator(), policyLocation(r)
	case "html":
		opt.Released = a.releaseDays()
	}
	if !o.showsText() { // the text has them itself
		warnings := r.Warnings
		if r.Gate != nil {
			warnings = slices.Concat(warnings, r.Gate.Warnings)
		}
		for _, warning := range warnings {
			a.warnf("warning: %s", render.Plain(warning))
		}
	}
	return a.stream(o.path, func(w io.Writer) error { return write(w, r, opt) })
}

func (a *app) renderOptions(o *output) render.Options {
	return render.Options{Colour: !o.toFile() && colourful(a.stdout), Details: o.details, Verbose: o.verbose, Containers: o.containers}
}

// releaseDays looks up when a build came out. A page is whole without it.
func (a *app) releaseDays() func(report.Engine) report.Date {
	db, err := a.database()
	if err != nil {
		return nil
	}
	return func(e report.Engine) report.Date {
		project := db.Project(e.Name)
		if project == nil {
			return report.Date{}
		}
		span, _ := project.Place(e.Version)
		release, _ := project.Release(span.Low)
		return release.Date
	}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

func colourful(w io.Writer) bool { return isTerminal(w) && os.Getenv("NO_COLOR") == "" }
