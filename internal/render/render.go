// Package render writes a report in each output format. It is pure.
//
// A report may come from a file, and holds text that a sandbox chose, so every
// string in it is untrusted.
package render

import (
	"encoding/json"
	"io"

	"github.com/sandgauge/sandgauge/internal/report"
)

// Options adapts a rendering to its reader.
type Options struct {
	// Colour allows terminal colours.
	Colour bool
	// Verbose lists every check.
	Verbose bool
}

// Func writes a report in one format.
type Func func(io.Writer, *report.Report, Options) error

// Format is a value of --format.
type Format struct {
	Name  string
	Write Func
}

// Formats lists the formats, the default first.
var Formats = []Format{{"text", gatedText}, {"json", JSON}}

// JSON writes the document itself.
func JSON(w io.Writer, r *report.Report, _ Options) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(r)
}
