package profile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// maxThreads limits the kinds of thread in a file. Firecracker has three.
const maxThreads = 16

type firecrackerFilter struct {
	DefaultAction keyword `json:"default_action"`
	FilterAction  keyword `json:"filter_action"`
	Filter        []struct {
		Syscall string
		Args    []struct {
			Index *uint
			Type  string
			Op    keyword
			Val   *uint64
		}
	}
}

// keyword is a Rust enum as serde writes it: "allow", or {"errno": 1}.
type keyword struct {
	word  string
	value uint64
}

// UnmarshalJSON keeps anything else as the word, for lookup to reject by its place.
func (k *keyword) UnmarshalJSON(data []byte) error {
	var tagged map[string]uint64
	if json.Unmarshal(data, &tagged) == nil && len(tagged) == 1 {
		for word, value := range tagged {
			*k = keyword{"{" + word + ": N}", value}
		}
	} else if json.Unmarshal(data, &k.word) != nil {
		k.word = string(data)
	}
	return nil
}

var firecrackerActions = map[string]seccomp.Action{
	"allow": seccomp.Allow, "log": seccomp.Log, "{trace: N}": seccomp.Trace, "{errno: N}": seccomp.Errno, "trap": seccomp.Trap,
	"kill": seccomp.KillThread, "kill_thread": seccomp.KillThread, "kill_process": seccomp.KillProcess,
}

var firecrackerOperators = map[string]operator{
	"eq": equal, "ne": notEqual, "lt": less, "le": atMost, "gt": greater, "ge": atLeast, "{masked_eq: N}": maskedEqual,
}

func isFirecracker(text []byte) bool {
	var threads map[string]struct{ Filter json.RawMessage }
	_ = json.Unmarshal(text, &threads) // a value of another shape is just no thread
	for _, t := range threads {
		if t.Filter != nil {
			return true
		}
	}
	return false
}

func parseFirecracker(text []byte, native seccomp.Arch) (*Profile, error) {
	var threads map[string]firecrackerFilter
	if err := unmarshal(text, &threads); err != nil {
		return nil, err
	}
	if len(threads) > maxThreads {
		return nil, fmt.Errorf("%d kinds of thread, and the limit is %d", len(threads), maxThreads)
	}
	p := &Profile{Format: Firecracker}
	for _, name := range slices.Sorted(maps.Keys(threads)) {
		set, err := threads[name].ruleSet(native)
		if err == nil {
			err = p.add(name, set)
		}
		if err != nil {
			return nil, fmt.Errorf("thread %q: %w", name, err)
		}
	}
	return p, nil
}

func (k keyword) action(place string) (seccomp.Action, error) {
	action, err := lookup(place, "action", k.word, firecrackerActions)
	return action | seccomp.Action(uint16(k.value)), err
}

func (f firecrackerFilter) ruleSet(native seccomp.Arch) (set ruleSet, err error) {
	set.arches = []seccomp.Arch{native}
	if set.fallback, err = f.DefaultAction.action("default_action"); err != nil {
		return set, err
	}
	action, err := f.FilterAction.action("filter_action")
	if err != nil {
		return set, err
	}
	for i, entry := range f.Filter {
		if entry.Syscall == "" {
			return set, fmt.Errorf(`filter[%d]: "syscall" is missing`, i)
		}
		if len(entry.Args) > maxConditions {
			return set, fmt.Errorf("filter[%d].args: %d conditions, and the limit is %d", i, len(entry.Args), maxConditions)
		}
		r := rule{names: []string{entry.Syscall}, action: action}
		for j, arg := range entry.Args {
			place := fmt.Sprintf("filter[%d].args[%d]", i, j)
			if arg.Index == nil || arg.Val == nil {
				return set, fmt.Errorf(`%s: needs both "index" and "val"`, place)
			}
			c := condition{index: *arg.Index, value: *arg.Val, mask: arg.Op.value}
			if c.operator, err = lookup(place+".op", "operator", arg.Op.word, firecrackerOperators); err != nil {
				return set, err
			}
			if c.lowHalf, err = lookup(place+".type", "type", arg.Type, map[string]bool{"dword": true, "qword": false}); err != nil {
				return set, err
			}
			if err := c.check(place); err != nil {
				return set, err
			}
			r.conditions = append(r.conditions, c)
		}
		set.rules = append(set.rules, r)
	}
	return set, nil
}
