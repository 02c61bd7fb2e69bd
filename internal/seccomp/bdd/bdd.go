// Package bdd holds reduced ordered binary decision diagrams with a budget:
// an operation that costs too much ends early, instead of exhausting memory.
//
// The cost is counted in steps, not time, so a result is the same on every
// machine.
package bdd

import "math"

// Node is a Boolean function. Within one Table, equal functions are equal Nodes.
type Node int32

// The two constant functions.
const (
	False Node = iota
	True
)

// Leaf is the level of False and True, below that of every variable.
const Leaf = math.MaxInt32

type triple struct{ a, b, c int32 }

func (k triple) hash() uint32 {
	h := uint64(k.a)*0x9e3779b97f4a7c15 + uint64(k.b)*0xc2b2ae3d27d4eb4f + uint64(k.c)*0x165667b19e3779f9
	return uint32(h >> 33)
}

type memo struct {
	key    triple
	result Node
}

// Table owns a set of Nodes. A variable is named by its level; 0 is the top.
type Table struct {
	// Budget is the number of steps left. Once it is negative, every result is
	// meaningless until it is set again. Earlier Nodes stay valid.
	Budget int

	nodes  []triple // level, low, high
	unique []Node   // open addressing, with False for a free slot
	memos  []memo   // lossy
}

// New returns a Table with no budget.
func New() *Table {
	t := &Table{nodes: []triple{{a: Leaf}, {a: Leaf}}}
	t.resize(1 << 12)
	return t
}

// Len returns the number of Nodes made so far.
func (t *Table) Len() int { return len(t.nodes) }

// Spend takes steps from the budget, and reports whether it covered them.
func (t *Table) Spend(steps int) bool {
	t.Budget -= steps
	return t.Budget >= 0
}

// Level returns the top variable of f.
func (t *Table) Level(f Node) int { return int(t.nodes[f].a) }

// Split returns f with the variable at level cleared and set. No variable of f
// may lie above that level.
func (t *Table) Split(f Node, level int) (low, high Node) {
	if n := t.nodes[f]; int(n.a) == level {
		return Node(n.b), Node(n.c)
	}
	return f, f
}

// Branch is the inverse of Split.
func (t *Table) Branch(level int, low, high Node) Node {
	if low == high {
		return low
	}
	key := triple{int32(level), int32(low), int32(high)}
	slot := t.slot(key)
	if *slot != False {
		return *slot
	}
	f := Node(len(t.nodes))
	*slot = f
	t.nodes = append(t.nodes, key)
	if 2*len(t.nodes) > len(t.unique) {
		t.resize(4 * len(t.unique))
	}
	return f
}

func (t *Table) slot(key triple) *Node {
	mask := uint32(len(t.unique) - 1)
	for i := key.hash() & mask; ; i = (i + 1) & mask {
		if f := t.unique[i]; f == False || t.nodes[f] == key {
			return &t.unique[i]
		}
	}
}

func (t *Table) resize(slots int) {
	t.unique = make([]Node, slots)
	t.memos = make([]memo, min(slots/4, 1<<17))
	for f := True + 1; int(f) < len(t.nodes); f++ {
		*t.slot(t.nodes[f]) = f
	}
}

// If returns the function that is g where f holds, and h elsewhere.
func (t *Table) If(f, g, h Node) Node {
	if f == g {
		g = True
	}
	if f == h {
		h = False
	}
	switch {
	case f == True || g == h:
		return g
	case f == False:
		return h
	case g == True && h == False:
		return f
	case !t.Spend(1):
		return False
	}
	key := triple{int32(f), int32(g), int32(h)}
	if m := t.memo(key); m.key == key {
		return m.result
	}
	level := min(t.Level(f), t.Level(g), t.Level(h))
	f0, f1 := t.Split(f, level)
	g0, g1 := t.Split(g, level)
	h0, h1 := t.Split(h, level)
	low, high := t.If(f0, g0, h0), t.If(f1, g1, h1)
	if t.Budget < 0 {
		return False
	}
	result := t.Branch(level, low, high)
	*t.memo(key) = memo{key, result}
	return result
}

func (t *Table) memo(key triple) *memo { return &t.memos[key.hash()&uint32(len(t.memos)-1)] }

// Not returns the complement of f.
func (t *Table) Not(f Node) Node { return t.If(f, False, True) }

// And returns the conjunction of f and g.
func (t *Table) And(f, g Node) Node { return t.If(f, g, False) }

// Or returns the disjunction of f and g.
func (t *Table) Or(f, g Node) Node { return t.If(f, True, g) }

// Xor returns the function that holds where f and g differ.
func (t *Table) Xor(f, g Node) Node { return t.If(f, t.Not(g), g) }
