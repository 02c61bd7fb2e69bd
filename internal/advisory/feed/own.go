package feed

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sandgauge/sandgauge/internal/engine/linux"
	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/text/plaintext"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
	"github.com/sandgauge/sandgauge/internal/text/yamlfile"
)

// maxOwnFile bounds a file of the user's own advisories.
const maxOwnFile = 1 << 20

// OwnFile imports a YAML file of the user's own advisories: one, a list, or
// several documents. Unlike a stranger's record, a bad one is an error, and then
// nothing of the file is imported.
func (im *Importer) OwnFile(path string) error {
	data, err := userfile.Read(path, maxOwnFile)
	if err != nil {
		return err
	}
	return im.own(path, data)
}

func (im *Importer) own(path string, data []byte) error {
	var entries []*ownEntry
	given := map[[2]string]bool{}
	for decoder := yaml.NewDecoder(bytes.NewReader(plaintext.Clean(data))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("%s: %s%s", path, strings.TrimPrefix(err.Error(), "yaml: "), quotingHint(data))
		}
		if err := yamlfile.CheckAliases(&document); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		for _, node := range flatten(document.Content[0]) {
			e := &ownEntry{db: im.DB, today: im.Today}
			if line, err := e.read(node); err != nil {
				return fmt.Errorf("%s:%d: %w", path, line, err)
			}
			key := [2]string{e.project.Name, e.ID}
			if given[key] {
				return fmt.Errorf("%s:%d: %s is given twice", path, node.Line, e.ID)
			}
			entries, given[key] = append(entries, e), true
		}
	}
	if len(entries) == 0 {
		return fmt.Errorf("%s: holds no advisory", path)
	}
	for _, e := range entries {
		im.put(path, found{e.project: {{Kind: upstream.FromUser, Name: e.ID, Advisory: e.Advisory}}}, nil)
	}
	return nil
}

// quotingHint explains the commonest slip: to YAML, a value that starts with
// ">" is a block of text, and one that starts with "*" an alias.
func quotingHint(data []byte) string {
	if bytes.Contains(data, []byte(" >")) || bytes.Contains(data, []byte(" *")) {
		return `; put a range in quotes, as in affected: ">=1.3.0, <1.3.7"`
	}
	return ""
}

// flatten returns the items of a list, a lone value, or nothing for null.
func flatten(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch {
	case node.Kind == yaml.SequenceNode:
		return node.Content
	case node.Tag == "!!null":
		return nil
	}
	return []*yaml.Node{node}
}

type ownEntry struct {
	db      *upstream.DB
	today   report.Date
	project *upstream.Project
	// introduced and devices are the values of keys that only some engines take.
	introduced []version.Version
	devices    []string
	upstream.Advisory
}

// ownKey reads one value of a key. Only a key that takes a list may get more.
type ownKey struct {
	list bool
	set  func(e *ownEntry, value string) error
}

var ownKeys = map[string]ownKey{
	"id":         {false, func(e *ownEntry, s string) error { e.ID = canonicalID(s); return e.Validate() }},
	"aliases":    {true, (*ownEntry).addAliases},
	"summary":    {false, func(e *ownEntry, s string) error { e.Summary = summary(s); return nil }},
	"engine":     {false, (*ownEntry).setEngine},
	"class":      {false, func(e *ownEntry, s string) (err error) { e.Class, err = oneOf(s, upstream.Classes); return err }},
	"extent":     {false, func(e *ownEntry, s string) (err error) { e.Extent, err = oneOf(s, upstream.Extents); return err }},
	"disclosed":  {false, (*ownEntry).setDisclosed},
	"affected":   {true, (*ownEntry).addAffected},
	"fixed":      {true, (*ownEntry).addFixed},
	"introduced": {true, (*ownEntry).addIntroduced},
	"feature":    {true, (*ownEntry).addFeatures},
	"syscall":    {true, (*ownEntry).addCalls},
	"device": {true, func(e *ownEntry, s string) error {
		e.devices = append(e.devices, words(strings.ToLower(s))...)
		return nil
	}},
	"wont-fix":  {true, (*ownEntry).addWontFix},
	"withdrawn": {false, (*ownEntry).setWithdrawn},
}

// read fills in the entry, or returns the line at fault.
func (e *ownEntry) read(node *yaml.Node) (line int, err error) {
	if node.Kind != yaml.MappingNode {
		return node.Line, errors.New("an advisory is a set of keys such as id, engine, class, disclosed and fixed")
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		name := pair[0].Value
		key, ok := ownKeys[name]
		if !ok {
			return pair[0].Line, fmt.Errorf("unknown key %.40q%s", name, keyHint(name))
		}
		values := flatten(pair[1])
		if seen[name] || len(values) > 1 && !key.list {
			return pair[0].Line, fmt.Errorf("%s: given more than once", name)
		}
		seen[name] = true
		for _, value := range values {
			if value.Kind != yaml.ScalarNode {
				return value.Line, fmt.Errorf("%s: must be plain text", name)
			}
			// Value is the text as typed, so crun's 1.20 does not become 1.2.
			if err := key.set(e, strings.TrimSpace(value.Value)); err != nil {
				return value.Line, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return node.Line, e.complete()
}

func keyHint(name string) string {
	meant := map[string]string{"published": "disclosed", "date": "disclosed", "needs": "feature", "call": "syscall"}[name]
	return suggest.Hint(cmp.Or(meant, name), slices.Sorted(maps.Keys(ownKeys)))
}

func (e *ownEntry) complete() error {
	if e.ID == "" {
		return errors.New("id: missing")
	}
	holders := knowing(e.db, upstream.Record{Advisory: e.Advisory})
	if e.project == nil && len(holders) == 1 {
		e.project = slices.Collect(maps.Keys(holders))[0]
	}
	if e.project == nil {
		return fmt.Errorf("engine: missing, and the database cannot tell that of %s", e.ID)
	}
	if e.Extent != "" && e.Class != report.ClassEscape {
		return errors.New("extent: only for class Escape")
	}
	if err := e.checkConditions(); err != nil {
		return err
	}
	bounds := slices.Concat(e.Fixed, e.introduced)
	for _, r := range e.Affected {
		bounds = append(bounds, r.Low, r.High)
		if r.BelowHigh && !slices.ContainsFunc(e.Fixed, r.High.Equal) {
			e.Fixed = append(e.Fixed, r.High)
		}
	}
	for _, v := range bounds {
		if !v.IsZero() && !e.project.Numbers(v) {
			return fmt.Errorf("%s is not how %s numbers its releases", v, e.project.Name)
		}
	}
	if len(bounds) == 0 && holders[e.project] == nil && !e.Withdrawn && !e.vendorFixed() {
		return fmt.Errorf(`%s is new to the database, so it needs "fixed" or "affected" ("*" for every version)`, e.ID)
	}
	if len(e.introduced) > 0 || len(e.Affected) == 0 && len(e.Fixed) > 0 {
		e.Affected = append(e.Affected, linux.Since(e.introduced)...)
	}
	if e.project.Kind == upstream.OfKernel {
		e.Affected, e.Unsure = linux.Unfixed(e.Affected, e.Fixed)
	} else {
		e.Affected = e.Affected.Without(e.Fixed)
	}
	if len(bounds) > 0 && len(e.Affected) == 0 {
		return errors.New("affected: holds nothing but fixed versions")
	}
	return e.Validate()
}

// canonicalID writes a CVE or GHSA id in the case that the feeds use.
func canonicalID(id string) string {
	prefix, rest, _ := strings.Cut(id, "-")
	switch prefix = strings.ToUpper(prefix); prefix {
	case "CVE", "GHSA":
		return prefix + "-" + strings.ToLower(rest)
	}
	return id
}

func oneOf(text string, valid []string) (string, error) {
	bare := strings.NewReplacer("-", "", "_", "", " ", "").Replace(text)
	if i := slices.IndexFunc(valid, func(v string) bool { return strings.EqualFold(v, bare) }); i >= 0 {
		return valid[i], nil
	}
	return "", fmt.Errorf("%.40q is none of %s", text, strings.Join(valid, ", "))
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" ,;\n", r) })
}

func (e *ownEntry) addAliases(text string) error {
	for _, id := range words(text) {
		e.Aliases = append(e.Aliases, canonicalID(id))
	}
	return nil
}

func (e *ownEntry) setEngine(name string) error {
	if e.project = e.db.Project(name); e.project == nil {
		return fmt.Errorf("%.40q is none of %s", name, strings.Join(e.db.Names(), ", "))
	}
	return nil
}

func (e *ownEntry) setDisclosed(text string) error {
	var when stamp
	if err := when.UnmarshalJSON([]byte(text)); err != nil || when.IsZero() {
		return fmt.Errorf("%.40q is not a date of the form YYYY-MM-DD", text)
	}
	// East of Greenwich the morning of a new CVE is still yesterday in UTC, and
	// an advisory dated tomorrow would not exist yet.
	if e.Disclosed = earliest(when); e.Disclosed.DaysSince(e.today) > 1 {
		return fmt.Errorf("%s is in the future", e.Disclosed)
	} else if e.Disclosed.After(e.today) {
		e.Disclosed = e.today
	}
	return nil
}

func (e *ownEntry) addAffected(text string) error {
	for part := range strings.SplitSeq(strings.ReplaceAll(text, "||", ";"), ";") {
		r, err := version.ParseRange(part)
		if err != nil {
			return err
		}
		e.Affected = append(e.Affected, r)
	}
	return nil
}

func (e *ownEntry) addFixed(text string) error {
	for _, word := range words(text) {
		if v, err := version.Parse(word); err == nil {
			e.Fixed = append(e.Fixed, v)
		} else if !e.addFixedKernel(word) {
			return err
		}
	}
	return nil
}

func (e *ownEntry) addWontFix(text string) error {
	for _, word := range words(strings.ToLower(text)) {
		if id, release, _ := strings.Cut(word, ":"); id == "" || release == "" {
			return fmt.Errorf("%.40q is not a distribution such as ubuntu:24.04", word)
		}
		e.Backports = append(e.Backports, upstream.Backport{Distribution: summary(word), WontFix: true, Record: "your advisory"})
	}
	return nil
}

func (e *ownEntry) setWithdrawn(text string) error {
	answer, err := oneOf(text, []string{"true", "false"})
	e.Withdrawn = answer == "true"
	return err
}
