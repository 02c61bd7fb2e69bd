package container

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sandgauge/sandgauge/internal/driver/tighten"
)

// This file spells an edit of the flags in the files that they were made from.

type object = map[string]any

// tagged is a value that replaces the one in Compose's earlier files, where it
// would else be merged with it. Without a value it removes the key.
type tagged []string

func (list tagged) MarshalYAML() (any, error) {
	if len(list) == 0 {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!reset", Value: "null"}, nil
	}
	node := &yaml.Node{}
	err := node.Encode([]string(list))
	node.Tag = "!override"
	return node, err
}

// valuesOf returns what the flags of one name are set to.
func valuesOf(flags []string, name string) (values []string) {
	for _, flag := range flags {
		if value, ok := strings.CutPrefix(flag, "--"+name+"="); ok {
			values = append(values, value)
		}
	}
	return values
}

// composeOverride returns the file that makes the edit to a service with the flags.
func (e edit) composeOverride(name string, flags []string) string {
	service, limits, variables, file := object{}, object{}, object{}, object{}
	var volumes []object
	after := append(e.applyTo(flags), e.added...)
	for _, flag := range slices.Concat(e.removed, e.added) {
		key, value, _ := strings.Cut(flag[2:], "=")
		number, _ := strconv.Atoi(value)
		switch isNew := slices.Contains(e.added, flag); key {
		case "cap-add", "cap-drop", "security-opt":
			service[strings.ReplaceAll(key, "-", "_")] = tagged(slices.Compact(valuesOf(after, key)))
		case "privileged":
			service[key] = false
		case "ipc", "pid":
			service[key] = tagged{}
		case "user":
			service[key] = value
		case "read-only":
			service["read_only"] = true
		case "network":
			service["network_mode"], service["networks"], service["ports"] = value, tagged{}, tagged{}
		case "pids-limit":
			service["pids_limit"], limits["pids"] = number, number
		case "cpus":
			service[key], limits[key] = number, value
		case "memory":
			service["mem_limit"], limits[key] = value, value
		case "memory-swap":
			service["memswap_limit"] = value
		case "env":
			variable, _, _ := strings.Cut(value, "=")
			variables[variable] = ""
		case "device":
			service["devices"] = tagged(valuesOf(after, key))
		case "tmpfs", "volume", "mount":
			if !isNew {
				break // Compose replaces the entry that has the same target
			}
			m, options := mounts([]string{flag})[0], strings.Split(value, ":")
			volume := object{"type": cmp.Or(m.Type, "tmpfs"), "target": m.Target}
			if share, _, ok := shareOf(flag); ok {
				volume["source"], volume["read_only"] = m.Source, !share.Writable
			} else if options[len(options)-1] == "ro" {
				volume["read_only"] = true
			}
			if m.Type == "volume" { // known here only by the name that Compose gave it
				named, _ := file["volumes"].(object)
				file["volumes"] = union(named, object{m.Source: object{"external": true}})
			}
			volumes = append(volumes, volume)
		}
	}
	if len(volumes) > 0 {
		service["volumes"] = volumes
	}
	if len(variables) > 0 {
		service["environment"] = variables
	}
	// Compose refuses limits under deploy that differ from the service's own.
	if len(limits) > 0 && len(slices.Concat(valuesOf(flags, "memory"), valuesOf(flags, "cpus"), valuesOf(flags, "pids-limit"))) > 0 {
		service["deploy"] = object{"resources": object{"limits": limits}}
	}
	file["services"] = object{name: service}
	return strings.ReplaceAll(tighten.YAML(file), "$", "$$")
}

func union(a, b object) object {
	maps.Copy(b, a)
	return b
}

// coverShares has an empty mount take the place of each share that goes, since no
// override can take one entry out of a list.
func (e *edit) coverShares(changes tighten.Changes) {
	for _, c := range changes.Of(tighten.Unmount) {
		isDevice := slices.ContainsFunc(e.removed, func(flag string) bool {
			share, _, _ := shareOf(flag)
			return share.Path == c.Name && strings.HasPrefix(flag, "--device=")
		})
		if !isDevice {
			e.added = append(e.added, cover(c.Name, c.Folder || !path.IsAbs(c.Source)))
		}
	}
}

// devcontainerKeys returns the keys that add the edit's flags.
func (e edit) devcontainerKeys() string {
	keys := object{"runArgs": slices.DeleteFunc(slices.Clone(e.added), func(flag string) bool { return strings.HasPrefix(flag, "--user=") })}
	for _, user := range valuesOf(e.added, "user") {
		keys["containerUser"], keys["remoteUser"] = user, user
	}
	return tighten.CompactJSON(keys)
}
