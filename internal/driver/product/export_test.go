package product

import (
	"time"

	"github.com/sandgauge/sandgauge/internal/driver"
)

// Find searches this host as a launch that began at the given time would.
func Find(box Sandbox, probeName string, began time.Time) driver.Sandbox {
	return (&session{box: box, job: &driver.Job{Probe: driver.Probe{ProcessName: probeName}}, began: began}).find()
}
