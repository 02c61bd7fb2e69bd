// Package mountinfo parses /proc/PID/mountinfo, as proc_pid_mountinfo(5)
// describes it, on any operating system: a guest's table may be judged
// anywhere.
package mountinfo

import (
	"bytes"
	"slices"
	"strings"
)

// Mount is one line of the table.
type Mount struct {
	// ID and Parent number the mount, and the one that it is on.
	ID, Parent string
	// Device is "major:minor".
	Device string
	// Root is the path, within its file system, that is mounted at Point.
	Root, Point  string
	Type, Source string
	SuperOptions string
	ReadOnly     bool
}

// Parse returns the mounts in text. It passes over a line that is not one.
func Parse(text []byte) []Mount {
	mounts, f := slices.Grow([]Mount(nil), bytes.Count(text, []byte("\n"))), []string(nil)
	for line := range strings.Lines(string(text)) {
		// An empty source leaves two spaces, so this is not strings.Fields.
		f = slices.AppendSeq(f[:0], strings.SplitSeq(strings.TrimSuffix(line, "\n"), " "))
		const fixedFields = 6
		if len(f) < fixedFields {
			continue
		}
		tail := f[fixedFields:]
		if tail = tail[slices.Index(tail, "-")+1:]; len(tail) < 3 || len(tail) == len(f)-fixedFields {
			continue
		}
		mounts = append(mounts, Mount{
			ID: f[0], Parent: f[1], ReadOnly: strings.HasPrefix(f[5], "ro"), Device: f[2], Root: unescape(f[3]), Point: unescape(f[4]),
			Type: tail[0], Source: unescape(tail[1]), SuperOptions: tail[2],
		})
	}
	return mounts
}

func unescape(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(field)
}
