package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/advisory/feed"
	"github.com/sandgauge/sandgauge/internal/advisory/store"
	"github.com/sandgauge/sandgauge/internal/advisory/update"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/render"
)

func init() { commands = append(commands, dbCommand) }

func dbCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "db",
		Short: "Show, import into or update the advisory database",
		Long: `The advisory database is built in. What you import or fetch is added to it, and
kept in one file: $SANDGAUGE_DB, else ~/.local/share/sandgauge/db.json. To
update a machine with no network, copy that file there and import it.`,
		Args: noSubcommand,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(dbStatusCommand(a), dbImportCommand(a), dbUpdateCommand(a))
	return cmd
}

func dbStatusCommand(a *app) *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the database's age, contents and conflicts",
		Example: "  sandgauge db status\n  sandgauge db status --format json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if format != "text" && format != "json" {
				return fmt.Errorf("unknown format %q; db status writes text or json", format)
			}
			db, err := a.database()
			if err != nil {
				return err
			}
			status := db.Status(report.DateOf(time.Now()))
			if _, err := os.Stat(databasePath()); err == nil {
				status.File = databasePath()
			}
			if status.AgeDays > assess.DatabaseFresh {
				a.warnf("warning: some advisories are %d days old; run sandgauge db update", status.AgeDays)
			}
			if format == "text" {
				return render.Database(a.stdout, status, render.Options{Colour: colourful(a.stdout)})
			}
			enc := json.NewEncoder(a.stdout)
			enc.SetEscapeHTML(false)
			enc.SetIndent("", "  ")
			return enc.Encode(status)
		},
	}
	cmd.Flags().StringVar(&format, "format", "text", "write it as `FORMAT`: text, json")
	return cmd
}

func dbImportCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "import PATH...",
		Short: "Add records, your own advisories or another machine's database",
		Long: `Add OSV, CVE 5, NVD, GitHub or Red Hat records, or CISA's KEV catalog, from JSON
files, folders or zip archives. Records about other software are passed over. A
malformed one is skipped, with its file and the reason. A distribution's records
decide for its packages. Of the kernel's CVEs, only those are kept that are built
in, yours, or known to be exploited.

A .yaml file holds advisories of your own, for a CVE that no feed has yet:

  id: CVE-2027-12345
  engine: runc
  class: Escape
  disclosed: 2027-01-15
  fixed: [1.3.7, 1.4.4]

One for the kernel names the "feature" or the "syscall" that the flaw needs:

  id: CVE-2027-12346
  engine: linux
  feature: af-alg
  fixed: [6.12.130, 6.18.70, 7.4]

Only "id" and "class" are needed to class an advisory that the database has.`,
		Example: `  sandgauge db import new-cve.yaml
  sandgauge db import all.zip advisories/
  sandgauge db import /media/stick/db.json`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("name at least one file, folder or zip archive")
			}
			return a.changeDatabase(cmd.Context(), func(im *feed.Importer) error {
				if err := im.Paths(cmd.Context(), paths); err != nil {
					return fmt.Errorf("%s; nothing was imported", render.Plain(err.Error()))
				}
				if im.Read == 0 {
					return errors.New("found no record that could be read (your own advisories go in a .yaml file); nothing was imported")
				}
				return nil
			})
		},
	}
}

func dbUpdateCommand(a *app) *cobra.Command {
	var c update.Config
	cmd := &cobra.Command{
		Use:   "update",
		Short: "Fetch advisories and release dates",
		Long: `Fetch advisories from OSV.dev, the engines' GitHub repositories and NVD, release
dates from the engines' git tags, and the kernel's from CISA's KEV catalog and
the CVE Program. If a source fails, the others are kept, each with its own date,
and the exit code is 3. GITHUB_TOKEN and NVD_API_KEY raise the rate limits;
HTTPS_PROXY and NO_PROXY are honoured.

` + nvdNotice,
		Example: `  sandgauge db update
  sandgauge db update --distribution Debian:12 --skip nvd`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, source := range c.Skip {
				if !slices.Contains(update.Sources, source) {
					return fmt.Errorf("--skip: %q is none of %s", source, strings.Join(update.Sources, ", "))
				}
			}
			for _, ecosystem := range c.Distributions {
				if !feed.Distribution(ecosystem) {
					return fmt.Errorf("--distribution: %q is not an OSV ecosystem such as Debian:12, Ubuntu:24.04:LTS, AlmaLinux:9 or \"Rocky Linux:9\"", ecosystem)
				}
			}
			c.GitHubToken, c.NVDKey = strings.TrimSpace(os.Getenv("GITHUB_TOKEN")), strings.TrimSpace(os.Getenv("NVD_API_KEY"))
			c.UserAgent = "sandgauge/" + version()
			c.Progress = func(step string) {
				if isTerminal(a.stderr) {
					a.warnf("%s", step)
				}
			}
			// Whoever fetches from mirrors may not want, or reach, the public services.
			mirrored := slices.ContainsFunc([]string{"osv-url", "github-url", "nvd-url", "git-url"}, cmd.Flags().Changed)
			for _, source := range []string{upstream.FromKEV, upstream.FromCVE} {
				if mirrored && !cmd.Flags().Changed(source+"-url") && !slices.Contains(c.Skip, source) {
					a.warnf("warning: %s is left out, since other sources have mirrors and it has no --%[1]s-url", source)
					c.Skip = append(c.Skip, source)
				}
			}
			return a.updateDatabase(cmd.Context(), c)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&c.Distributions, "distribution", nil, "also fetch the advisories of the OSV ecosystem `NAME`")
	flags.StringSliceVar(&c.Skip, "skip", nil, "leave out `SOURCE`: "+strings.Join(update.Sources, ", "))
	flags.StringVar(&c.OSV, "osv-url", "https://api.osv.dev", "OSV's `URL`")
	flags.StringVar(&c.GitHub, "github-url", "https://api.github.com", "GitHub's `URL`")
	flags.StringVar(&c.NVD, "nvd-url", "https://services.nvd.nist.gov", "NVD's `URL`")
	flags.StringVar(&c.CVE, "cve-url", "https://cveawg.mitre.org", "the CVE Program's `URL`")
	flags.StringVar(&c.KEV, "kev-url", "https://www.cisa.gov/sites/default/files/feeds/known_exploited_vulnerabilities.json", "the `URL` of CISA's catalog")
	flags.StringVar(&c.Git, "git-url", "https://github.com", "the tags' `URL`")
	return cmd
}

// updateDatabase keeps what came whole, and then reports what did not.
func (a *app) updateDatabase(ctx context.Context, c update.Config) error {
	var outcome update.Outcome
	failed := func(consequence string) error {
		causes := strings.ReplaceAll(errors.Join(outcome.Failures...).Error(), "\n", "; ")
		return fail(exitUnmeasured, fmt.Errorf("%s; %s", render.Plain(causes), consequence))
	}
	err := a.changeDatabase(ctx, func(im *feed.Importer) (err error) {
		if outcome, err = update.Run(ctx, c, im); err == nil && outcome.Whole == 0 && len(outcome.Failures) > 0 {
			return failed("the database is unchanged")
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case len(outcome.Failures) > 0:
		return failed("what came whole is kept, and the rest keeps its date")
	case len(c.Skip) > 0:
		a.warnf("warning: a source that was skipped keeps its date: %s", strings.Join(c.Skip, ", "))
	}
	return nil
}

// nvdNotice is the wording that NVD's terms of use ask for.
const nvdNotice = "This product uses data from the NVD API but is not endorsed or certified by\nthe NVD."

// changeDatabase stores what work imports, unless it fails, and says what is
// new.
func (a *app) changeDatabase(ctx context.Context, work func(*feed.Importer) error) error {
	im := &feed.Importer{Today: report.DateOf(time.Now()), Skip: func(where string, err error) {
		a.warnf("skipped %s", render.Plain(where+": "+err.Error()))
	}}
	var before *upstream.DB
	err := store.Change(ctx, databasePath(), func(db *upstream.DB) error {
		im.DB, before = db, db.Resolve()
		return work(im)
	})
	if err != nil {
		return err
	}
	return render.Imported(a.stdout, render.Import{
		Read: im.Read, Relevant: im.Relevant, Changed: im.Changed, Skipped: im.Skipped,
		Before: before.Status(im.Today), After: im.DB.Resolve().Status(im.Today), File: databasePath(),
	})
}
