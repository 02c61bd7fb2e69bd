// Package startup uses the 7 ms in which Compose's loader compiles its schemas, before
// main runs. Go initialises this package first, by the order of the import paths. Nothing
// but speed depends on that.
package startup

import (
	"encoding/json"
	"os"
	"runtime"
	"runtime/debug"
	"slices"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sandgauge/sandgauge/internal/host/scratch"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/probe/payload"
)

// WaitingProbe is payload.Waiting. For a quick audit, it is being written already.
var WaitingProbe scratch.Source = payload.Waiting

func init() {
	if len(os.Args) < 2 || os.Args[1] != "audit" || !slices.Contains(os.Args, "--quick") {
		return
	}
	// The libraries' tables fill the 4 MB at which the first collection would begin, and
	// that would hold up the launch. A full audit needs the room for its tracers.
	usual := debug.SetGCPercent(200)
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)

	if !slices.Contains(os.Args, "--") {
		WaitingProbe = scratch.WriteAhead(payload.Waiting)
		go func() {
			_, _ = json.Marshal(specs.Spec{}) // the first call takes 1 ms to learn the type
			catalog.Prepare()
		}()
	}
}
