package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sandgauge/sandgauge/internal/render"
)

// groups order the list of commands. One that is in none comes last.
var groups = []struct{ title, commands string }{
	{"Measure sandboxes:", "audit doctor fleet harden inspect seccomp"},
	{"Judge an engine's upstream:", "db engine fuzzing pin study"},
	{"Read and gate reports:", "check diff explain policy report"},
}

func init() { cobra.AddTemplateFunc("flagUsages", flagUsages) }

func arrangeHelp(root *cobra.Command) {
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", " | flagUsages"))
	for _, g := range groups {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title})
		for _, cmd := range root.Commands() {
			if strings.Contains(" "+g.commands+" ", " "+cmd.Name()+" ") {
				cmd.GroupID = g.title
			}
		}
	}
}

// flagUsages lists flags without the "[=true|false]" that pflag adds to each
// value that it knows for a switch.
func flagUsages(flags *pflag.FlagSet) string {
	var plain pflag.FlagSet
	plain.SortFlags = true
	flags.VisitAll(func(f *pflag.Flag) {
		own := *f
		if f.Value.Type() == "bool" {
			own.Value = struct{ pflag.Value }{f.Value}
		}
		plain.AddFlag(&own)
	})
	return plain.FlagUsagesWrapped(render.Width)
}
