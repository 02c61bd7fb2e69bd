//go:build !linux

package control

import (
	"context"
	"errors"

	"github.com/sandgauge/sandgauge/internal/driver"
)

// Run implements driver.Driver.
func (Driver) Run(context.Context, *driver.Job) error {
	return errors.New("namespaces exist only on Linux")
}
