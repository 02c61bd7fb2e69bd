package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/files/stored"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
)

func init() { commands = append(commands, reportCommand) }

type reportFlags struct {
	output
	disclosure
	refresh bool
	only    []string
}

func reportCommand(a *app) *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report FILE...",
		Short: "Merge saved reports or evidence, and render them",
		Long: `Read reports saved with --format json, or evidence saved with --evidence, and
write them as one report. Evidence is judged afresh; a report keeps its results,
unless --refresh judges its CVEs and cadence again with today's database.
"-" is standard input.`,
		Example: `  sandgauge report report.json
  sandgauge report laptop.json server.json --verbose
  sandgauge report raw.json --show-values
  sandgauge report fleet/*.json --refresh --only cve/CVE-2025-52881`,
		RunE: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("name at least one saved report or evidence file")
			}
			var reports []*report.Report
			for _, path := range paths {
				r, err := a.openReport(path, &f)
				if err != nil {
					return err
				}
				reports = append(reports, r)
			}
			r := merge(paths, reports)
			if len(f.only) > 0 {
				return a.emitOnly(&f, r)
			}
			f.text = textViewFor(r)
			return a.emit(&f.output, r)
		},
	}
	f.bind(cmd)
	f.bindDisclosure(cmd, "put the values from evidence into the report")
	cmd.Flags().BoolVar(&f.refresh, "refresh", false, "judge again, with today's database")
	cmd.Flags().StringSliceVar(&f.only, "only", nil, "list the targets by check `ID`; * matches any")
	return cmd
}

// openDocument reads a saved file, or standard input for "-".
func (a *app) openDocument(path string) (stored.Document, error) {
	read := func() ([]byte, error) { return userfile.Read(path, stored.MaxSize) }
	if path == "-" {
		path = "standard input"
		read = func() ([]byte, error) { return userfile.ReadFrom(a.stdin, path, stored.MaxSize) }
	}
	data, err := read()
	if err != nil {
		return stored.Document{}, err
	}
	return stored.Parse(path, data)
}

// openReport reads a saved report, or judges saved evidence.
func (a *app) openReport(path string, f *reportFlags) (*report.Report, error) {
	doc, err := a.openDocument(path)
	if err != nil {
		return nil, err
	}
	if r := doc.Report; r != nil && !f.refresh {
		if f.asOfFlag != "" && f.asOf != r.AsOf {
			return nil, fmt.Errorf("%s was judged as of %s, and --as-of needs --refresh", path, r.AsOf)
		}
		return r, nil
	}
	db, err := a.database()
	if err != nil {
		return nil, err
	}
	if doc.Report != nil {
		return f.refreshed(doc.Report, db), nil
	}
	opt := a.judging(&f.output, f.disclosure, db)
	return f.newReport(db.Date(), judge(doc.Evidence.Targets, opt)), nil
}

// merge joins reports. It keeps the oldest dates, so that none seems fresher
// than it is, and tells targets of the same name apart by their files.
func merge(paths []string, reports []*report.Report) *report.Report {
	if len(reports) == 1 {
		return reports[0]
	}
	if i := slices.Index(paths, "-"); i >= 0 {
		paths = slices.Replace(slices.Clone(paths), i, i+1, "stdin")
	}
	uses := map[string]int{}
	for _, r := range reports {
		for _, t := range r.Targets {
			uses[t.Name]++
		}
	}
	merged := &report.Report{Tool: version(), AsOf: reports[0].AsOf}
	taken := map[string]int{} // the last number that each name was given
	for i, r := range reports {
		if r.AsOf != reports[0].AsOf {
			merged.Warnings = append(merged.Warnings, fmt.Sprintf("%s was judged as of %s, and %s as of %s.",
				filepath.Base(paths[0]), reports[0].AsOf, filepath.Base(paths[i]), r.AsOf))
		}
		if merged.AsOf.After(r.AsOf) {
			merged.AsOf = r.AsOf
		}
		if r.Database != nil {
			missing := r.Database.Missing || merged.Database != nil && merged.Database.Missing
			if merged.Database == nil || merged.Database.Date.After(r.Database.Date) {
				merged.Database = r.Database
			}
			merged.Database.Missing = missing
		}
		for _, warning := range r.Warnings {
			if !slices.Contains(merged.Warnings, warning) {
				merged.Warnings = append(merged.Warnings, warning)
			}
		}
		for _, t := range r.Targets {
			if uses[t.Name] > 1 {
				t.OriginalName = cmp.Or(t.OriginalName, t.Name)
				t.Name += "@" + strings.TrimSuffix(filepath.Base(paths[i]), filepath.Ext(paths[i]))
			}
			for base := t.Name; taken[t.Name] > 0; {
				taken[base]++
				t.OriginalName, t.Name = cmp.Or(t.OriginalName, base), fmt.Sprintf("%s.%d", base, taken[base])
			}
			taken[t.Name] = 1
			merged.Targets = append(merged.Targets, t)
		}
	}
	assess.Finish(merged)
	return merged
}
