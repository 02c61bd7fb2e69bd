// Package render writes a report in each output format. It is pure.
//
// A report may come from a file, and holds text that a sandbox chose, so every
// string in it is untrusted.
package render

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Options adapts a rendering to its reader.
type Options struct {
	// Colour allows terminal colours.
	Colour bool
	// Verbose lists every check.
	Verbose bool
	// Locate returns where a target is defined, or nothing. SARIF needs it.
	Locate func(target string) Location
	// PolicyPath is the gate's policy as a Location's path, if it is a file.
	PolicyPath string
	// Released returns the day on which a build's version came out, or nothing.
	// HTML shows it.
	Released func(report.Engine) report.Date
}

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

// JSON writes the document itself.
func JSON(w io.Writer, r *report.Report, _ Options) error { return writeJSON(w, r) }

// writeJSON also escapes what JSON allows raw and a terminal would act on: DEL,
// the C1 controls and the marks that reorder text.
func writeJSON(w io.Writer, value any) error {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(value); err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	for data := buf.Bytes(); len(data) > 0; {
		i := bytes.IndexFunc(data, func(r rune) bool { return r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) })
		if i < 0 {
			_, _ = out.Write(data) // Flush returns the error
			break
		}
		r, size := utf8.DecodeRune(data[i:])
		fmt.Fprintf(out, `%s\u%04x`, data[:i], r)
		data = data[i+size:]
	}
	return out.Flush()
}
