// Package payload embeds the probe, built for linux/amd64 and linux/arm64, so
// that sandgauge carries a static Linux program however it is built itself.
package payload

//go:generate go run ./gen

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/sandgauge/sandgauge/internal/wire"
)

var (
	//go:embed probe-amd64.zst
	amd64 []byte
	//go:embed probe-arm64.zst
	arm64 []byte
)

// planMarker opens the room for the plan; see cmd/probe.
const planMarker = "sandgauge-plan\xff"

// image is a probe, cut around its plan.
type image struct{ before, after []byte }

var images = map[string]func() (image, error){
	"amd64": sync.OnceValues(func() (image, error) { return unpack(amd64) }),
	"arm64": sync.OnceValues(func() (image, error) { return unpack(arm64) }),
}

func unpack(packed []byte) (image, error) {
	dec, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return image{}, err
	}
	defer dec.Close()
	file, err := dec.DecodeAll(packed, nil)
	if err != nil {
		return image{}, fmt.Errorf("the embedded probe is damaged: %w", err)
	}
	at := bytes.Index(file, []byte(planMarker))
	if at < 0 || at+wire.PlanSize > len(file) {
		return image{}, fmt.Errorf("the embedded probe has no room for a plan")
	}
	return image{file[:at], file[at+wire.PlanSize:]}, nil
}

// Probe returns the probe's file for a Go architecture, with the plan inside,
// and the file's size.
func Probe(arch string, plan wire.Plan) (io.Reader, int64, error) {
	load, ok := images[arch]
	if !ok {
		return nil, 0, fmt.Errorf("there is no probe for %s, only for amd64 and arm64", arch)
	}
	img, err := load()
	if err != nil {
		return nil, 0, err
	}
	text, err := json.Marshal(plan)
	if err != nil {
		return nil, 0, err
	}
	if len(text) > wire.PlanSize {
		return nil, 0, fmt.Errorf("the probe's plan takes %d bytes, and there is room for %d", len(text), wire.PlanSize)
	}
	room := make([]byte, wire.PlanSize)
	copy(room, text)
	size := int64(len(img.before) + len(room) + len(img.after))
	return io.MultiReader(bytes.NewReader(img.before), bytes.NewReader(room), bytes.NewReader(img.after)), size, nil
}
