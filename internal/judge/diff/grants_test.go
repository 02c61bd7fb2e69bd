package diff_test

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/diff"
	fake "github.com/sandgauge/sandgauge/internal/test/reporttest"
)

// reaching returns a target on which one check is open, with items such as
// "read:~/.ssh". One without a name is private.
func reaching(id report.ID, items string) report.Target {
	c := report.Check{ID: id, Result: report.Open}
	for item := range strings.FieldsSeq(items) {
		access, name, _ := strings.Cut(item, ":")
		c.Items = append(c.Items, report.Grant{Kind: report.FileGrant, Access: report.Access(access), Name: name, Private: name == ""})
	}
	return fake.Clean("a", c)
}

func TestACheckThatStaysOpenIsComparedByItsItems(t *testing.T) {
	for _, tc := range []struct {
		id       report.ID
		was, now string
		worse    bool
	}{
		{"reach/credentials", "read:a", "read:a", false},
		{"reach/credentials", "read:a", "read:a read:b", true},
		{"reach/credentials", "read:a", "read:b", true},
		{"reach/credentials", "read:a read:b", "read:b", false},
		{"reach/credentials", "read:a", "write:a", true},
		{"reach/credentials", "write:a", "read:a", false},
		{"reach/credentials", "read: write:", "write: write:", true},
		{"reach/credentials", "write: write:", "read: write:", false},
		{"reach/credentials", "read:", "read: read:", true},
		// The first release listed no items.
		{"exposure/home", "", "read:~", false},
	} {
		if got := diff.Regressed(reaching(tc.id, tc.was), reaching(tc.id, tc.now)); got != tc.worse {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}

func TestWhatLandlockNewlyAllowsIsWorse(t *testing.T) {
	folder := func(c report.Check, access report.Access) report.Target {
		target := fake.Clean("a", c)
		target.Grants = report.Grants{{Kind: report.FolderGrant, Name: "/srv", Access: access}}
		return target
	}
	narrowed := folder(report.Check{ID: "grant/folder", Result: report.Unmeasured, Cause: "unlisted-rules"}, report.Read)
	for access, worse := range map[report.Access]bool{report.Read: false, report.Write: true} {
		if got := diff.Regressed(narrowed, folder(report.Measure("grant/folder", 1, ""), access)); got != worse {
			t.Errorf("%s: got %v", access, got)
		}
	}
}
