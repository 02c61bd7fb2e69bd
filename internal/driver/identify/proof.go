package identify

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

// maxProgram bounds how much of a program is searched.
const maxProgram = 1 << 30

// proofs tells engines from programs that only have their names. It reads each
// file once, however many sandboxes run it.
type proofs map[proof]bool

type proof struct {
	file   host.FileID
	engine string
}

// is reports whether the file at path is a build of the engine.
func (seen proofs) is(path string, k engine.Engine) bool {
	st, err := os.Stat(path)
	if err != nil || !st.Mode().IsRegular() || len(k.Marks) == 0 {
		return false
	}
	key := proof{host.IDOf(st), k.Name}
	if _, done := seen[key]; !done {
		f, err := os.Open(path)
		if err != nil {
			return false
		}
		defer f.Close()
		seen[key] = holdsMarks(io.LimitReader(f, maxProgram), k.Marks)
	}
	return seen[key]
}

// holderOfVM reports whether a process has a virtual machine, and returns the
// engine that its program is a build of, whatever that is called.
func (seen proofs) holderOfVM(t host.Task) (driver.Engine, bool) {
	if !t.HoldsVM() {
		return driver.Engine{}, false
	}
	k := engine.Find(func(k engine.Engine) bool { return k.Class == report.MicroVM && seen.is(t.ExeLink(), k) })
	return driver.Engine{Name: k.Name, Class: report.MicroVM, Path: t.Exe()}, true
}

const markChunk = 256 << 10

func holdsMarks(r io.Reader, marks []string) bool {
	var missing [][]byte
	overlap := 0
	for _, mark := range marks {
		missing, overlap = append(missing, []byte(strings.ReplaceAll(mark, "|", ""))), max(overlap, len(mark))
	}
	buf := make([]byte, overlap+markChunk)
	for {
		n, err := io.ReadFull(r, buf[overlap:])
		missing = slices.DeleteFunc(missing, func(mark []byte) bool { return bytes.Contains(buf[:overlap+n], mark) })
		if len(missing) == 0 || err != nil {
			return len(missing) == 0
		}
		copy(buf, buf[markChunk:])
	}
}
