package cli

import "github.com/sandgauge/sandgauge/internal/upstream"

// database returns the advisory database that commands judge with.
func (a *app) database() (*upstream.DB, error) {
	return upstream.Embedded()
}
