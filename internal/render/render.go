// Package render writes a report in each output format. It is pure.
//
// A report may come from a file, and holds text that a sandbox chose, so every
// string in it is untrusted.
package render

import (
	"io"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Options adapts a rendering to its reader.
type Options struct {
	// Colour allows terminal colours.
	Colour bool
	// Details leaves nothing out to save room, and Verbose also lists every check.
	Details, Verbose bool
	// Containers holds names to show for running containers, by id.
	Containers map[string]string
	// Locate returns where a target is defined, or nothing. SARIF needs it.
	Locate func(target string) Location
	// PolicyPath is the gate's policy as a Location's path, if it is a file.
	PolicyPath string
	// Released returns the day on which a build's version came out, or nothing.
	// HTML shows it.
	Released func(report.Engine) report.Date
}

func (o Options) detailed() bool { return o.Details || o.Verbose }

// Location is a line of a file, named from the top of its repository.
type Location struct {
	Path string
	Line int
}

// Func writes a report in one format.
type Func func(io.Writer, *report.Report, Options) error

// Format is a value of --format.
type Format struct {
	Name  string
	Write Func
}

// Formats lists the formats, the default first.
var Formats = []Format{
	{"text", gatedText}, {"json", JSON}, {"markdown", Markdown}, {"html", HTML}, {"sarif", SARIF}, {"junit", JUnit},
}
