package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/advisory/gitrepo"
	"github.com/sandgauge/sandgauge/internal/advisory/pin"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/render"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
)

func init() { commands = append(commands, pinCommand) }

type pinFlags struct {
	output
	product, engine, match string
	files                  []string
	fork                   bool
}

func pinCommand(a *app) *cobra.Command {
	f := pinFlags{output: output{text: render.Pins}}
	cmd := &cobra.Command{
		Use:   "pin REPO",
		Short: "Show how far a product's pinned engine lags",
		Long: `Walk the history of a git clone for the engine version that the product ships:
the pin, when it last moved, the releases and fixes that it misses, and the
verdict. arrakis, e2b, microsandbox and daytona are recognised. For a product of
your own, give --engine, --file and --match. Only commits are read, and nothing
in the repository is run.`,
		Example: `  sandgauge pin ~/src/arrakis --as-of 2026-05-21
  sandgauge pin . --engine runc --file Dockerfile --match 'RUNC_VERSION=(\S+)'`,
		Args: oneRepository,
		RunE: func(cmd *cobra.Command, args []string) error {
			db, err := a.database()
			if err != nil {
				return err
			}
			repo, err := gitrepo.Open(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			recipe, err := f.recipe(cmd.Context(), db, repo)
			if err != nil {
				return err
			}
			history, err := pin.Walk(cmd.Context(), repo, recipe, f.asOf)
			if err != nil {
				return fail(exitUnmeasured, fmt.Errorf("%s: %w", args[0], err))
			}
			t := history.Judge(db, f.asOf)
			assess.SetPatching(&t)
			if err := a.emit(&f.output, f.newReport(db.Date(), []report.Target{t})); err != nil || history.Pin.Value != "" {
				return err
			}
			return fail(exitUnmeasured, fmt.Errorf("%s has no pin on %s", args[0], f.asOf))
		},
	}
	f.bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.product, "product", "", "the product's `NAME`, if not recognised")
	flags.StringVar(&f.engine, "engine", "", "the `NAME` of the engine that your product pins")
	flags.StringArrayVar(&f.files, "file", nil, "look in files that match `PATTERN`")
	flags.StringVar(&f.match, "match", "", "the pin is the group of `REGEXP`")
	flags.BoolVar(&f.fork, "fork", false, "the numbers are a fork's own: no verdict")
	_ = cmd.RegisterFlagCompletionFunc("engine", completeEngines)
	return cmd
}

func oneRepository(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give the path of one git clone (see %s --help)", cmd.CommandPath())
	}
	return nil
}

func (f *pinFlags) recipe(ctx context.Context, db *upstream.DB, repo *gitrepo.Repo) (pin.Recipe, error) {
	if f.engine != "" || f.match != "" || len(f.files) > 0 || f.fork {
		if f.engine == "" || f.match == "" || len(f.files) == 0 {
			return pin.Recipe{}, errors.New("a product of your own needs all of --engine, --file and --match")
		}
		engine, err := engineName(db, f.engine)
		if err != nil {
			return pin.Recipe{}, err
		}
		if f.product == "" {
			f.product = strings.TrimSuffix(filepath.Base(repo.Dir), ".git")
		}
		return pin.Custom(f.product, engine, f.files, f.match, f.fork)
	}
	recipes := pin.Recipes()
	var names []string
	for _, r := range recipes {
		names = append(names, r.Product)
	}
	if i := slices.Index(names, f.product); i >= 0 {
		return recipes[i], nil
	} else if f.product != "" {
		return pin.Recipe{}, fmt.Errorf("no recipe for %q (a product of your own needs --engine, --file and --match)%s", f.product, suggest.Hint(f.product, names))
	}
	recipe, ok, err := pin.Recognise(ctx, repo)
	if err == nil && !ok {
		err = fmt.Errorf("%s is none of %s; say where its pin is with --engine, --file and --match", repo.Dir, strings.Join(names, ", "))
	}
	return recipe, err
}
