// Package srt says how Anthropic's sandbox runtime takes settings.
package srt

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/text/plaintext"
)

// Driver launches through a line that runs srt.
type Driver struct {
	command.Driver
	// Settings is the file that it reads, which need not exist.
	Settings string
}

// Method implements tighten.Driver, with a copy of the settings.
func (d Driver) Method(report.Engine) tighten.Method {
	return tighten.Method{Apply: d.apply, Takes: []string{tighten.Hide, tighten.ReadOnly, tighten.Unset, tighten.NoNetwork}}
}

type object = map[string]any

// defaults has the keys that srt requires of a file.
const defaults = `{"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []}}`

func (d Driver) apply(r *tighten.Request, changes tighten.Changes) (driver.Driver, error) {
	text, err := userfile.Read(d.Settings, 4<<20)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(defaults)
	} else if err != nil {
		return nil, err
	}
	var settings object
	if err := json.Unmarshal(plaintext.Clean(text), &settings); err != nil || settings == nil {
		return nil, fmt.Errorf("%s is not a JSON object", d.Settings)
	}
	changed := Tighten(settings, changes)
	const name = "srt-settings.json"
	if text = []byte(tighten.CompactJSON(settings)); err != nil { // there was no file
		changed = settings
	}
	r.Paste("srt", "Set these keys in "+filepath.Base(d.Settings)+":", tighten.CompactJSON(changed))
	r.Save(name, string(text))
	file, err := r.Write(name)
	if err != nil {
		return nil, err
	}
	// The last --settings counts.
	start := slices.IndexFunc(d.Argv, func(word string) bool { return filepath.Base(word) == "srt" })
	end := start + 1
	for ; end < len(d.Argv) && strings.HasPrefix(d.Argv[end], "-") && d.Argv[end] != "--"; end++ {
		if slices.Contains([]string{"-s", "--settings"}, d.Argv[end]) {
			end++
		}
	}
	d.Argv = slices.Insert(slices.Clone(d.Argv), min(end, len(d.Argv)), "--settings", file)
	return d, nil
}

// Tighten makes the changes in srt's settings, and returns the keys that it set.
func Tighten(settings map[string]any, changes tighten.Changes) map[string]any {
	changed := object{}
	section := func(of object, name string) object {
		if _, ok := of[name].(object); !ok {
			of[name] = object{}
		}
		return of[name].(object)
	}
	set := func(in, key string, value any) { section(settings, in)[key], section(changed, in)[key] = value, value }
	add := func(in, key string, item any) {
		list, _ := section(settings, in)[key].([]any)
		set(in, key, append(list, item))
	}
	for _, c := range changes {
		switch c.Kind {
		case tighten.Hide:
			add("filesystem", "denyRead", c.Name)
		case tighten.ReadOnly:
			add("filesystem", "denyWrite", c.Name)
		case tighten.Unset:
			add("credentials", "envVars", object{"name": c.Name, "mode": "deny"})
		case tighten.NoNetwork:
			set("network", "allowedDomains", []any{})
			for key, closed := range (object{"default": "deny", "allowRead": []any{}, "allowWrite": []any{}, "allowAllUnixSockets": false}) {
				if section(settings, "network")[key] != nil {
					set("network", key, closed)
				}
			}
		}
	}
	return changed
}
