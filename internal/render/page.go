package render

import (
	"io"
	"strings"
	"unicode"

	"github.com/jedib0t/go-pretty/v6/text"
)

// Width is that of the text format, in columns.
const Width = 80

// Tone is how a piece of text should strike the reader. The words always say
// the same, so nothing depends on colour.
type Tone int

// The tones.
const (
	Neutral Tone = iota
	Good
	Caveat
	Bad
	Unknown
	Strong
)

var toneCodes = map[Tone]string{Good: "32", Caveat: "33", Bad: "1;31", Unknown: "35", Strong: "1"}

// Cell is text with a tone.
type Cell struct {
	Text string
	Tone Tone
}

// Plain makes untrusted text safe for a terminal, on one line.
func Plain(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsPrint(r):
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// Page lays out text within Width. All that goes onto it is made Plain.
type Page struct {
	Colour bool
	text   strings.Builder
	// most, if set, is the number of lines at which a paragraph or a cell is cut.
	most int
	// failuresTold is set once the reader knows why targets gave no result.
	failuresTold bool
}

func (p *Page) lines() int { return strings.Count(p.text.String(), "\n") }

// wrap breaks text into lines, and marks where it cut them short.
func (p *Page) wrap(s string, room int) []string {
	const more = "..."
	lines := wrap(s, room)
	if p.most == 0 || len(lines) <= p.most {
		return lines
	}
	lines = lines[:p.most]
	lines[p.most-1] = strings.TrimRight(wrap(lines[p.most-1], room-len(more))[0], ".,;:") + more
	return lines
}

// WriteTo implements io.WriterTo.
func (p *Page) WriteTo(w io.Writer) (int64, error) {
	n, err := io.WriteString(w, p.text.String())
	return int64(n), err
}

func (p *Page) paint(s string, tone Tone) string {
	if !p.Colour || tone == Neutral || s == "" {
		return s
	}
	return "\x1b[" + toneCodes[tone] + "m" + s + "\x1b[0m"
}

// Blank ends a block.
func (p *Page) Blank() { p.text.WriteByte('\n') }

// Heading starts a block.
func (p *Page) Heading(title string) {
	p.Blank()
	p.Row([]int{Width}, Cell{title, Strong})
}

// Paragraph wraps body beside a label, under which it hangs.
func (p *Page) Paragraph(label, body string) {
	if label == "" {
		p.Row([]int{Width}, Cell{Text: body})
		return
	}
	indent := len(label) - len(strings.TrimLeft(label, " "))
	lead := width(label)
	for i, line := range p.wrap(body, Width-lead) {
		if i > 0 || indent == len(label) {
			label = strings.Repeat(" ", lead)
		}
		p.text.WriteString(strings.TrimRight(Plain(label)+line, " ") + "\n")
	}
}

// Row writes cells side by side, each wrapped to its width. A width includes
// the gap to the next cell.
func (p *Page) Row(widths []int, cells ...Cell) {
	const gap = 2
	wrapped := make([][]string, len(cells))
	height := 1
	for i, c := range cells {
		room := widths[i] - gap
		if i == len(widths)-1 {
			room = widths[i]
		}
		wrapped[i] = p.wrap(c.Text, room)
		height = max(height, len(wrapped[i]))
	}
	for n := range height {
		var line strings.Builder
		for i, c := range cells {
			var part string
			if n < len(wrapped[i]) {
				part = wrapped[i][n]
			}
			line.WriteString(p.paint(part, c.Tone) + strings.Repeat(" ", max(0, widths[i]-width(part))))
		}
		p.text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
}

func width(s string) int { return text.StringWidthWithoutEscSequences(s) }

// wrap breaks text at spaces, and a word that is too long wherever it must.
func wrap(s string, room int) []string {
	var lines []string
	line, used := "", 0
	for word := range strings.FieldsSeq(Plain(s)) {
		if used > 0 && used+1+width(word) > room {
			lines, line, used = append(lines, line), "", 0
		}
		if used > 0 {
			line, used = line+" ", used+1
		}
		if w := width(word); w <= room {
			line, used = line+word, used+w
			continue
		}
		for _, r := range word {
			if used+text.RuneWidth(r) > room {
				lines, line, used = append(lines, line), "", 0
			}
			line, used = line+string(r), used+text.RuneWidth(r)
		}
	}
	return append(lines, line)
}
