//go:build !linux

package scratch

import (
	"errors"
	"io"
	"os"
)

func writeUnnamed(io.Reader) *os.File { return nil }

func link(*os.File, string) error { return errors.ErrUnsupported }

func usable(string) error { return nil }

func unmountBelow(string) error { return nil }

func removeCgroups(string) error { return nil }

// AdoptOrphans does nothing: only Linux has subreapers.
func AdoptOrphans() (endAll func()) { return func() {} }
