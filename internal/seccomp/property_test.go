package seccomp

import (
	"testing"

	"github.com/sandgauge/sandgauge/internal/seccomp/bdd"
)

func (m *machine) holds(f bdd.Node, data [16]uint32) bool {
	set := map[int]bool{}
	for w := range data {
		for bit := range 32 {
			if data[w]>>bit&1 != 0 {
				set[m.level(w, bit)] = true
			}
		}
	}
	for f > bdd.True {
		level := m.Level(f)
		low, high := m.Split(f, level)
		if f = low; set[level] {
			f = high
		}
	}
	return f == bdd.True
}

// agree checks each mode against the interpreter on some inputs. It returns how
// many exact modes finished with a result that depends on the input.
func agree(t *testing.T, stack Stack, g generator) (telling int) {
	t.Helper()
	programs, err := decodeStack(stack)
	if err != nil {
		t.Fatal(err)
	}
	for mode := range modes {
		m := newMachine(mode)
		m.Budget = 30000
		pass := m.passes(programs, &m.free, bdd.True)
		if m.Budget < 0 {
			continue
		}
		if mode != rough && pass > bdd.True {
			telling++
		}
		for range 12 {
			data := g.input()
			got, want := m.holds(pass, data), getsThrough(interpret(stack, data))
			if got != want && (mode != rough || want) {
				t.Fatalf("mode %d: passes = %v, want %v\nstack %x\ninput %x", mode, got, want, stack, data)
			}
		}
	}
	return telling
}

func TestDiagramsAgreeWithInterpreter(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	telling := 0
	for seed := range 1000 {
		g := newGenerator(seed, []uint32{0, 0x8000001f}[seed%2], 0, 1, 2, 4, 5, 6, 15)
		telling += agree(t, g.stack(), g)
	}
	if telling < 300 {
		t.Errorf("only %d of the results depended on the input", telling)
	}
}

// Random filters seldom let the result of one operator decide, so each is also
// checked on every pair of values of a few bits at both ends of the word.
func TestArithmetic(t *testing.T) {
	const mask = 0xc0000023
	m := newMachine(byBit)
	m.Budget = 1 << 24
	a, b := m.compute(aluAnd, m.free[4], constant(mask)), m.compute(aluAnd, m.free[6], constant(mask))
	for _, op := range []uint16{aluAdd, aluSub, aluMul, aluDiv, aluOr, aluAnd, aluXor, aluLeft, aluRight} {
		result := m.compute(op, a, b)
		filter := assemble(load(6), ins{Op: 0x07}, load(4), ins{Op: 0x0c | op}, ins{Op: 0x16})[0]
		for x := uint32(mask); x != 0; x = (x - 1) & mask {
			for y := uint32(mask); y != 0; y = (y - 1) & mask {
				data := [16]uint32{4: x, 6: y}
				if want := interpretFilter(filter, data); !m.holds(m.test(jumpEqual, result, constant(want)), data) {
					t.Fatalf("operator %#x on %#x and %#x does not give %#x", op, x, y, want)
				}
			}
		}
	}
}

// With filters that read only six bits of the arguments, every case can be tried.
func TestReachAgreesWithExhaustiveSearch(t *testing.T) {
	seen := map[Reach]int{}
	for seed := range 600 {
		stack := newGenerator(seed, 3, 0, 1, 4, 5, 6).stack()
		for _, name := range []string{"read", "write", "getpid"} {
			number, _ := AMD64.Number(name)
			passed := 0
			for i := range uint32(64) {
				if getsThrough(interpret(stack, [16]uint32{number, 0xc000003e, 4: i & 3, i >> 2 & 3, i >> 4})) {
					passed++
				}
			}
			want, ok := map[int]Reach{0: Never, 64: Always}[passed]
			if !ok {
				want = Sometimes
			}
			seen[want]++
			if got, err := Decide(stack, AMD64, name); err != nil || got.Reach != want {
				t.Fatalf("seed %d, %s: got %v, %v; want %s", seed, name, got, err, want)
			}
		}
	}
	if min(seen[Never], seen[Sometimes], seen[Always]) < 50 {
		t.Errorf("the sample is lopsided: %v", seen)
	}
}

func FuzzFilter(f *testing.F) {
	for seed := range 8 {
		f.Add(Encode(newGenerator(seed, 0, 0, 1, 4, 5).filter()))
	}
	f.Add([]byte{6, 0, 0})
	f.Fuzz(func(t *testing.T, raw []byte) {
		if _, fault := decode(raw); fault == nil {
			agree(t, Stack{raw}, newGenerator(len(raw), 0))
		}
	})
}
