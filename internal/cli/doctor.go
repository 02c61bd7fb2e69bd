package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/target"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/render"
)

func init() { commands = append(commands, doctorCommand) }

func doctorCommand(a *app) *cobra.Command {
	var s selection
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show what can be measured here, and how to get the rest",
		Long: `Start each built-in engine once, and say what this machine and this user can
measure. The launch lines of sandgauge.yaml are checked, and not run.`,
		Example: `  sandgauge doctor
  sandgauge doctor --kernel ./vmlinuz`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("doctor takes no arguments")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			req, err := a.request(cmd, &s)
			if err != nil {
				return err
			}
			db, err := a.database()
			if err != nil {
				return err
			}
			targets := target.BuiltIn(req)
			results := a.launch(cmd.Context(), targets, audit.Options{Quick: true})
			if err := cmd.Context().Err(); err != nil {
				return err
			}

			d := diagnosis{Page: &render.Page{Colour: colourful(a.stdout)}}
			d.Paragraph("", fmt.Sprintf("sandgauge %s on %s/%s", version(), runtime.GOOS, runtime.GOARCH))
			d.engines(targets, results)
			d.Heading("This machine")
			if runtime.GOOS == "linux" {
				d.machine()
			} else {
				d.line("system", "limited", render.Caveat, offLinux(runtime.GOOS))
			}
			d.advisories(db.Date())
			if c := req.Config; c.Path != "" {
				d.line("config", "ok", render.Good, fmt.Sprintf("%s names: %s.", c.Path, cmp.Or(strings.Join(target.Names(c)[len(targets):], ", "), "no target")))
			}
			if _, err := d.WriteTo(a.stdout); err != nil || host.UserNamespaces() != host.BanAppArmor {
				return err
			}
			_, err = fmt.Fprint(a.stdout, appArmorProfiles(targets, results))
			return err
		},
	}
	s.bindMachine(cmd)
	return cmd
}

type diagnosis struct{ *render.Page }

func (d diagnosis) line(subject, state string, tone render.Tone, detail string) {
	d.Row([]int{18, 10, render.Width - 28}, render.Cell{Text: subject}, render.Cell{Text: state, Tone: tone}, render.Cell{Text: detail})
}

func (d diagnosis) engines(targets []audit.Target, results []evidence.Target) {
	d.Heading("Engines")
	for i, r := range results {
		switch {
		case r.Failure == nil:
			d.line(r.Name, "works", render.Good, strings.Join(slices.Concat([]string{strings.TrimSpace(r.Engine.Name+" "+r.Engine.Version) + "."}, r.Notes), " "))
		case target.NotInstalled(targets[i]):
			d.line(r.Name, "absent", render.Neutral, r.Failure.Cause+".")
		default:
			d.line(r.Name, "FAILS", render.Bad, strings.TrimSuffix(r.Failure.Error(), ".")+". "+r.Failure.Advice)
		}
	}
}

func (d diagnosis) machine() {
	if os.Geteuid() == 0 {
		d.line("user", "root", render.Good, "")
	} else {
		d.line("user", "limited", render.Caveat, "Only root can read seccomp filters, count system calls and read the host's serials. What needs them stays unmeasured.")
	}
	if ban := host.UserNamespaces(); ban != "" {
		d.line("user namespaces", "NO", render.Bad, audit.BanAdvice(ban, "each program"))
	} else {
		d.line("user namespaces", "ok", render.Good, "No setting forbids them.")
	}
	features := host.Features()
	var on, off []string
	for _, layer := range []struct {
		name    string
		offered bool
	}{{"seccomp", features.Seccomp}, {"AppArmor", features.AppArmor}, {"SELinux", features.SELinux != ""}, {"pids limits", features.Pids}} {
		if layer.offered {
			on = append(on, layer.name)
		} else {
			off = append(off, layer.name)
		}
	}
	detail := "It has " + cmp.Or(strings.Join(on, ", "), "none") + "."
	if len(off) > 0 {
		detail += " Skipped in an audit: " + strings.Join(off, ", ") + "."
	}
	d.line("layers", "ok", render.Good, detail)
}

func (d diagnosis) advisories(date report.Date) {
	age := report.DateOf(time.Now()).DaysSince(date)
	if age > assess.DatabaseFresh {
		d.line("advisories", "old", render.Caveat, fmt.Sprintf("Of %s, %d days ago. Newer CVEs are not known.", date, age))
		return
	}
	d.line("advisories", "ok", render.Good, fmt.Sprintf("Of %s.", date))
}

// appArmorProfiles returns the profiles that let sandgauge, and the engines that
// failed, make user namespaces. A profile goes by path, so it is safe only for a
// file that nobody but root can replace.
func appArmorProfiles(targets []audit.Target, results []evidence.Target) string {
	var text strings.Builder
	text.WriteString("\nTo allow user namespaces for these programs alone:\n\n")
	self, _ := os.Executable()
	if !host.OnlyRootCanChange(self) {
		self = "/usr/local/bin/sandgauge"
		text.WriteString("  go build ./cmd/sandgauge && sudo install sandgauge /usr/local/bin\n")
	}
	text.WriteString("  sudo tee /etc/apparmor.d/sandgauge <<'END'\nabi <abi/4.0>,\n")
	fmt.Fprintf(&text, "profile sandgauge %q flags=(unconfined) { userns, }\n", self)
	for i, t := range targets {
		if f := results[i].Failure; f != nil && f.Advice != "" && host.OnlyRootCanChange(t.Engine.Path) {
			fmt.Fprintf(&text, "profile sandgauge-%s %q flags=(unconfined) { userns, }\n", t.Name, t.Engine.Path)
		}
	}
	text.WriteString("END\n  sudo apparmor_parser -r /etc/apparmor.d/sandgauge\n")
	return text.String()
}
