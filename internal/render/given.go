package render

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file puts what a sandbox is given into words, for any format.

// crossing is one way in which something of the host crosses the boundary.
type crossing struct {
	label string
	// arrow names the way in the page's picture.
	arrow string
	kinds []report.GrantKind
}

var (
	fileKinds = []report.GrantKind{report.FolderGrant, report.FileGrant}

	writes   = crossing{"Can write", "out", fileKinds}
	reads    = crossing{"Can read", "in", fileKinds}
	connects = crossing{"Can connect to", "both", []report.GrantKind{report.SocketGrant, report.NetworkGrant}}
	has      = crossing{"Also has", "held", []report.GrantKind{report.UserGrant, report.VariableGrant, report.DeviceGrant, report.CapabilityGrant, report.NamespaceGrant}}

	crossings = []crossing{writes, reads, connects, has}
)

// crossingOf places any grant, one of a later release too.
func crossingOf(g report.Grant) crossing {
	switch {
	case slices.Contains(connects.kinds, g.Kind):
		return connects
	case !slices.Contains(fileKinds, g.Kind):
		return has
	case g.Access == report.Write:
		return writes
	}
	return reads
}

// grants returns those that cross this way, and whether that is sure to be all.
func (x crossing) grants(t report.Target) (list report.Grants, whole bool) {
	whole = t.Error == ""
	for _, kind := range x.kinds {
		n, counted := t.Checks.Get(catalog.GrantFamily.ID(string(kind))).Int()
		whole = whole && counted && n <= len(t.Grants.OfKind(kind))
	}
	return t.Grants.Where(func(g report.Grant) bool { return crossingOf(g).label == x.label }), whole
}

var (
	nothingCell = Cell{Text: "nothing"}
	// writtenCell stands for nothingCell beside what can be written, and so read.
	writtenCell = Cell{Text: "only what it can write"}
)

// none says that a way has no grant of its own.
func (x crossing) none(t report.Target) Cell {
	if written, _ := writes.grants(t); x.label == reads.label && len(written) > 0 {
		return writtenCell
	}
	return nothingCell
}

// cell lists as many as fit into room columns.
func (x crossing) cell(t report.Target, room int) Cell {
	const unsure = ", and maybe more"
	switch list, whole := x.grants(t); {
	case len(list) == 0 && whole:
		return x.none(t)
	case len(list) == 0:
		return unknownCell
	case whole:
		return Cell{Text: fitted(grantNames(list), ", ", room)}
	default:
		return Cell{Text: fitted(grantNames(list), ", ", room-len(unsure)) + unsure}
	}
}

var placeNames = map[string]string{"/": "the host's root (/)", "~": "a home (~)", ".": "the project (.)"}

// grantName names one grant in a few words.
func grantName(g report.Grant) string {
	name := cmp.Or(placeNames[g.Name], g.Name, g.Label())
	switch {
	case g.Kind == report.SocketGrant && g.What != "":
		return g.What
	case g.Kind == report.UserGrant && g.Access == report.Regain:
		return "a way to become " + name
	case g.Kind == report.UserGrant:
		return "the host's " + name + " user"
	}
	return name
}

var plurals = map[report.GrantKind]string{report.CapabilityGrant: "capabilities", report.VariableGrant: "secret variables"}

// namespaceNames tells the namespaces that are shared from the kernel's files that
// are left unmasked.
func namespaceNames(list report.Grants) (names []string) {
	var shared []string
	for _, g := range list.Where(func(g report.Grant) bool { return !strings.HasPrefix(g.Name, "/") }) {
		shared = append(shared, g.Label())
	}
	if len(shared) > 0 {
		names = append(names, "the host's "+strings.Join(shared, "/")+" namespace")
	}
	if files := len(list) - len(shared); files > 0 {
		names = append(names, prose.Count(files, "unmasked kernel file"))
	}
	return names
}

// grantNames names grants kind by kind. It counts those that have no name, and
// the many of a kind that would crowd the rest out.
func grantNames(list report.Grants) (names []string) {
	var kinds []report.GrantKind
	for _, g := range list {
		if !slices.Contains(kinds, g.Kind) {
			kinds = append(kinds, g.Kind)
		}
	}
	slices.SortStableFunc(kinds, func(a, b report.GrantKind) int {
		return cmp.Compare(slices.Index(has.kinds, a), slices.Index(has.kinds, b))
	})
	for _, kind := range kinds {
		same := list.OfKind(kind)
		if kind == report.NamespaceGrant {
			names = append(names, namespaceNames(same)...)
			continue
		}
		if plurals[kind] != "" && len(same) > 2 {
			names = append(names, strconv.Itoa(len(same))+" "+plurals[kind])
			continue
		}
		named := same.Where(func(g report.Grant) bool { return g.Name != "" || g.What != "" })
		for _, g := range named {
			names = append(names, grantName(g))
		}
		if unnamed := len(same) - len(named); unnamed > 0 {
			names = append(names, prose.Count(unnamed, "unnamed "+string(kind)))
		}
	}
	return prose.Distinct(names)
}

// fitted joins as many words as fit into room columns, and counts the rest.
func fitted(words []string, by string, room int) string {
	text := ""
	for n := 1; n <= len(words); n++ {
		longer := prose.AndMore(strings.Join(words[:n], by), len(words)-n)
		if n == 1 || width(Plain(longer)) <= room {
			text = longer
		} else if width(Plain(strings.Join(words[:n], by))) > room {
			break
		}
	}
	return text
}

// fact is a label and what is said of it.
type fact struct {
	label string
	Cell
}

// given lists what crosses the boundary, each way in room columns. It leaves
// out a way that is sure to be empty.
func given(t report.Target, room int) (facts []fact) {
	unknown := 0
	for _, x := range crossings {
		cell := x.cell(t, room)
		if cell == unknownCell {
			unknown++
		}
		if cell != nothingCell && cell != writtenCell {
			facts = append(facts, fact{x.label, cell})
		}
	}
	switch {
	case len(facts) == 0:
		return []fact{{"Given", Cell{Text: "nothing of the host"}}}
	case facts[0].label == has.label:
		return append([]fact{{"Given", Cell{Text: "no file, socket or network of the host"}}}, facts...)
	case unknown == len(crossings):
		return []fact{{"Given", unknownCell}}
	}
	return facts
}

// givenSentence says all that in one.
func givenSentence(t report.Target) string {
	const room = 100
	var parts []string
	for _, f := range given(t, room) {
		if f.Cell == unknownCell {
			f.Text = "? (not measured)"
		}
		parts = append(parts, f.label+" "+f.Text+".")
	}
	return strings.Join(parts, " ")
}

// surroundingsSentence adds what holds the sandbox in.
func surroundingsSentence(t report.Target) string {
	text := givenSentence(t)
	for _, line := range guardLines {
		text += " " + line.Label + ": " + line.Cell(t).Text + "."
	}
	return text
}

// crossingLines have a column for each way.
func crossingLines() (lines []Line) {
	const room = 100
	for _, x := range crossings {
		lines = append(lines, Line{x.label, catalog.GrantFamily.Every(), func(t report.Target) Cell { return x.cell(t, room) }})
	}
	return lines
}

// guardLines are what holds a sandbox in.
var guardLines = []Line{{"Limits", catalog.MemoryLimit, limitsCell}, {"Protected by", catalog.Seccomp, protectionsCell}}

// protectionsCell puts Landlock beside the layers, since it is not one of them.
func protectionsCell(t report.Target) Cell {
	cell := layersCell(t)
	if t.Checks.Get(catalog.Landlock).Result == report.Applied {
		cell = Cell{Text: "Landlock, and these layers: " + cell.Text}
	}
	return cell
}

// inventoryRows has the kind, access and name of every grant, and then of all that
// the checks found inside them, each with the check that found it.
func inventoryRows(t report.Target) (rows [][]Cell) {
	at := map[report.Grant]int{}
	add := func(g report.Grant) {
		at[g], rows = len(rows), append(rows, []Cell{{Text: string(g.Kind)}, {Text: string(g.Access)}, {Text: grantInFull(g)}, {}})
	}
	for _, g := range t.Grants {
		add(g)
	}
	for _, c := range t.Checks.Family(catalog.ReachFamily) {
		for _, item := range c.Items {
			if i, listed := at[item]; !listed || rows[i][3].Text != "" {
				add(item)
			}
			rows[at[item]][3].Text = string(c.ID)
		}
	}
	return rows
}

func (p *Page) inventory(t report.Target) {
	for i, row := range inventoryRows(t) {
		if i == 0 {
			p.Heading("All that " + t.Name + " is given, and what was found in it")
		}
		p.Row([]int{12, 9, Width - 42, 21}, row...)
	}
}

// listed names what a check found, or the grants that it counts, unless its reason
// names them all.
func listed(t report.Target, c report.Check) string {
	items := c.Items
	if c.ID.In(catalog.GrantFamily) {
		items = t.Grants.OfKind(report.GrantKind(c.Name()))
	}
	if !slices.ContainsFunc(items, func(g report.Grant) bool { return g.Name == "" || !strings.Contains(c.Reason, grantInFull(g)) }) {
		return ""
	}
	var found []string
	for _, item := range items {
		found = append(found, join(string(item.Access), grantInFull(item)))
	}
	return "Found: " + strings.Join(found, "; ") + "."
}

func grantInFull(g report.Grant) string {
	if g.At == "" || g.At == g.Name {
		return g.Label()
	}
	return g.Label() + ", at " + g.At
}
