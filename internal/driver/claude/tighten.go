package claude

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/srt"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Method implements tighten.Driver. Claude Code has srt built in, and adds the lists of
// --settings to those of the user's files.
func (d Driver) Method(report.Engine) tighten.Method {
	m := tighten.Method{Obstacles: map[string]tighten.Obstacle{
		tighten.NoNetwork: {Result: report.Off, Reason: "Empty sandbox.network.allowedDomains in each of its settings files; that was not tried."},
	}}
	if !d.hasSettings() { // a second --settings would replace the first
		m.Apply, m.Takes = d.apply, []string{tighten.Hide, tighten.ReadOnly, tighten.Unset}
	}
	return m
}

func (d Driver) hasSettings() bool {
	return slices.ContainsFunc(d.Flags, func(flag string) bool { return strings.HasPrefix(flag, "--settings") })
}

func (d Driver) apply(r *tighten.Request, changes tighten.Changes) (driver.Driver, error) {
	sandbox := srt.Tighten(map[string]any{}, changes)
	sandbox["enabled"] = true
	text := tighten.CompactJSON(map[string]any{"sandbox": sandbox})
	r.Paste("claude", "Add this to .claude/settings.local.json, and keep what its lists already hold:", text)
	r.Save("claude-settings.json", text)
	d.sandbox = sandbox
	return d, nil
}

// flags returns the user's, with settings of ours unless they hold some.
func (d Driver) flags() []string {
	if d.hasSettings() {
		return d.Flags
	}
	text, _ := json.Marshal(struct { // it holds only strings and booleans
		DisableAllHooks bool           `json:"disableAllHooks"` // they would run on the host
		Sandbox         map[string]any `json:"sandbox,omitempty"`
	}{true, d.sandbox})
	return append(slices.Clip(d.Flags), "--settings="+string(text))
}
