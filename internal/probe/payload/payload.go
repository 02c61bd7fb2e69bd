// Package payload embeds the probe, built for linux/amd64 and linux/arm64, so
// that sandgauge carries a static Linux program however it is built itself.
package payload

//go:generate go run ./gen

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// The probes are not compressed: unpacking one took a quarter as long as runc's
// whole launch, and these are read straight from the program's file.
var (
	//go:embed probe-amd64.bin
	amd64 []byte
	//go:embed probe-arm64.bin
	arm64 []byte
)

// planMarker opens the room for the plan; see cmd/probe.
const planMarker = "sandgauge-plan\xff"

// Probe returns the probe's file for a Go architecture, with the plan inside,
// and the file's size.
func Probe(arch string, plan wire.Plan) (io.Reader, int64, error) {
	file, ok := map[string][]byte{"amd64": amd64, "arm64": arm64}[arch]
	if !ok {
		return nil, 0, fmt.Errorf("there is no probe for %s, only for amd64 and arm64", arch)
	}
	at := bytes.Index(file, []byte(planMarker)) // this also maps its pages, without which writing it is slower
	if at < 0 || at+wire.PlanSize > len(file) {
		return nil, 0, errors.New("the embedded probe has no room for a plan")
	}
	text, err := json.Marshal(plan)
	if err != nil {
		return nil, 0, err
	}
	if len(text) > wire.PlanSize {
		return nil, 0, fmt.Errorf("the probe's plan takes %d bytes, and there is room for %d", len(text), wire.PlanSize)
	}
	// Any plan is longer than the marker, and the rest of the room is zeros.
	return io.MultiReader(bytes.NewReader(file[:at]), bytes.NewReader(text), bytes.NewReader(file[at+len(text):])), int64(len(file)), nil
}

// Waiting is Probe for this machine, with a plan only to wait for the real one.
func Waiting() (io.Reader, int64, error) { return Probe(runtime.GOARCH, wire.Plan{Attended: true}) }
