// Command probe is the static program that sandgauge runs inside a sandbox.
// It is built by go generate, and embedded by package payload.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/guest"
)

// plan is overwritten in the probe's file before each launch, so the probe
// needs no argument and never has to find its own file. The host finds the
// place by these first bytes.
var plan = [wire.PlanSize]byte{'s', 'a', 'n', 'd', 'g', 'a', 'u', 'g', 'e', '-', 'p', 'l', 'a', 'n', 0xff}

func init() { runtime.LockOSThread() }

func main() {
	debug.SetGCPercent(-1) // it is short-lived, and a collection would start threads
	var p wire.Plan
	if text, _, _ := bytes.Cut(plan[:], []byte{0}); json.Unmarshal(text, &p) != nil {
		fmt.Fprintln(os.Stderr, "probe: this file holds no plan; sandgauge audit starts the probe")
		os.Exit(2)
	}
	// The host sends nothing more until the probe holds, so nothing is read ahead.
	if p.Attended && len(p.Steps) == 0 && json.NewDecoder(os.Stdin).Decode(&p) != nil {
		fmt.Fprintln(os.Stderr, "probe: no plan came; sandgauge starts this image, and sends one")
		os.Exit(2)
	}
	if err := guest.Run(p); err != nil {
		fmt.Fprintln(os.Stderr, "probe:", err)
		os.Exit(1)
	}
}
