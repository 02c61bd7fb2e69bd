package diff_test

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/diff"
	fake "github.com/sandgauge/sandgauge/internal/test/reporttest"
)

// sharing returns a target with folders such as "write:~/src", where no name is a
// private one. A leading "?" says that the list may not be whole.
func sharing(folders string) report.Target {
	var grants report.Grants
	for folder := range strings.FieldsSeq(strings.TrimPrefix(folders, "?")) {
		access, name, _ := strings.Cut(folder, ":")
		grants = append(grants, report.Grant{Kind: report.FolderGrant, Access: report.Access(access), Name: name, Private: name == ""})
	}
	count := report.Measure("grant/folder", len(grants), "")
	if strings.HasPrefix(folders, "?") {
		count = report.Missing("grant/folder", "")
	}
	target := fake.Clean("a", count)
	target.Grants = grants
	return target
}

func TestAPartOfAFolderInItsPlace(t *testing.T) {
	for _, tc := range []struct {
		was, now string
		worse    bool
	}{
		{"write:~", "write:. read:~/.cache", false},
		{"write:/", "read:/ write:", false},
		{"read:/", "read:/usr read:", false},
		{"read:~", "write:.", true},
		{"write:~", "write:. read:/etc", true},
		{"write:~", "write:", true},
		{"read:/", "read:/ read:~/.cache", true},
		{"?read:/srv", "write:/srv", true},
		{"?read:/srv", "read:/srv", false},
	} {
		if got := diff.Regressed(sharing(tc.was), sharing(tc.now)); got != tc.worse {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}
