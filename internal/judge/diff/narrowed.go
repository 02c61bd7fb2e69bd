package diff

import (
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// narrowed reports whether a check counts files or folders, and those that are new
// are all parts of a folder that is no longer given whole. While that folder is
// still given, a part of it is news: it may have been masked.
func narrowed(id report.ID, was, now report.Target) bool {
	kinds := []report.GrantKind{report.FolderGrant, report.FileGrant}
	if id != catalog.WritableGrants && (!id.In(catalog.GrantFamily) || !slices.Contains(kinds, report.GrantKind(id.Name()))) {
		return false
	}
	before, after := was.Grants.OfKind(kinds...), now.Grants.OfKind(kinds...)
	more, gone := gained(before, after), gained(after, before)
	return len(more) > 0 && !slices.ContainsFunc(more, func(part report.Grant) bool {
		return !slices.ContainsFunc(gone, func(whole report.Grant) bool { return includes(whole, part) })
	})
}

// includes takes homes to be in /home, and the project in a home.
func includes(whole, part report.Grant) bool {
	if whole.Name == "" || whole.Access == report.Read && part.Access == report.Write {
		return false
	}
	top, _, _ := strings.Cut(part.Name, "/")
	return whole.Name == "/" || strings.HasPrefix(part.Name, whole.Name+"/") || whole.Name == "~" && top == "." || whole.Name == "/home" && (top == "~" || top == ".")
}
