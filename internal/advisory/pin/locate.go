package pin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/advisory/gitrepo"
)

const (
	// maxHops bounds a chain of constants that point at each other.
	maxHops = 8
	// maxValue bounds a pinned value, as it is read and as it is expanded.
	maxValue = 512
)

// Pin is the pin as one commit has it.
type Pin struct {
	// Value is as pinned, with constants and variables followed. It is empty if
	// the commit has no pin.
	Value string
	// Version is the engine's own version. If there is none, Why says why.
	Version, Why string
	File         string
	Line         int
	// Via is the constant through which the value was reached.
	Via string

	rule *rule
	// files holds every file that went into Value.
	files []string
}

// reader finds the pin in the commits of one repository.
type reader struct {
	repo   *gitrepo.Repo
	recipe Recipe
	// holds remembers, for each rule, which blobs hold a pin.
	holds map[*rule]map[string]bool
	// unread counts files that matched a pattern and that the clone lacks.
	unread int
}

// locate searches the whole tree. It also returns the other files that hold a
// pin of the same kind.
func (rd *reader) locate(ctx context.Context, commit string) (Pin, []string, error) {
	files, err := rd.repo.Files(ctx, commit)
	if err != nil {
		return Pin{}, nil, err
	}
	for i := range rd.recipe.rules {
		r := &rd.recipe.rules[i]
		holders, err := rd.holders(ctx, r, files)
		if err != nil {
			return Pin{}, nil, err
		}
		if len(holders) > 0 {
			pin, err := rd.read(ctx, commit, r, holders[0], nil)
			return pin, holders[1:], err
		}
	}
	return Pin{}, nil, nil
}

// holders returns those of the files that hold a pin, the most authoritative
// and then the shallowest first.
func (rd *reader) holders(ctx context.Context, r *rule, files []gitrepo.File) ([]string, error) {
	if rd.holds[r] == nil {
		rd.holds[r] = map[string]bool{}
	}
	holds := rd.holds[r]
	files = slices.DeleteFunc(slices.Clone(files), func(f gitrepo.File) bool { return r.rank(f.Path) < 0 })
	var blobs []string
	for _, f := range files {
		if _, seen := holds[f.Blob]; !seen {
			blobs, holds[f.Blob] = append(blobs, f.Blob), false
		}
	}
	err := rd.repo.Read(ctx, blobs, func(i int, content []byte) {
		if content == nil {
			rd.unread++
		}
		value, _ := r.find(content)
		holds[blobs[i]] = value != ""
	})
	var paths []string
	for _, f := range files {
		if holds[f.Blob] {
			paths = append(paths, f.Path)
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int {
		return cmp.Or(r.rank(a)-r.rank(b), strings.Count(a, "/")-strings.Count(b, "/"))
	})
	return paths, err
}

// read returns the pin in one file, which is empty if the file has none. A
// constant that the file does not define is sought in the likely files, then in
// all that match the rule.
func (rd *reader) read(ctx context.Context, commit string, r *rule, file string, likely []string) (Pin, error) {
	var content []byte
	if err := rd.repo.Read(ctx, []string{commit + ":" + file}, func(_ int, c []byte) { content = bytes.Clone(c) }); err != nil {
		return Pin{}, err
	}
	pin := Pin{File: file, rule: r, files: []string{file}}
	var failed error
	pin.follow(content, func(name string) string {
		value, where, err := rd.define(ctx, commit, r, name, file, likely)
		if failed = cmp.Or(failed, err); value != "" && !slices.Contains(pin.files, where) {
			pin.files = append(pin.files, where)
		}
		return value
	})
	return pin, failed
}

// follow fills in the pin from its file, asking elsewhere for a name that the
// file does not define.
func (p *Pin) follow(content []byte, elsewhere func(name string) string) {
	value, line := p.rule.find(content)
	if value == "" {
		*p = Pin{}
		return
	}
	defined := map[string]string{}
	lookup := func(name string) string {
		if _, asked := defined[name]; !asked && len(defined) < 2*maxHops {
			if defined[name] = definition(content, name); defined[name] == "" {
				defined[name] = elsewhere(name)
			}
		}
		return defined[name]
	}
	identifier := regexp.MustCompile(`^(?:[A-Za-z_]\w*\.)?([A-Za-z_]\w*)$`)
	variable := regexp.MustCompile(`\$[{(](\w+)(?::?[-=]([^})]*))?[})]|\$(\w+)|\{(\w+)\}`)
	for range maxHops {
		next := variable.ReplaceAllStringFunc(value, func(use string) string {
			m := variable.FindStringSubmatch(use)
			if m[2] != "" {
				return m[2] // a default is what ships unless the builder overrides it
			}
			return cmp.Or(unquote(lookup(m[1]+m[3]+m[4])), use)
		})
		if m := identifier.FindStringSubmatch(value); m != nil && lookup(m[1]) != "" {
			next, p.Via = lookup(m[1]), m[1]
		}
		if next == value || len(next) > maxValue {
			break
		}
		value = next
	}
	p.Value, p.Line = redact(unquote(value[:min(len(value), maxValue)])), line
	p.Version, p.Why = p.rule.upstream(p.Value)
	if p.Version == "" && (variable.MatchString(value) || identifier.MatchString(value) && strings.ToLower(value) != value) {
		p.Why = fmt.Sprintf("The definition of %s was not found; add its file with --file.", p.Value)
	}
}

func unquote(s string) string { return strings.Trim(s, "\"'`") }

// redact keeps a password, or a developer's home folder, out of the report.
func redact(value string) string {
	value = regexp.MustCompile(`://[^/\s]*@`).ReplaceAllString(value, "://")
	return regexp.MustCompile(`^/(Users|home)/\S+`).ReplaceAllString(value, "(local directory)")
}

// definition returns what a file assigns to name, in the forms of Go, Rust,
// Python, shell, make, Dockerfiles and YAML.
func definition(content []byte, name string) string {
	if !bytes.Contains(content, []byte(name)) {
		return ""
	}
	assignment := regexp.MustCompile(`(?m)^[ \t]*(?:(?:pub|const|var|let|static|export|readonly|local|ARG|ENV)[ \t]+)*` + name +
		`(?:[ \t]+string|:[ \t]*&?(?:'static )?str)?[ \t]*(?:[:?]?=|:)[ \t]*("[^"\n]*"|'[^'\n]*'|[^\s#;,]+)`)
	if m := assignment.FindSubmatch(content); m != nil {
		return string(m[1])
	}
	return ""
}

// define returns the definition of name in another file than from, and which.
func (rd *reader) define(ctx context.Context, commit string, r *rule, name, from string, likely []string) (value, where string, err error) {
	search := func(paths []string) error {
		objects := make([]string, len(paths))
		for i, file := range paths {
			objects[i] = commit + ":" + file
		}
		return rd.repo.Read(ctx, objects, func(i int, content []byte) {
			if value == "" {
				value, where = definition(content, name), paths[i]
			}
		})
	}
	if err := search(likely); err != nil || value != "" {
		return value, where, err
	}
	files, err := rd.repo.Files(ctx, commit)
	if err != nil {
		return "", "", err
	}
	var near, far []string
	for _, f := range files {
		if r.rank(f.Path) < 0 {
			continue
		}
		if path.Dir(f.Path) == path.Dir(from) {
			near = append(near, f.Path)
		} else {
			far = append(far, f.Path)
		}
	}
	if err = search(near); err == nil && value == "" {
		err = search(far)
	}
	return value, where, err
}
