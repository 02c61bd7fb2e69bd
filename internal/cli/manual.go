package cli

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func init() { commands = append(commands, manualCommand) }

func manualCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "manual",
		Short:   "Print the manual page",
		Example: "  sandgauge manual | man -l -",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.write("", []byte(manual(cmd.Root()))) },
	}
}

const manualEnd = `.SH EXIT STATUS
It is the same in every format, and 1 wins over 3.
.TP
.B 0
Done, and the gate, if there is one, passed.
.TP
.B 1
The gate failed. For diff, something is worse or no longer measured.
.TP
.B 2
Bad usage, or a bad input file.
.TP
.B 3
A named target failed, nothing was measured, or the policy needs evidence that is missing.
.SH ENVIRONMENT
.TP
.B NO_COLOR
If set, the text has no colour.
.TP
.B SANDGAUGE_NO_KVM
If 1, the host's /dev/kvm is never opened.
.TP
.B SANDGAUGE_DB, SANDGAUGE_ADVISORIES
The file of the advisory database, and files of your own advisories.
.TP
.B GITHUB_TOKEN, NVD_API_KEY
Sent by db update, each to its own service.
.TP
.B XDG_DATA_HOME
Where an updated advisory database is kept.
.SH FILES
.TP
.I ./sandgauge.yaml
Named targets. It is read only if the caller or root owns it.
`

// manual writes one page in man(7) from the commands' own help.
func manual(root *cobra.Command) string {
	day := time.Now()
	if epoch, err := strconv.ParseInt(os.Getenv("SOURCE_DATE_EPOCH"), 10, 64); err == nil {
		day = time.Unix(epoch, 0) // https://reproducible-builds.org/specs/source-date-epoch/
	}
	var b strings.Builder
	fmt.Fprintf(&b, ".TH SANDGAUGE 1 %s \"sandgauge %s\"\n.nh\n.ad l\n", day.UTC().Format(time.DateOnly), version())
	fmt.Fprintf(&b, ".SH NAME\nsandgauge \\- %s\n.SH SYNOPSIS\n.B sandgauge\n.I COMMAND\n[flags]\n.SH DESCRIPTION\n", strings.ToLower(root.Short))
	manualHelp(&b, root)
	b.WriteString(".SH COMMANDS\n")
	var walk func(*cobra.Command)
	walk = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			if !cmd.IsAvailableCommand() {
				continue
			}
			fmt.Fprintf(&b, ".SS %s\n", roff(parent.CommandPath()+" "+cmd.Use))
			manualHelp(&b, cmd)
			manualFlags(&b, cmd.NonInheritedFlags())
			if cmd.Name() != "completion" { // each shell's help is a page in itself
				walk(cmd)
			}
		}
	}
	walk(root)
	return b.String() + manualEnd
}

func manualHelp(b *strings.Builder, cmd *cobra.Command) {
	fmt.Fprintln(b, strings.ReplaceAll(roff(strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+"."))), "\n\n", "\n.PP\n"))
	if cmd.Example != "" {
		fmt.Fprintf(b, ".PP\n.EX\n%s\n.EE\n", roff(strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n")[1:]))
	}
}

func manualFlags(b *strings.Builder, flags *pflag.FlagSet) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden || f.Name == "help" {
			return
		}
		name := "--" + f.Name
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		value, usage := pflag.UnquoteUsage(f)
		if f.NoOptDefVal != "" {
			value = ""
		}
		fmt.Fprintf(b, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", roff(name), roff(value), roff(usage))
	})
}

// roff escapes text, so that a flag can be copied from the page and no line is
// taken for a request.
func roff(text string) string {
	escaped := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "\n.", "\n\\&.").Replace("\n" + text)
	return escaped[1:]
}
