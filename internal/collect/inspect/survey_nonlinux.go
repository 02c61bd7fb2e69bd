//go:build !linux

package inspect

import (
	"context"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
)

// survey sees nothing: only Linux has sandboxes to look into.
func survey(context.Context, int, credentials, map[string]bool) evidence.View { return evidence.View{} }
