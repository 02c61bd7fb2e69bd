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

// JSON writes the document itself. It holds the text of one target at a time,
// since a fleet's runs to hundreds of megabytes.
func JSON(w io.Writer, r *report.Report, _ Options) error {
	if len(r.Targets) == 0 {
		return writeJSON(w, r)
	}
	var frame, target bytes.Buffer
	hollow := *r
	hollow.Targets = []report.Target{}
	if err := encodeJSON(&frame, &hollow, ""); err != nil {
		return err
	}
	// No string holds a raw line end, so this is the top level's key.
	const opening, indent = "\n  \"targets\": [", "    "
	before, after, _ := bytes.Cut(frame.Bytes(), []byte(opening))

	out := bufio.NewWriter(w) // Flush returns the first error
	writeEscaped(out, before)
	separator := opening
	for i := range r.Targets {
		target.Reset()
		if err := encodeJSON(&target, &r.Targets[i], indent); err != nil {
			return err
		}
		fmt.Fprint(out, separator, "\n", indent)
		writeEscaped(out, bytes.TrimSpace(target.Bytes()))
		separator = ","
	}
	fmt.Fprint(out, "\n  ")
	writeEscaped(out, after)
	return out.Flush()
}

func writeJSON(w io.Writer, value any) error {
	var text bytes.Buffer
	if err := encodeJSON(&text, value, ""); err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	writeEscaped(out, text.Bytes())
	return out.Flush()
}

func encodeJSON(to *bytes.Buffer, value any, prefix string) error {
	enc := json.NewEncoder(to)
	enc.SetEscapeHTML(false)
	enc.SetIndent(prefix, "  ")
	return enc.Encode(value)
}

// writeEscaped escapes what JSON allows raw and a terminal would act on: DEL, the
// C1 controls and the marks that reorder text.
func writeEscaped(out *bufio.Writer, text []byte) {
	for {
		i := bytes.IndexFunc(text, func(r rune) bool { return r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) })
		if i < 0 {
			_, _ = out.Write(text) // Flush returns the error
			return
		}
		r, size := utf8.DecodeRune(text[i:])
		fmt.Fprintf(out, `%s\u%04x`, text[:i], r)
		text = text[i+size:]
	}
}
