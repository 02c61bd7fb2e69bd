package survey

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// patience is how long one call on a file server may take.
const patience = 3 * time.Second

// served lists the file systems whose calls wait for a server, by how their type starts.
var served = []string{"fuse", "nfs", "cifs", "smb", "ceph", "afs", "lustre", "9p", "virtiofs"}

var errStuck = errors.New("a mounted file server did not answer")

// patient is a Tree that gives up on a mount whose server hangs. The call that
// waits is left behind.
type patient struct {
	Tree
	// stuck has each such mount's point, and whether it has hung.
	stuck map[string]bool
}

func withPatience(tree Tree, mounts []mountinfo.Mount) Tree {
	p := patient{tree, map[string]bool{}}
	for _, m := range mounts {
		// A root that hung would never have run us.
		if m.Point != "/" && slices.ContainsFunc(served, func(kind string) bool { return strings.HasPrefix(m.Type, kind) }) {
			p.stuck[m.Point] = false
		}
	}
	return p
}

func (p patient) Stat(name string) (*wire.Node, error)   { return await(p, name, p.Tree.Stat) }
func (p patient) List(dir string) ([]fs.DirEntry, error) { return await(p, dir, p.Tree.List) }

func (p patient) Read(name string) []byte {
	data, _ := await(p, name, func(name string) ([]byte, error) { return p.Tree.Read(name), nil })
	return data
}

func (p patient) Blank(name, holds string) bool {
	blank, _ := await(p, name, func(name string) (bool, error) { return p.Tree.Blank(name, holds), nil })
	return blank
}

func await[T any](p patient, name string, call func(string) (T, error)) (none T, err error) {
	var below []string
	for point, stuck := range p.stuck {
		if mountinfo.Within(name, point) {
			if below = append(below, point); stuck {
				return none, errStuck
			}
		}
	}
	if below == nil {
		return call(name)
	}
	type answer struct {
		value T
		err   error
	}
	done := make(chan answer, 1)
	go func() {
		value, err := call(name)
		done <- answer{value, err}
	}()
	select {
	case a := <-done:
		return a.value, a.err
	case <-time.After(patience):
		p.stuck[slices.Max(below)] = true
		return none, errStuck
	}
}
