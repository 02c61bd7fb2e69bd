//go:build !linux

package inspect

import (
	"context"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/judge/access"
	"github.com/sandgauge/sandgauge/internal/probe/survey"
)

// view sees nothing: only Linux has sandboxes to look into.
func view(context.Context, int, access.Credentials, survey.Sought) evidence.View {
	return evidence.View{}
}
