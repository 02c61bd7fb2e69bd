package render

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// Database writes the state of the advisory database.
func Database(w io.Writer, s upstream.Status, opt Options) error {
	p := &Page{Colour: opt.Colour}
	p.Paragraph("", fmt.Sprintf("The oldest engine's advisories are of %s, %s old. %s", s.Date, prose.Count(strconv.Itoa(s.AgeDays), "day"), s.Caveat))
	p.Paragraph("File: ", cmp.Or(s.File, "none yet; this is the built-in database"))
	p.Blank()
	widths := []int{26, 12, 12, 9, 21}
	p.Row(widths, Cell{}, Cell{"Advisories", Strong}, Cell{"Read up to", Strong}, Cell{"Records", Strong}, Cell{"Releases, up to", Strong})
	for _, e := range s.Engines {
		count, releases := strconv.Itoa(len(e.Advisories)), ""
		if e.Selection {
			count += "*"
		}
		if e.Releases > 0 {
			releases = fmt.Sprintf("%d, %s", e.Releases, e.ReleasesAsOf)
		}
		p.Row(widths, Cell{Text: e.Name}, Cell{Text: count}, Cell{Text: e.Date.String()}, Cell{Text: strconv.Itoa(e.Records)}, Cell{Text: releases})
	}
	p.Paragraph("", "* A selection, and not all that there are.")
	for _, e := range s.Engines {
		var ahead []string
		for _, source := range slices.Sorted(maps.Keys(e.Sources)) {
			if day := e.Sources[source]; day.After(e.Date) {
				ahead = append(ahead, source+" up to "+day.String())
			}
		}
		if len(ahead) > 0 {
			p.Paragraph("", "For "+e.Name+", some sources were read further: "+prose.List(ahead)+".")
		}
	}
	p.standings("Yours", s, func(a upstream.Standing) []string {
		return when(a.Own || a.ClassSource == upstream.FromUser, classAndRange(a))
	})
	p.standings("Unclassified: each widens the Escape count until you class it", s, func(a upstream.Standing) []string {
		return when(a.Class == upstream.Unclassified && !a.Unreviewed, classAndRange(a))
	})
	p.standings("Holes of the kernel that are unknown until you name the feature they need", s, func(a upstream.Standing) []string {
		return when(a.Unreviewed, "an advisory with its id and feature settles it")
	})
	p.standings("Known only through third parties: unknown until a record confirms them", s, func(a upstream.Standing) []string {
		return when(a.Unconfirmed, classAndRange(a))
	})
	p.standings("Conflicts", s, func(a upstream.Standing) []string { return a.Conflicts })
	p.Heading("Sources")
	for _, source := range s.Sources {
		p.Paragraph("- ", source)
	}
	_, err := p.WriteTo(w)
	return err
}

func when(applies bool, line string) []string {
	if !applies {
		return nil
	}
	return []string{line}
}

func classAndRange(a upstream.Standing) string {
	return a.Class + ", affects " + cmp.Or(a.Affected, "versions that no record gives")
}

// standings writes a block of what there is to say of each advisory, if anything.
func (p *Page) standings(title string, s upstream.Status, say func(upstream.Standing) []string) {
	for _, e := range s.Engines {
		for _, a := range e.Advisories {
			for _, line := range say(a) {
				if title != "" {
					p.Heading(title)
					title = ""
				}
				p.Paragraph("- ", fmt.Sprintf("%s (%s): %s", a.ID, e.Name, line))
			}
		}
	}
}

// Import is what an import or an update did to the database.
type Import struct {
	Read, Relevant, Changed, Skipped int
	Before, After                    upstream.Status
	File                             string
}

// Imported writes what an import or an update changed.
func Imported(w io.Writer, im Import) error {
	p := &Page{}
	p.Paragraph("", fmt.Sprintf("Read %s: %d about a covered engine, %d new or changed. Skipped %d.",
		prose.Count(strconv.Itoa(im.Read), "record"), im.Relevant, im.Changed, im.Skipped))
	before, gone := map[string]upstream.Standing{}, map[string]bool{}
	for _, e := range im.Before.Engines {
		for _, a := range e.Advisories {
			before[a.ID], gone[a.ID] = a, true
		}
	}
	unclassified := false
	p.standings("New or changed advisories", im.After, func(a upstream.Standing) []string {
		delete(gone, a.ID)
		changed := classAndRange(a) != classAndRange(before[a.ID])
		unclassified = unclassified || changed && a.Class == upstream.Unclassified
		return when(changed, classAndRange(a))
	})
	p.standings("Withdrawn, or now known by a CVE number", im.Before, func(a upstream.Standing) []string { return when(gone[a.ID], a.Class) })
	p.standings("New conflicts", im.After, func(a upstream.Standing) []string {
		return slices.DeleteFunc(slices.Clone(a.Conflicts), func(c string) bool { return slices.Contains(before[a.ID].Conflicts, c) })
	})
	p.Blank()
	p.Paragraph("", strings.Join(append(when(unclassified, "To class an advisory, import a .yaml file with its id and class."),
		fmt.Sprintf("The database is in %s", im.File)), " "))
	_, err := p.WriteTo(w)
	return err
}
