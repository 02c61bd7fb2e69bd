//go:build !linux

package guest

import (
	"errors"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// Run fails: the probe runs only on Linux.
func Run(wire.Plan) error { return errors.ErrUnsupported }

// ReadHost returns no readings: they are defined only on Linux.
func ReadHost([]wire.Step) []wire.Record { return nil }
