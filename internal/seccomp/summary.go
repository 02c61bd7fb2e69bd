package seccomp

import (
	"fmt"
	"maps"
	"slices"
)

// SummarySchema is the version of Summary's JSON form.
const SummarySchema = 1

// Named is a stack, with what it belongs to.
type Named struct {
	Name  string
	Stack Stack
	// Threads is set for a running process.
	Threads []Thread
}

// Thread identifies a thread of a running process.
type Thread struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
}

// Summary is the result of the seccomp command. It is a stored format: fields
// may be added, and none may be renamed, removed or given another meaning.
type Summary struct {
	Schema int `json:"schema"`
	// Source is the kind of input.
	Source string `json:"source"`
	Arch   Arch   `json:"arch"`
	// Filters has an entry for each stack on the native architecture, followed by
	// one for each other architecture on which anything gets through it.
	Filters []FilterSummary `json:"filters"`
	// Count is the union over the stacks, on the native architecture.
	Count
	Unbounded  []Cause     `json:"unbounded,omitempty"`
	Primitives []Primitive `json:"primitives"`
	// The rest come from a profile.
	Capabilities []string `json:"capabilities,omitempty"`
	UnknownNames []string `json:"unknown_names,omitempty"`
	Overlapping  []string `json:"overlapping,omitempty"`
}

// Count is a number of syscalls. If it is known only within bounds, Ceiling is
// the upper one, and Min is set.
type Count struct {
	Ceiling int  `json:"ceiling"`
	Min     *int `json:"min,omitempty"`
}

func count(least, most int) Count {
	if least == most {
		return Count{Ceiling: most}
	}
	return Count{Ceiling: most, Min: &least}
}

// FilterSummary is what gets through one stack on one architecture.
type FilterSummary struct {
	Name        string   `json:"name"`
	Arch        Arch     `json:"arch"`
	Allowed     []string `json:"allowed"`
	Conditional []string `json:"conditional"`
	Undecided   []string `json:"undecided,omitempty"`
	Count
	Conditions map[string]string `json:"conditions,omitempty"`
	// Unbounded belongs to the stack, and so is the same on each architecture.
	Unbounded []Cause `json:"unbounded,omitempty"`
	// Depth is the number of filters in the stack.
	Depth   int      `json:"depth"`
	Threads []Thread `json:"threads,omitempty"`
}

// Summarize analyses the stacks of one process or profile.
func Summarize(stacks []Named, native Arch) (*Summary, error) {
	s := &Summary{Schema: SummarySchema, Arch: native}
	var analyses []*Analysis
	for _, named := range stacks {
		a, err := Analyze(named.Stack, native)
		if err != nil && len(stacks) > 1 {
			err = fmt.Errorf("%q: %w", named.Name, err)
		}
		if err != nil {
			return nil, err
		}
		analyses = append(analyses, a)
		for _, surface := range a.Surfaces {
			if surface.Arch == native || len(surface.Syscalls) > 0 || surface.ByDefault != Never {
				s.Filters = append(s.Filters, summarizeSurface(named, surface, a.Unbounded))
			}
		}
	}
	ceiling := Union(analyses...)
	s.Count, s.Unbounded, s.Primitives = count(ceiling.Bounds()), ceiling.Unbounded, unitePrimitives(analyses, native)
	return s, nil
}

func summarizeSurface(named Named, surface Surface, unbounded []Cause) FilterSummary {
	f := FilterSummary{
		Name: named.Name, Arch: surface.Arch, Depth: len(named.Stack), Threads: named.Threads, Unbounded: unbounded,
		Allowed: surface.Names(Always), Conditional: surface.Names(Sometimes), Undecided: surface.Names(Undecided),
		Conditions: map[string]string{},
	}
	f.Count = count(len(f.Allowed)+len(f.Conditional), len(surface.Syscalls))
	for _, call := range surface.Syscalls {
		if call.Reach == Sometimes {
			f.Conditions[call.Name] = call.Condition
		}
	}
	return f
}

func unitePrimitives(analyses []*Analysis, native Arch) []Primitive {
	all := make([]Primitive, len(primitiveCalls))
	for i, p := range primitiveCalls {
		all[i] = Primitive{Name: p.name, ByPath: p.calls == nil, Through: slices.DeleteFunc(native.Family(), func(arch Arch) bool {
			return !slices.ContainsFunc(analyses, func(a *Analysis) bool { return slices.Contains(a.Primitives[i].Through, arch) })
		})}
	}
	return all
}

// Never returns, sorted, the known syscalls that do not get through.
func (f FilterSummary) Never() []string {
	through := slices.Concat(f.Allowed, f.Conditional, f.Undecided)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.Arch.table().numbers)), func(name string) bool {
		return slices.Contains(through, name)
	})
}
