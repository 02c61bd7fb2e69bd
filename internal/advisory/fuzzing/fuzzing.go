// Package fuzzing reads an engine's fuzzing posture from its repository: which
// harnesses it has, what CI does with them, who else fuzzes it, and which fixes
// credit a fuzzer. Present, built, run and continuous are four answers.
package fuzzing

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sandgauge/sandgauge/internal/advisory/gitrepo"
	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// Evidence is the line behind a claim.
type Evidence struct {
	File string
	Line int
	What string
	// From is the line of the CI file that leads here, if this is another file.
	From string
}

// Place returns FILE:LINE.
func (e Evidence) Place() string { return fmt.Sprintf("%s:%d", e.File, e.Line) }

// Options holds what the repository itself cannot tell.
type Options struct {
	// Engine names the project, where the tree is not recognised.
	Engine string
	// OSSFuzz and Syzkaller are checkouts. Without them the database answers.
	OSSFuzz, Syzkaller string
	AsOf               report.Date
}

// Posture is what a repository shows of its fuzzing.
type Posture struct {
	Name string
	// Project is nil for one that the database does not cover.
	Project *upstream.Project
	Commit  gitrepo.Commit
	// Harnesses holds one entry for each file.
	Harnesses       []Evidence
	CI              upstream.CI
	CIEvidence      []Evidence
	OSSFuzz, Syzbot Enrolment
	// Credits holds the commits of the last 24 months that credit a fuzzer, with
	// the message cut to the line that does.
	Credits []gitrepo.Commit
	Notes   []string

	// credited says, for each advisory whose fix was read, if it credits one.
	credited map[string]bool
	shallow  bool
}

type scan struct {
	*Posture
	repo    *gitrepo.Repo
	paths   []string
	blobs   map[string]string
	scripts map[string]string
	unread  int
}

// Scan reads the repository as it was committed on o.AsOf.
func Scan(ctx context.Context, repo *gitrepo.Repo, db *upstream.DB, o Options) (*Posture, error) {
	commit, err := repo.At(ctx, o.AsOf)
	if err != nil {
		return nil, err
	}
	files, err := repo.Files(ctx, commit.ID)
	if err != nil {
		return nil, err
	}
	s := &scan{Posture: &Posture{Commit: commit, shallow: repo.Shallow}, repo: repo, blobs: map[string]string{}}
	for _, f := range files {
		if !gitrepo.Vendored(f.Path) {
			s.paths, s.blobs[f.Path] = append(s.paths, f.Path), f.Blob
		}
	}
	if o.Engine == "" {
		if o.Engine, err = s.recognise(ctx, db); err != nil {
			return nil, err
		}
	}
	s.Name = cmp.Or(engine.Canonical(o.Engine), strings.TrimSuffix(filepath.Base(repo.Dir), ".git"))
	s.Project = db.Project(o.Engine)
	if s.OSSFuzz, err = s.ossFuzz(ctx, o.OSSFuzz); err != nil {
		return nil, err
	}
	if s.Syzbot, err = s.syzbot(ctx, o.Syzkaller); err != nil {
		return nil, err
	}

	var history errgroup.Group
	history.Go(func() error { return s.readCredits(ctx, o.AsOf) })
	if err := cmp.Or(s.readHarnesses(ctx), s.readCI(ctx), history.Wait()); err != nil {
		return nil, err
	}
	if repo.Shallow {
		s.Notes = append(s.Notes, "This is a shallow clone, so commits that credit a fuzzer may be missing.")
	}
	if s.unread > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("Files not read, as too large or missing from the clone: %d.", s.unread))
	}
	return s.Posture, nil
}

func (s *scan) read(ctx context.Context, paths []string, visit func(file string, content []byte)) error {
	blobs := make([]string, len(paths))
	for i, file := range paths {
		blobs[i] = s.blobs[file]
	}
	return s.repo.Read(ctx, blobs, func(i int, content []byte) {
		if content == nil {
			s.unread++
		}
		visit(paths[i], content)
	})
}

func (s *scan) recognise(ctx context.Context, db *upstream.DB) (name string, err error) {
	for _, e := range engine.All {
		if s.blobs[e.TreeFile] == "" {
			continue
		}
		err = s.read(ctx, []string{e.TreeFile}, func(_ string, content []byte) {
			if bytes.Contains(content, []byte(e.TreeText)) {
				name = e.Name
			}
		})
		if err != nil || name != "" {
			return name, err
		}
	}
	origin := strings.TrimSuffix(strings.TrimRight(s.repo.Origin(ctx), "/"), ".git")
	for _, p := range db.Engines {
		if strings.HasSuffix(origin, "/"+p.Repository) || strings.HasSuffix(origin, ":"+p.Repository) {
			return p.Name, nil
		}
	}
	return "", nil
}

func (s *scan) readHarnesses(ctx context.Context) error {
	// Go's tools ignore testdata, so what lies there is a fixture.
	sources := slices.DeleteFunc(slices.Clone(s.paths), func(file string) bool {
		return !source(file) || strings.HasSuffix(file, ".go") && strings.Contains("/"+file, "/testdata/")
	})
	return s.read(ctx, sources, func(file string, content []byte) {
		if found, ok := harness(file, content); ok {
			s.Harnesses = append(s.Harnesses, found)
		}
	})
}

const fuzzers = `(syzbot|syzkaller|oss-fuzz|clusterfuzz|\w*fuzz(er|ers|ing)?|afl)\b`

// readCredits finds the commits that say a fuzzer found what they fix. One that
// merely works on a fuzzer is none.
func (s *scan) readCredits(ctx context.Context, asOf report.Date) error {
	credit := regexp.MustCompile(`(?im)^\s*(reported|found|discovered)-by:.*\b` + fuzzers + `.*` +
		`|^.*\b(found|reported|discovered|detected|caught|uncovered|identified|credit)\s+(by|with|via|through|using|during|while|to)\s+([\w'-]+\s+){0,3}` + fuzzers + `.*` +
		`|^.*(issues\.oss-fuzz\.com|bugs\.chromium\.org/p/oss-fuzz|oss-fuzz\.com/testcase|syzkaller\.appspot\.com/bug).*`)
	since := report.DateOf(asOf.Time().AddDate(-2, 0, 0))
	commits, err := s.repo.Mentioning(ctx, s.Commit.ID, since, "fuzz", "syzbot", "syzkaller", "afl")
	if err != nil {
		return err
	}
	s.credited = map[string]bool{}
	id := regexp.MustCompile(`CVE-\d{4}-\d{4,}|GHSA(-\w{4}){3}`)
	seen := map[string]bool{}
	for _, c := range commits {
		line := strings.TrimSpace(credit.FindString(c.Message))
		// A merge may repeat the message of the commit that it brings in.
		if line == "" || seen[c.Message] {
			continue
		}
		seen[c.Message] = true
		for _, named := range id.FindAllString(c.Message, -1) {
			s.credited[named] = true
		}
		c.Message = line
		s.Credits = append(s.Credits, c)
	}
	if s.Project == nil {
		return nil
	}
	for _, a := range s.Project.Window(asOf) {
		if slices.ContainsFunc(a.IDs(), func(id string) bool { return s.credited[id] }) {
			s.credited[a.ID] = true
		} else if fix, ok := s.repo.Lookup(ctx, a.Fix.Commit); ok {
			s.credited[a.ID] = credit.MatchString(fix.Message)
		}
	}
	return nil
}
