//go:build !linux

package filters

import (
	"context"
	"errors"
)

// Read fails: only Linux has seccomp.
func Read(context.Context, int) ([]Thread, error) {
	return nil, errors.New("reading a process's seccomp filters needs Linux")
}
