package feed

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// ranges collects one record's statements about one engine's versions. What it
// cannot place among the releases becomes unsure, never unaffected.
type ranges struct {
	project *upstream.Project
	record  upstream.Record
	// unread is set once a statement could not be read.
	unread bool
}

// collector holds the ranges of each engine that a record names.
type collector struct {
	base     upstream.Record
	byEngine map[*upstream.Project]*ranges
}

func collect(base upstream.Record) *collector {
	return &collector{base, map[*upstream.Project]*ranges{}}
}

func (c *collector) of(p *upstream.Project) *ranges {
	if c.byEngine[p] == nil {
		c.byEngine[p] = &ranges{project: p, record: c.base}
	}
	return c.byEngine[p]
}

func (c *collector) found() found {
	records := found{}
	for p, r := range c.byEngine {
		records[p] = []upstream.Record{r.finish()}
	}
	return records
}

// release returns the one release that text names.
func (r *ranges) release(text string) (version.Version, bool) {
	span, err := r.project.Place(text)
	return span.Low, err == nil && !span.Low.IsZero() && span.Low.Equal(span.High)
}

func open(text string) bool {
	return slices.Contains([]string{"", "0", "*", "-", "0.0.0", "unspecified"}, text)
}

// between adds the versions from low up to high, which is the fix unless it is
// the last affected one.
func (r *ranges) between(low, high string, lastAffected bool) {
	var span version.Range
	if at, err := r.project.Place(low); err == nil && !open(low) {
		span.Low, span.AboveLow = at.Low, !at.Low.IsZero() && !at.Low.Equal(at.High)
	}
	if open(high) {
		r.add(&r.record.Affected, span)
		return
	}
	if v, ok := r.release(high); ok {
		span.High, span.BelowHigh = v, !lastAffected
		r.add(&r.record.Affected, span)
		if !lastAffected {
			r.record.Fixed = append(r.record.Fixed, v)
		}
		return
	}

	// The end is a commit, which lies somewhere between two releases.
	if b, err := version.ParseBuild(high); err == nil && b.Commit != "" && !lastAffected {
		r.record.Fix = upstream.Fix{Commit: b.Commit, Date: report.DateOf(b.Day)}
	}
	at, err := r.project.Place(high)
	if err != nil || at.Low.IsZero() {
		span.High, span.BelowHigh = at.High, !at.High.IsZero()
		r.add(&r.record.Unsure, span)
		return
	}
	span.High = at.Low
	r.add(&r.record.Affected, span)
	r.add(&r.record.Unsure, version.Range{Low: at.Low, AboveLow: true, High: at.High, BelowHigh: !at.High.IsZero()})
}

func (r *ranges) add(to *version.Ranges, span version.Range) {
	if !span.Empty() {
		*to = append(*to, span)
	} else {
		r.unread = true // its ends are the wrong way round
	}
}

// fixedIn adds the releases that text lists as fixes, and reports whether there
// were any.
func (r *ranges) fixedIn(text string) (found bool) {
	for _, m := range boundPattern().FindAllStringSubmatch(text, -1) {
		if v, ok := r.release(m[2]); ok {
			r.record.Fixed, found = append(r.record.Fixed, v), true
		}
	}
	return found
}

var boundPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(<=|>=|==|<|>|=)?\s*((?:release[- ])?v?[0-9a-f]*\d[\w.+~-]*\w|\d)`)
})

// wordings turns the prose that people put in range fields into bounds.
var wordings = sync.OnceValue(func() (all []struct {
	pattern *regexp.Regexp
	bounds  string
}) {
	const v = `(v?\d[\w.+~-]*)`
	for _, w := range [][2]string{
		{v + `\s+(?:-|to|through|thru)\s+` + v, ">=$1 <=$2"},
		{v + `\s+(?:and|or)\s+(?:earlier|before|below|older|prior)`, "<=$1"},
		{v + `\s+(?:and|or)\s+(?:later|after|above|newer)`, ">=$1"},
		{`(?:before|prior to)\s+` + v, "<$1"},
		{`\b(?:all|versions?|and|or)\b`, " "},
	} {
		all = append(all, struct {
			pattern *regexp.Regexp
			bounds  string
		}{regexp.MustCompile(`(?i)` + w[0]), w[1]})
	}
	return all
})

// text adds a range written as free text, such as ">= 21.0, < 51.2", and
// reports whether it could be read.
func (r *ranges) text(original string) bool {
	text := original
	for _, w := range wordings() {
		text = w.pattern.ReplaceAllString(text, w.bounds)
	}
	bounds := boundPattern().FindAllStringSubmatch(text, -1)
	if len(bounds) == 0 || strings.Trim(boundPattern().ReplaceAllString(text, ""), " ,;|.\t\n") != "" {
		return false
	}
	low := ""
	for i, m := range bounds {
		switch op, v := m[1], m[2]; op {
		case ">", ">=": // taking ">" as ">=" errs on the safe side
			if low != "" {
				r.between(low, "", false)
			}
			low = v
		case "<", "<=":
			if op == "<=" && i+1 < len(bounds) && bounds[i+1][1] == "<" {
				r.record.Note = fmt.Sprintf("gives two upper bounds and no lower one (%q); each fix was taken to close its own branch", summary(original))
			}
			r.between(low, v, op == "<=")
			low = ""
		default:
			r.only(v)
		}
	}
	if low != "" {
		r.between(low, "", false)
	}
	return true
}

func (r *ranges) only(text string) {
	if v, ok := r.release(text); ok {
		r.record.Affected = append(r.record.Affected, version.Only(v))
	} else {
		r.unread = true
	}
}

// finish returns the record. One that names only its fixes, as several CVE
// records do, affects all that comes before them.
func (r *ranges) finish() upstream.Record {
	a := &r.record.Advisory
	slices.SortFunc(a.Fixed, version.Version.Compare)
	a.Fixed = slices.CompactFunc(a.Fixed, version.Version.Equal)
	everything := version.Ranges{{}}
	stated := len(a.Affected)+len(a.Unsure) > 0
	if !stated && len(a.Fixed) > 0 {
		a.Affected = everything
	}
	a.Affected, a.Unsure = a.Affected.Without(a.Fixed), a.Unsure.Without(a.Fixed)
	if stated && r.unread {
		a.Unsure = everything
	}
	return r.record
}
