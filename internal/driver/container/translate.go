package container

import (
	"encoding/csv"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/host"
)

// This file spells as run flags what a compose file, a dev container or a daemon
// says of a container.

// Set adds the flags for a value of JSON's: one for each element of a list or
// entry of an object, and none for a zero value.
func (l *Line) Set(flag string, value any) {
	switch v := value.(type) {
	case bool:
		if v {
			l.Flags = append(l.Flags, "--"+flag)
		}
	case string:
		if v != "" {
			l.Flags = append(l.Flags, "--"+flag+"="+v)
		}
	case float64:
		if v != 0 {
			l.Set(flag, strconv.FormatFloat(v, 'f', -1, 64))
		}
	case []string:
		for _, item := range v {
			l.Set(flag, item)
		}
	case []any:
		for _, item := range v {
			l.Set(flag, item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			l.Set(flag, fmt.Sprint(key, "=", v[key]))
		}
	}
}

// Lacks records a setting that no flag can give.
func (l *Line) Lacks(setting string, affects evidence.Aspect) {
	l.Gaps = append(l.Gaps, evidence.Gap{Setting: setting, Affects: affects})
}

// SetVariables passes variables in a file, since every user can read a process's
// arguments. The file has one to a line, of at most 64 KiB.
func (l *Line) SetVariables(variables map[string]string) {
	const longest = 32 << 10
	f := File{Flag: "--env-file="}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if name == "" || strings.ContainsFunc(name, unicode.IsSpace) {
			continue
		}
		value := variables[name]
		value = strings.NewReplacer("\n", " ", "\r", " ").Replace(strings.ToValidUTF8(value[:min(len(value), longest)], "?"))
		f.Content, f.Shown = fmt.Appendf(f.Content, "%s=%s\n", name, value), append(f.Shown, "--env="+name+"=...")
	}
	if f.Content != nil {
		l.Files = append(l.Files, f)
	}
}

// Bind adds a --volume flag, without the options that change the source itself:
// Z takes its SELinux label from the container that has it, and U its owner.
func (l *Line) Bind(source, target string, options ...string) {
	options = slices.DeleteFunc(options, func(option string) bool {
		if option == "U" || option == "Z" && host.Features().SELinux != "" {
			l.Lacks("the option "+option+" of a volume", evidence.Files)
		}
		return option == "" || option == "U" || option == "Z"
	})
	l.Set("volume", strings.TrimSuffix(source+":"+target+":"+strings.Join(options, ","), ":"))
}

// Mount is a file system of a container.
type Mount struct {
	Type, Source, Target string
	ReadOnly             bool
	// Options are more fields of --mount. One that ends with "=" is left out.
	Options []string
}

// String returns the value of --mount.
func (m Mount) String() string {
	fields := []string{"type=" + m.Type, "source=" + m.Source, "target=" + m.Target}
	if m.ReadOnly {
		fields = append(fields, "readonly")
	}
	return record(append(fields, m.Options...))
}

// record joins the fields that have a value, as --mount and --gpus read them.
func record(fields []string) string {
	var text strings.Builder
	w := csv.NewWriter(&text)
	_ = w.Write(slices.DeleteFunc(fields, func(f string) bool { return strings.Index(f, "=") == len(f)-1 })) // a Builder does not fail
	w.Flush()
	return strings.TrimSuffix(text.String(), "\n")
}

// ParseMount reads the value of --mount. It leaves mistakes to the client.
func ParseMount(value string) Mount {
	m := Mount{Type: "volume"}
	fields, _ := csv.NewReader(strings.NewReader(value)).Read()
	for _, field := range fields {
		switch key, value, _ := strings.Cut(field, "="); strings.ToLower(key) {
		case "type":
			m.Type = value
		case "source", "src":
			m.Source = value
		case "target", "dst", "destination":
			m.Target = value
		default:
			m.Options = append(m.Options, field)
		}
	}
	return m
}

// mounts returns what the flags mount.
func mounts(flags []string) (all []Mount) {
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		switch parts := strings.Split(value, ":"); {
		case name == "--mount":
			all = append(all, ParseMount(value))
		case name == "--tmpfs", name == "--volume" && len(parts) == 1:
			all = append(all, Mount{Target: parts[0]})
		case name == "--volume" && path.IsAbs(value):
			all = append(all, Mount{Type: "bind", Source: parts[0], Target: parts[1]})
		case name == "--volume":
			all = append(all, Mount{Type: "volume", Source: parts[0], Target: parts[1]})
		}
	}
	return all
}

// Mounts reports whether a flag mounts something at target.
func (l *Line) Mounts(target string) bool {
	return slices.ContainsFunc(mounts(l.Flags), func(m Mount) bool { return path.Clean(m.Target) == path.Clean(target) })
}

// Device adds a device of the host. target and permissions may be empty.
func (l *Line) Device(source, target, permissions string) {
	if !path.IsAbs(source) { // a name of the Container Device Interface
		target, permissions = "", ""
	}
	l.Set("device", strings.Join(slices.DeleteFunc([]string{source, target, permissions}, func(s string) bool { return s == "" }), ":"))
}

// RequestDevices adds devices that a driver of the daemon's picks, such as GPUs.
// A negative count asks for all.
func (l *Line) RequestDevices(driver string, count int, ids, capabilities []string) {
	if driver == "cdi" {
		l.Set("device", ids)
		return
	}
	choice := "device=" + strings.Join(ids, ",")
	if len(ids) == 0 {
		choice = "count=all"
		if count > 0 {
			choice = fmt.Sprint("count=", count)
		}
	}
	capabilities = slices.DeleteFunc(slices.Clone(capabilities), func(c string) bool { return c == "gpu" }) // the flag implies it
	l.Set("gpus", record([]string{choice, "driver=" + driver, "capabilities=" + strings.Join(capabilities, ",")}))
}
