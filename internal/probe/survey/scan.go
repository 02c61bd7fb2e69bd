package survey

import (
	"bytes"
	"os"
	"regexp"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
)

// maxRead bounds what is read of one file.
const maxRead = 1 << 20

// scan marks the files that could hold a secret, and which of them do not.
func (w *walker) scan(scans []wire.Scan) {
	for _, file := range w.record.Items {
		if n := file.Node; n != nil && n.Type == wire.File && !n.OfKernel() {
			if i := slices.IndexFunc(scans, func(s wire.Scan) bool { return s.Match(file.Name) != "" }); i >= 0 {
				n.Scanned, n.Blank = true, w.tree.Blank(file.Name, scans[i].Holds)
			}
		}
	}
}

// Read returns the start of a regular file. No other kind is opened.
func Read(name string) []byte {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := rawfile.Read(name, maxRead)
	return data
}

// Blank reports whether a regular file is empty or, given a pattern, has no line that
// matches it.
func Blank(name, holds string) bool {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	return info.Size() == 0 || holds != "" && !MayHold(name, regexp.MustCompile(holds))
}

// MayHold reports whether a line of a file shows a secret. Nothing of the file is
// kept. One that cannot be read whole may hold anything.
func MayHold(name string, secret *regexp.Regexp) bool {
	data, err := rawfile.Read(name, maxRead)
	defer clear(data)
	for line := range bytes.Lines(data) {
		if secret.Match(line) {
			return true
		}
	}
	return err != nil || len(data) == maxRead
}
