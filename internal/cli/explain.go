package cli

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/render"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
)

func init() { commands = append(commands, explainCommand) }

func explainCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "explain [ID...]",
		Short: "Say what a check means, why it matters and what to do",
		Long: `Say what a check measures, why it matters, its limits, and the fix for each
launcher. An ID may be a family, a pattern, or a name without its family. With
no ID, list them all.`,
		Example: `  sandgauge explain layer/seccomp
  sandgauge explain exposure
  sandgauge explain CVE-2024-21626`,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return checkIDs(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.write("", []byte(strings.Join(checkIDs(), "\n")+"\n"))
			}
			var entries []catalog.Entry
			for _, id := range args {
				found, err := a.entries(id)
				if err != nil {
					return err
				}
				entries = append(entries, found...)
			}
			for i, e := range entries {
				entries[i].Remedies = map[string]string{}
				maps.Copy(entries[i].Remedies, e.Remedies)
				maps.Copy(entries[i].Remedies, catalog.Fixes(e.ID))
			}
			return render.Explain(a.stdout, entries, render.Options{Colour: colourful(a.stdout)})
		},
	}
}

func checkIDs() []string {
	var ids []string
	for _, e := range render.Entries() {
		ids = append(ids, string(e.ID))
	}
	return ids
}

func (a *app) entries(id string) ([]catalog.Entry, error) {
	found := slices.DeleteFunc(render.Entries(), func(e catalog.Entry) bool {
		return !slices.ContainsFunc([]string{id, strings.TrimSuffix(id, "/") + "/*", "*/" + id}, func(pattern string) bool {
			ok, _ := path.Match(strings.ToLower(pattern), string(e.ID))
			return ok
		})
	})
	if len(found) > 0 {
		return found, nil
	}
	name := id
	if check := report.ID(id); check.In(catalog.AdvisoryFamilies...) {
		name = check.Name()
	}
	if upper := strings.ToUpper(name); name != id || strings.HasPrefix(upper, "CVE-") || strings.HasPrefix(upper, "GHSA-") {
		return a.advisoryEntries(name)
	}
	return nil, fmt.Errorf("unknown check %q%s", id, suggest.Hint(id, checkIDs()))
}

// advisoryEntries describes cve/NAME, once for each engine that has the flaw.
func (a *app) advisoryEntries(name string) ([]catalog.Entry, error) {
	db, err := a.database()
	if err != nil {
		return nil, err
	}
	var found []catalog.Entry
	for _, engine := range db.Engines {
		for _, advisory := range engine.Advisories {
			if !slices.ContainsFunc(append([]string{advisory.ID}, advisory.Aliases...), func(id string) bool { return strings.EqualFold(id, name) }) {
				continue
			}
			e, _ := catalog.Lookup(engine.Family().ID(advisory.ID))
			e.ID, e.What = engine.Family().ID(advisory.ID), fmt.Sprintf("Whether this flaw in %s affects the build. %s", engine.Name, advisory.Summary)
			if advisory.Class != "" {
				e.What += fmt.Sprintf(" Class: %s (%s).", strings.TrimSpace(advisory.Extent+" "+advisory.Class), advisory.ClassSource)
			}
			var fixes []string
			for _, v := range advisory.Fixed {
				fixes = append(fixes, v.String())
			}
			if len(fixes) > 0 {
				e.Remedies = map[string]string{engine.Name: "Fixed in " + strings.Join(fixes, ", ") + "."}
			}
			found = append(found, e)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%q is not among the advisories; for the family, run: sandgauge explain cve", name)
	}
	return found, nil
}
