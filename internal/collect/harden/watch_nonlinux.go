//go:build !linux

package harden

import (
	"errors"

	"github.com/sandgauge/sandgauge/internal/driver/tighten"
)

func watchUse(int, tighten.Change, []tighten.Share) (func() bool, error) {
	return nil, errors.ErrUnsupported
}

func watchConnections(int) (func() bool, error) { return nil, errors.ErrUnsupported }

func watchUsage(func(int) bool) func() usage { return func() usage { return usage{} } }
