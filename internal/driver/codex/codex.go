// Package codex says how Codex's sandbox takes settings.
package codex

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Driver launches through a line that runs codex sandbox.
type Driver struct {
	command.Driver
	// Profile is the permission profile that its settings choose, if the line does not.
	Profile string
}

// Method implements tighten.Driver, with a permission profile that extends the user's.
func (d Driver) Method(report.Engine) tighten.Method {
	return tighten.Method{Apply: d.apply, Takes: []string{tighten.Hide, tighten.ReadOnly, tighten.Unset, tighten.NoNetwork}}
}

// modes gives the profile for each sandbox_mode. Full access cannot be extended.
var modes = map[string]string{"read-only": ":read-only", "workspace-write": ":workspace", "danger-full-access": ":workspace"}

// withoutChoice returns the line less the flags that choose its permissions, and
// the profile that they chose.
func (d Driver) withoutChoice() (argv []string, profile string) {
	for i := 0; i < len(d.Argv); i++ {
		flag, value, joined := strings.Cut(d.Argv[i], "=")
		last := i
		if !joined && i+1 < len(d.Argv) {
			value, last = d.Argv[i+1], i+1
		}
		key, setting, _ := strings.Cut(strings.ReplaceAll(value, `"`, ""), "=")
		switch config := flag == "-c" || flag == "--config"; {
		case flag == "-P" || flag == "--permission-profile":
			profile, i = value, last
		case config && key == "default_permissions":
			profile, i = setting, last
		case config && key == "sandbox_mode":
			profile, i = modes[setting], last
		default:
			argv = append(argv, d.Argv[i])
		}
	}
	profile = cmp.Or(profile, d.Profile, ":read-only")
	return argv, cmp.Or(modes[strings.TrimPrefix(profile, ":")], profile)
}

func (d Driver) apply(r *tighten.Request, changes tighten.Changes) (driver.Driver, error) {
	type table = map[string]any
	argv, base := d.withoutChoice()
	name := strings.TrimPrefix(base, ":") + "-hardened"
	paths, variables, profile := table{}, table{}, table{"extends": base}
	for _, c := range changes {
		switch c.Kind {
		case tighten.Hide:
			paths[c.Name], profile["filesystem"] = "deny", paths
		case tighten.ReadOnly:
			paths[c.Name], profile["filesystem"] = "read", paths
		case tighten.Unset:
			variables[c.Name] = "" // a list of exclusions would replace the user's own
		case tighten.NoNetwork:
			profile["network"] = table{"enabled": false}
		}
	}
	config := table{"default_permissions": name, "permissions": table{name: profile}}
	if len(variables) > 0 {
		config["shell_environment_policy"] = table{"set": variables}
	}
	text, err := toml.Marshal(config)
	if err != nil {
		return nil, err
	}
	r.Paste("codex", "Merge this into Codex's config.toml, and take out any sandbox_mode, which would win over it:", string(text))
	r.Save("codex.toml", string(text))

	var lines strings.Builder
	if err := toml.NewEncoder(&lines).SetTablesInline(true).Encode(config); err != nil {
		return nil, err
	}
	flags := []string{"--permission-profile", name}
	for line := range strings.Lines(lines.String()) {
		flags = append(flags, "--config", strings.Replace(strings.TrimSpace(line), " = ", "=", 1))
	}
	at := slices.Index(argv, "sandbox")
	if at < 0 {
		return nil, errors.New("the line does not run codex sandbox")
	}
	d.Argv = slices.Insert(argv, at+1, flags...)
	return d, nil
}
