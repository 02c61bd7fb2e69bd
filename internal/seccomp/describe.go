package seccomp

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/seccomp/bdd"
)

// Beyond these sizes, a condition is summed up by the fields that it tests.
const (
	maxAlternatives = 64
	maxNodes        = 1 << 14
)

// describe puts the condition under which a syscall gets through in words.
func (s *solver) describe(a answer) string {
	m := a.m
	nodes := m.walk(a.pass, bdd.Leaf)
	// Words have a budget of their own, so that they never cost a result.
	if m.mode == byField && len(nodes) <= maxNodes && s.described < stepsPerMode {
		m.Budget = stepsPerQuestion
		when := sentence("if ", m.alternatives(a.pass))
		unless := sentence("unless ", m.alternatives(m.Not(a.pass)))
		s.described += stepsPerQuestion - m.Budget
		if text := shortest(when, unless); text != "" && m.Budget >= 0 {
			return text
		}
	}
	tested := map[int]bool{}
	for _, f := range nodes {
		if level := m.Level(f); level != bdd.Leaf {
			tested[m.field(level)] = true
		}
	}
	var names []string
	for _, field := range slices.Sorted(maps.Keys(tested)) {
		names = append(names, fieldName(field))
	}
	return "for some values of " + list(names, "and")
}

// field is the inverse of level, for the arguments and the instruction pointer.
func (m *machine) field(level int) int {
	if m.mode == byBit {
		return ((level-levelFields)%inputWords/2 + 5) % (fieldIP + 1)
	}
	return (level - levelFields) / 64
}

func fieldName(field int) string {
	if field == fieldIP {
		return "the instruction pointer"
	}
	return "arg" + strconv.Itoa(field)
}

// walk returns the nodes of f, without descending from those at or below end.
func (m *machine) walk(f bdd.Node, end int) []bdd.Node {
	nodes, seen := []bdd.Node{f}, map[bdd.Node]bool{f: true}
	for i := 0; i < len(nodes); i++ {
		if level := m.Level(nodes[i]); level < end {
			low, high := m.Split(nodes[i], level)
			for _, next := range []bdd.Node{low, high} {
				if !seen[next] {
					seen[next] = true
					nodes = append(nodes, next)
				}
			}
		}
	}
	m.Spend(len(nodes))
	return nodes
}

// alternatives returns f as a choice between lists of clauses that must all
// hold, one clause for each field. It is nil if f cannot be put so briefly.
func (m *machine) alternatives(f bdd.Node) [][]string {
	if f == bdd.True {
		return [][]string{nil}
	}
	if f == bdd.False || m.Budget < 0 {
		return nil
	}
	field := m.field(m.Level(f))
	end := levelFields + 64*(field+1)
	rests := slices.DeleteFunc(m.walk(f, end), func(n bdd.Node) bool { return n == bdd.False || m.Level(n) < end })
	if len(rests) > maxAlternatives {
		return nil
	}
	sets := map[bdd.Node]valueSet{}
	for _, rest := range rests {
		sets[rest] = valueSet{m, m.leadsTo(f, rest, end, map[bdd.Node]bdd.Node{}), end}
	}
	slices.SortFunc(rests, func(a, b bdd.Node) int { return cmp.Compare(sets[a].least(), sets[b].least()) })
	var all [][]string
	for _, rest := range rests {
		// Values that need even less of the other fields may be named too, and
		// often make a simpler set.
		wider := sets[rest]
		for _, other := range rests {
			if m.If(other, bdd.False, rest) == bdd.False {
				wider.f = m.Or(wider.f, sets[other].f)
			}
		}
		clause := shortest(sets[rest].clause(fieldName(field)), wider.clause(fieldName(field)))
		tails := m.alternatives(rest)
		if clause == "" || tails == nil || len(all)+len(tails) > maxAlternatives {
			return nil
		}
		for _, tail := range tails {
			all = append(all, append([]string{clause}, tail...))
		}
	}
	return all
}

// leadsTo returns the values of the variables above end that reduce f to rest.
func (m *machine) leadsTo(f, rest bdd.Node, end int, done map[bdd.Node]bdd.Node) bdd.Node {
	level := m.Level(f)
	if level >= end {
		return truth(f == rest)
	}
	if _, ok := done[f]; !ok {
		m.Spend(1)
		low, high := m.Split(f, level)
		done[f] = m.Branch(level, m.leadsTo(low, rest, end, done), m.leadsTo(high, rest, end, done))
	}
	return done[f]
}

func sentence(opening string, alternatives [][]string) string {
	if alternatives == nil {
		return ""
	}
	parts := make([]string, len(alternatives))
	for i, clauses := range alternatives {
		parts[i] = strings.Join(clauses, " and ")
	}
	return opening + strings.Join(parts, "; or ")
}

// valueSet is a set of values of the 64-bit field whose variables lie just above
// the level end.
type valueSet struct {
	m   *machine
	f   bdd.Node
	end int
}

func (s valueSet) bit(level int) uint64 { return 1 << (s.end - 1 - level) }

func (s valueSet) least() (value uint64) {
	for f := s.f; f > bdd.True; {
		level := s.m.Level(f)
		low, high := s.m.Split(f, level)
		if f = low; low == bdd.False {
			f, value = high, value|s.bit(level)
		}
	}
	return value
}

// clause says that the field is in the set, or is "" if that takes too long.
func (s valueSet) clause(field string) string {
	others := valueSet{s.m, s.m.Not(s.f), s.end}
	subject, top := field, s.end-64
	if s.m.Level(s.f) >= s.end-32 {
		subject, top = "low32("+field+")", s.end-32
	}
	return shortest(
		s.ranges(subject+" is ", top), others.ranges(subject+" is not ", top),
		s.patterns(field, " is "), others.patterns(field, " is not "))
}

// ranges lists the set as runs of the values formed by the variables from top.
func (s valueSet) ranges(opening string, top int) string {
	var runs [][2]uint64
	var visit func(f bdd.Node, level int, first uint64)
	visit = func(f bdd.Node, level int, first uint64) {
		switch {
		case f == bdd.False || len(runs) > maxAlternatives || !s.m.Spend(1):
		case f == bdd.True:
			last := first | (uint64(1)<<(s.end-level) - 1)
			if n := len(runs); n > 0 && runs[n-1][1]+1 == first {
				runs[n-1][1] = last
			} else {
				runs = append(runs, [2]uint64{first, last})
			}
		default:
			low, high := s.m.Split(f, level)
			visit(low, level+1, first)
			visit(high, level+1, first|s.bit(level))
		}
	}
	if visit(s.f, top, 0); len(runs) > maxAlternatives {
		return ""
	}
	var items []string
	for _, run := range runs {
		switch first, last := number(run[0]), number(run[1]); {
		case run[0] == run[1]:
			items = append(items, first)
		case run[0]+1 == run[1]:
			items = append(items, first, last)
		case run[1] == uint64(1)<<(s.end-top)-1:
			items = append(items, "at least "+first)
		default:
			items = append(items, first+" to "+last)
		}
	}
	return opening + list(items, "or")
}

// patterns lists the set as values of the bits that it tests. It is "" for a
// set that tests a whole word, which ranges puts better.
func (s valueSet) patterns(field, verb string) string {
	var mask uint64
	for _, f := range s.m.walk(s.f, s.end) {
		if f > bdd.True {
			mask |= s.bit(s.m.Level(f))
		}
	}
	if mask == 1<<32-1 || mask == 1<<64-1 {
		return ""
	}
	var items []string
	var visit func(f bdd.Node, level int, value uint64)
	visit = func(f bdd.Node, level int, value uint64) {
		switch {
		case f == bdd.False || len(items) > maxAlternatives || !s.m.Spend(1):
		case level == s.end:
			items = append(items, hex(value))
		case mask&s.bit(level) == 0:
			visit(f, level+1, value)
		default:
			low, high := s.m.Split(f, level)
			visit(low, level+1, value)
			visit(high, level+1, value|s.bit(level))
		}
	}
	if visit(s.f, s.end-64, 0); len(items) > maxAlternatives {
		return ""
	}
	return field + " & " + hex(mask) + verb + list(items, "or")
}

// number writes small values as counts and enumerations are written, and large
// ones as flags are.
func number(v uint64) string {
	if v < 1024 {
		return strconv.FormatUint(v, 10)
	}
	return hex(v)
}

func hex(v uint64) string {
	if v < 10 {
		return strconv.FormatUint(v, 10)
	}
	return fmt.Sprintf("%#x", v)
}

func list(items []string, conjunction string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
	}
	return strings.Join(items, "")
}

// shortest picks among wordings, of which "" is none. It counts a negation as
// long enough that "unless arg0 is 40" wins over "if arg0 is not 40".
func shortest(wordings ...string) (best string) {
	cost := func(s string) int { return len(s) + 4*strings.Count(s, " not ") }
	for _, w := range wordings {
		if w != "" && (best == "" || cost(w) < cost(best)) {
			best = w
		}
	}
	return best
}
