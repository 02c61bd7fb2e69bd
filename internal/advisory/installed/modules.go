package installed

import (
	"bytes"
	"os"
	"path"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// modules is what a host has of its kernel's modules, by name.
type modules struct {
	// builtIn and onDisk are nil if the host's own lists are out of sight, as they
	// are in a container.
	loaded, builtIn, onDisk map[string]bool
	// frozen is set if no module at all can be loaded on demand.
	frozen  bool
	blocked map[string]bool
}

// moduleName is as modprobe has it, which takes "-" for "_".
func moduleName(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".ko")
	return strings.ReplaceAll(name, "-", "_")
}

func (s system) modules(release string) modules {
	list := func(file string) map[string]bool {
		names := map[string]bool{}
		whole := s.eachLine(file, func(line []byte) bool {
			if end := bytes.IndexAny(line, ": "); end >= 0 {
				line = line[:end]
			}
			names[moduleName(string(line))] = true
			return true
		})
		if !whole {
			return nil
		}
		return names
	}
	dir := "lib/modules/" + release
	m := modules{loaded: list("proc/modules"), builtIn: list(dir + "/modules.builtin"), onDisk: list(dir + "/modules.dep")}
	m.frozen = m.loaded != nil && s.text("proc/sys/kernel/modules_disabled") == "1"
	if m.onDisk != nil {
		var turnedOff map[string]bool
		m.blocked, turnedOff = s.blockedModules()
		// Nothing but a socket of its family asks for rds. Debian builds it without
		// that alias, and Ubuntu turns the alias off.
		const rdsFamily = "net-pf-21"
		if m.onDisk["rds"] && !m.blocked["rds"] {
			m.blocked["rds"] = turnedOff[rdsFamily] || s.lacksAlias(dir, rdsFamily)
		}
	}
	return m
}

// lacksAlias reports whether no module is known to answer to an alias.
func (s system) lacksAlias(dir, alias string) bool {
	found, prefix := false, []byte("alias "+alias+" ")
	whole := s.eachLine(dir+"/modules.alias", func(line []byte) bool {
		found = bytes.HasPrefix(line, prefix)
		return !found
	})
	return whole && !found
}

// state is "" if it cannot be told.
func (m modules) state(name string) report.PartState {
	switch {
	case name == "":
		return ""
	case m.loaded[name]:
		return report.Loaded
	case m.builtIn[name]:
		return report.BuiltIn
	case m.loaded == nil || m.builtIn == nil || m.onDisk == nil:
		return ""
	case !m.onDisk[name]:
		return report.NotBuilt
	case m.frozen || m.blocked[name]:
		return report.Blocked
	}
	return report.Loadable
}

// blockedModules returns those whose "install" line, of modprobe.d(5), loads
// nothing. A "blacklist" line is not enough: such a module is still loaded when
// it is asked for by name, or needed by another. It also returns the aliases that
// are turned off.
func (s system) blockedModules() (blocked, turnedOff map[string]bool) {
	// Of files with one name, that in the first of these folders counts.
	files := map[string]string{}
	for _, dir := range []string{"etc", "run", "usr/local/lib", "usr/lib", "lib"} {
		entries, _ := os.ReadDir(s.path(dir + "/modprobe.d"))
		for _, entry := range entries {
			if name := entry.Name(); strings.HasSuffix(name, ".conf") && files[name] == "" {
				files[name] = dir + "/modprobe.d/" + name
			}
		}
	}
	blocked, turnedOff = map[string]bool{}, map[string]bool{}
	for _, file := range files {
		for line := range strings.Lines(string(s.read(file))) {
			words := strings.Fields(line)
			if len(words) >= 3 && words[0] == "alias" && words[2] == "off" {
				turnedOff[words[1]] = true
			}
			if len(words) < 3 || words[0] != "install" {
				continue
			}
			name, program := moduleName(words[1]), path.Base(words[2])
			soFar, seen := blocked[name]
			blocked[name] = (soFar || !seen) && (program == "false" || program == "true") && (len(words) == 3 || words[3][0] == '#')
		}
	}
	return blocked, turnedOff
}
