package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// Seccomp returns the text view of what the filters of source let through.
// Unless all is set, it lists syscalls only for the native architecture.
func Seccomp(source string, s *seccomp.Summary, all bool) string {
	var p seccompPage
	kind := map[string]string{
		"bpf": "raw BPF", "oci": "OCI config", "docker": "Docker profile", "podman": "Podman profile",
		"firecracker": "Firecracker filters", "process": "running",
	}[s.Source]
	p.wrap("", fmt.Sprintf("%s | %s | %s", source, kind, s.Arch))
	if s.Source == "docker" || s.Source == "podman" {
		p.wrap("", "With capabilities: "+p.list(s.Capabilities)+" (change with --cap)")
	}
	p.WriteByte('\n')
	p.verdict(s)
	for _, f := range s.Filters {
		if f.Arch == s.Arch {
			p.heading(f)
		}
		if f.Depth > 0 {
			p.filter(f, all || f.Arch == s.Arch)
		}
	}
	if len(s.UnknownNames) > 0 {
		p.WriteByte('\n')
		quoted := make([]string, len(s.UnknownNames))
		for i, name := range s.UnknownNames {
			quoted[i] = strconv.Quote(name) // a stray space must show
		}
		p.wrap("Unknown names: ", p.list(quoted)+". They are not syscalls here, so their rules were not counted.")
	}
	if len(s.Overlapping) > 0 {
		p.WriteByte('\n')
		p.wrap("Overlapping: ", p.list(s.Overlapping)+". One rule lets through what another refuses, and the runtime picks. This shows the wider reading; --pid shows the real one.")
	}
	return p.String()
}

type seccompPage struct{ strings.Builder }

func (p *seccompPage) verdict(s *seccomp.Summary) {
	if len(s.Unbounded) == 0 {
		p.wrap("Ceiling     ", fmt.Sprintf("%s of %d syscalls", p.count(s.Count), s.Arch.Syscalls()))
	} else {
		p.wrap("Ceiling     ", "UNBOUNDED: "+p.causes(s.Unbounded))
	}
	var through, files, refused []string
	for _, primitive := range s.Primitives {
		name := primitive.Name
		if len(primitive.Through) == 0 {
			refused = append(refused, name)
			continue
		}
		if !slices.Contains(primitive.Through, s.Arch) {
			name += fmt.Sprintf(" (by %s)", primitive.Through[0])
		}
		if primitive.ByPath {
			files = append(files, name)
		} else {
			through = append(through, name)
		}
	}
	p.wrap("Primitives  ", fmt.Sprintf("%d of %d get through", len(through)+len(files), len(s.Primitives)))
	for _, row := range []struct {
		label string
		names []string
	}{{"  as calls  ", through}, {"  as files  ", files}, {"  refused   ", refused}} {
		if len(row.names) > 0 {
			p.wrap(row.label, p.list(row.names))
		}
	}
}

func (p *seccompPage) heading(f seccomp.FilterSummary) {
	p.WriteByte('\n')
	switch f.Depth {
	case 0:
		p.wrap("", f.Name+": NO FILTER")
	case 1:
		p.wrap("", f.Name)
	default:
		p.wrap("", fmt.Sprintf("%s: a stack of %d filters", f.Name, f.Depth))
	}
	if len(f.Threads) > 0 {
		var names []string
		ids := map[string][]string{}
		for _, t := range f.Threads {
			if ids[t.Name] == nil {
				names = append(names, t.Name)
			}
			ids[t.Name] = append(ids[t.Name], strconv.Itoa(t.ID))
		}
		for i, name := range names {
			names[i] = fmt.Sprintf("%s (%s)", name, p.list(ids[name]))
		}
		p.wrap("  Threads: ", p.list(names))
	}
	if f.Depth > 0 && len(f.Unbounded) > 0 {
		p.wrap("  UNBOUNDED: ", p.causes(f.Unbounded))
	}
}

func (p *seccompPage) filter(f seccomp.FilterSummary, names bool) {
	line := fmt.Sprintf("%s get through, %d always and %d for some arguments", p.count(f.Count), len(f.Allowed), len(f.Conditional))
	if !names {
		line += " (see --all)"
	}
	p.wrap(fmt.Sprintf("  %s: ", f.Arch), line)
	if !names {
		return
	}
	for _, name := range f.Conditional {
		p.wrap("    "+name+" ", f.Conditions[name])
	}
	if len(f.Undecided) > 0 {
		p.wrap("    Too costly to decide: ", p.list(f.Undecided))
	}
	// Of a filter that lets most through, the exceptions say more.
	if never := f.Never(); len(never) < len(f.Allowed) {
		p.wrap("    Never: ", p.list(never))
		p.wrap("    Always: ", "the rest")
	} else {
		p.wrap("    Always: ", p.list(f.Allowed))
	}
}

func (*seccompPage) count(c seccomp.Count) string {
	if c.Min != nil {
		return fmt.Sprintf("%d to %d", *c.Min, c.Ceiling)
	}
	return strconv.Itoa(c.Ceiling)
}

func (*seccompPage) causes(causes []seccomp.Cause) string {
	var clauses []string
	for _, c := range causes {
		clauses = append(clauses, c.Explain())
	}
	return strings.Join(clauses, "; ")
}

func (*seccompPage) list(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}

// wrap writes text after label, within 80 columns. Text may come from a sandbox
// or a file, so it loses whatever a terminal would act on.
func (p *seccompPage) wrap(label, text string) {
	const width, deepest = 80, 16
	p.WriteString(label)
	column, indent := len(label), min(len(label), deepest)
	for i, word := range strings.Fields(text) {
		letters := []rune(word)
		for j, r := range letters {
			if !unicode.IsPrint(r) {
				letters[j] = '?'
			}
		}
		switch {
		case i == 0:
		case column+1+len(letters) > width:
			p.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		default:
			p.WriteByte(' ')
			column++
		}
		p.WriteString(string(letters))
		column += len(letters)
	}
	p.WriteByte('\n')
}
