//go:build !linux

package rawfile

import (
	"errors"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// Stat fails: nodes are defined only on Linux.
func Stat(string) (*wire.Node, error) { return nil, errors.ErrUnsupported }

// Unchanged is false, since there are no nodes.
func Unchanged(string, wire.Node) bool { return false }
