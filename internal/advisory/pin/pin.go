// Package pin finds, in a product's git history, which version of its engine it
// ships and when that last moved.
package pin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/advisory/gitrepo"
	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// lookBack bounds the search for a pin that has been removed, in commits.
const lookBack = 200

// ErrNoPin means that the recipe matches nothing in the repository.
var ErrNoPin = errors.New("no pin found")

// Change is a commit that changed the pin, or where it is kept.
type Change struct {
	gitrepo.Commit
	Pin
	// Bump reports that the value changed, and not only its file or constant.
	Bump bool
	Note string
}

// History is a product's pin up to one day.
type History struct {
	Recipe
	// Head is the last commit of that day, and Pin the pin in it.
	Head gitrepo.Commit
	Pin  Pin
	// Changes holds the oldest first.
	Changes []Change
	// Cut says why the history stops short of the first pin, if it does.
	Cut      string
	Warnings []string
}

// Recognise returns the recipe of the product whose repository this is.
func Recognise(ctx context.Context, repo *gitrepo.Repo) (Recipe, bool, error) {
	for _, recipe := range Recipes() {
		found := false
		if file, text := recipe.marker[0], recipe.marker[1]; file != "" {
			if err := repo.Read(ctx, []string{"HEAD:" + file}, func(_ int, content []byte) { found = bytes.Contains(content, []byte(text)) }); err != nil {
				return Recipe{}, false, err
			}
		}
		if found {
			return recipe, true, nil
		}
	}
	for _, recipe := range Recipes() {
		if pin, _, err := newReader(repo, recipe).locate(ctx, "HEAD"); err != nil || pin.Value != "" {
			return recipe, err == nil, err
		}
	}
	return Recipe{}, false, nil
}

func newReader(repo *gitrepo.Repo, recipe Recipe) *reader {
	return &reader{repo: repo, recipe: recipe, holds: map[*rule]map[string]bool{}}
}

// Walk follows the pin back from asOf along the first parents, which is the
// order in which changes reached the branch. It reads only the commits that
// touch the pin's files, and searches the tree again when the pin leaves them.
func Walk(ctx context.Context, repo *gitrepo.Repo, recipe Recipe, asOf report.Date) (*History, error) {
	head, err := repo.At(ctx, asOf)
	if err != nil {
		return nil, err
	}
	w := &walker{reader: newReader(repo, recipe), History: &History{Recipe: recipe, Head: head}}
	var others []string
	if w.Pin, others, err = w.locate(ctx, head.ID); err != nil {
		return nil, err
	}
	if err := w.compare(ctx, others); err != nil {
		return nil, err
	}
	for at, pin := head.ID, w.Pin; at != "" && err == nil; {
		if pin.Value == "" {
			at, pin, err = w.backToPin(ctx, at)
		} else {
			at, pin, err = w.backAlong(ctx, at, pin)
		}
	}
	if err != nil {
		return nil, err
	}
	if len(w.Changes) == 0 {
		if w.unread > 0 {
			return nil, fmt.Errorf("%w: %d of the files are missing from this clone, or too large", ErrNoPin, w.unread)
		}
		return nil, fmt.Errorf("%w on %s, nor in the %d commits before", ErrNoPin, asOf, lookBack)
	}
	slices.Reverse(w.Changes)
	w.annotate()
	return w.History, nil
}

type walker struct {
	*reader
	*History
}

// compare warns of other files that pin something else.
func (w *walker) compare(ctx context.Context, others []string) error {
	for _, file := range others[:min(len(others), 10)] {
		other, err := w.read(ctx, w.Head.ID, w.Pin.rule, file, w.Pin.files)
		if err != nil {
			return err
		}
		if other.Value != w.Pin.Value {
			w.Warnings = append(w.Warnings, fmt.Sprintf("%s pins %s instead; only %s was followed.", file, other.Value, w.Pin.File))
		}
	}
	return nil
}

// backAlong records the changes to the files that hold pin at a commit. It
// returns the latest earlier commit in which other files hold it, or none do.
func (w *walker) backAlong(ctx context.Context, at string, pin Pin) (string, Pin, error) {
	commits, err := w.repo.Touching(ctx, at, pin.files...)
	if err != nil {
		return "", Pin{}, err
	}
	same, err := w.unchanged(ctx, commits, pin)
	if err != nil {
		return "", Pin{}, err
	}
	for i, c := range commits {
		if same[i] {
			continue
		}
		var before Pin
		unread := w.unread
		if c.Parent != "" {
			before, err = w.read(ctx, c.Parent, pin.rule, pin.File, pin.files[1:])
			if err == nil && before.Value == "" {
				before, _, err = w.locate(ctx, c.Parent)
			}
			if err != nil {
				return "", Pin{}, err
			}
		}
		if before.Value != pin.Value || before.File != pin.File || before.Via != pin.Via {
			w.Changes = append(w.Changes, Change{Commit: c, Pin: pin, Bump: before.Value != pin.Value})
		}
		switch {
		case c.Parent == "" && w.repo.Shallow:
			w.Cut = "This is a shallow clone; git fetch --unshallow gets the rest of the history."
		case before.Value == "" && w.unread > unread:
			w.Cut = "This is a partial clone, which lacks older files; use a full one."
			return "", Pin{}, nil
		}
		if !slices.Equal(before.files, pin.files) {
			return c.Parent, before, nil
		}
		pin = before
	}
	return "", Pin{}, nil
}

// unchanged reports, in one pass, which commits plainly left the pin alone. A
// busy file has hundreds of them.
func (w *walker) unchanged(ctx context.Context, commits []gitrepo.Commit, pin Pin) ([]bool, error) {
	var objects []string
	for _, c := range commits {
		for _, file := range pin.files {
			objects = append(objects, c.ID+":"+file)
		}
	}
	pins := make([]Pin, len(commits))
	var contents [][]byte
	err := w.repo.Read(ctx, objects, func(i int, content []byte) {
		if contents = append(contents, bytes.Clone(content)); len(contents) < len(pin.files) {
			return
		}
		p := &pins[i/len(pin.files)]
		p.rule = pin.rule
		p.follow(contents[0], func(name string) string { return definition(bytes.Join(contents[1:], []byte("\n")), name) })
		contents = contents[:0]
	})
	// The files are in a commit's parent as they are in the next commit listed.
	same := make([]bool, len(commits))
	for i := 0; i+1 < len(commits); i++ {
		same[i] = pins[i].Value != "" && pins[i].Value == pins[i+1].Value && pins[i].Via == pins[i+1].Via
	}
	return same, err
}

// backToPin returns the latest earlier commit that has a pin, and records its
// removal. Once a pin has been seen, only the files that have held it count.
func (w *walker) backToPin(ctx context.Context, at string) (string, Pin, error) {
	var known []string
	for _, c := range w.Changes {
		if c.File != "" && !slices.Contains(known, c.File) {
			known = append(known, c.File)
		}
	}
	commits, err := w.repo.Touching(ctx, at, known...)
	if err != nil {
		return "", Pin{}, err
	}
	for chunk := range slices.Chunk(commits[:min(len(commits), lookBack)], 50) {
		replaced, err := w.repo.Replaced(ctx, chunk)
		if err != nil {
			return "", Pin{}, err
		}
		var all []gitrepo.File
		for _, files := range replaced {
			all = append(all, files...)
		}
		for i := range w.recipe.rules {
			if _, err := w.holders(ctx, &w.recipe.rules[i], all); err != nil {
				return "", Pin{}, err
			}
		}
		if i := slices.IndexFunc(chunk, func(c gitrepo.Commit) bool { return slices.ContainsFunc(replaced[c.ID], w.heldPin) }); i >= 0 {
			w.Changes = append(w.Changes, Change{Commit: chunk[i], Bump: true})
			pin, _, err := w.locate(ctx, chunk[i].Parent)
			return chunk[i].Parent, pin, err
		}
	}
	return "", Pin{}, nil
}

func (w *walker) heldPin(f gitrepo.File) bool {
	for r, holds := range w.holds {
		if holds[f.Blob] && r.rank(f.Path) >= 0 {
			return true
		}
	}
	return false
}

func (h *History) annotate() {
	var before Pin
	for i := range h.Changes {
		c := &h.Changes[i]
		var notes []string
		switch {
		case i == 0 && h.Cut != "":
			notes = append(notes, "the oldest commit at hand")
		case i == 0:
			notes = append(notes, "first pin")
		case c.Value == "":
			notes = append(notes, "removed")
		case !c.Bump:
			notes = append(notes, "moved or renamed")
		case c.Version != "" && c.Version == before.Version:
			notes = append(notes, "another build of the same release")
		case lower(c.Version, before.Version):
			notes = append(notes, "rollback")
		}
		if c.Via != "" && c.Via != before.Via {
			notes = append(notes, "via "+c.Via)
		}
		c.Note, before = strings.Join(notes, "; "), c.Pin
	}
}

func lower(a, b string) bool {
	buildA, errA := version.ParseBuild(a)
	buildB, errB := version.ParseBuild(b)
	return errA == nil && errB == nil && !buildA.Version.IsZero() && buildA.Version.Compare(buildB.Version) < 0
}
