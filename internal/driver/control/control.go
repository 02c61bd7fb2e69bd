// Package control makes a sandbox of bare Linux namespaces, with no engine: the
// reference row of an audit.
package control

import (
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Driver launches the control sandbox.
type Driver struct{}

// Method implements tighten.Driver.
func (Driver) Method(report.Engine) tighten.Method {
	return tighten.Never(tighten.Obstacle{Result: report.Off, Reason: "The control is a reference, and is not hardened."})
}
