package feed

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// githubAdvisory is one item of GET /repos/OWNER/REPO/security-advisories, or of
// GET /advisories. Its version fields are free text that maintainers type.
type githubAdvisory struct {
	GHSA            string `json:"ghsa_id"`
	CVE             string `json:"cve_id"`
	URL             string `json:"html_url"`
	Source          string `json:"source_code_location"`
	Summary, State  string
	Published       stamp `json:"published_at"`
	Updated         stamp `json:"updated_at"`
	Withdrawn       stamp `json:"withdrawn_at"`
	Vulnerabilities []githubPackage
}

type githubPackage struct {
	Package struct{ Name string }
	Range   string `json:"vulnerable_version_range"`
	Patched string `json:"patched_versions"`
	// First stands for Patched in an advisory of the global list.
	First string `json:"first_patched_version"`
}

// fromGitHub reads an advisory of p's repository or, if p is nil, of the one
// that its address names.
func fromGitHub(db *upstream.DB, p *upstream.Project, data []byte) (found, error) {
	var in githubAdvisory
	if err := json.Unmarshal(data, &in); err != nil {
		return nil, err
	}
	if in.GHSA == "" {
		return nil, errors.New("the record has no ghsa_id")
	}
	// A maintainer's token also lists drafts, which are not public.
	if p = cmp.Or(p, named(db, in.URL), named(db, in.Source)); p == nil || !slices.Contains([]string{"", "published", "withdrawn"}, in.State) {
		return found{}, nil
	}
	base := upstream.Record{Kind: upstream.FromGitHub, Name: in.GHSA, Modified: in.Updated.Time, Advisory: upstream.Advisory{
		ID: in.GHSA, Summary: summary(in.Summary), Disclosed: earliest(in.Published),
		Withdrawn: in.State == "withdrawn" || !in.Withdrawn.IsZero(),
	}}
	if in.CVE != "" {
		base.Aliases = []string{in.CVE}
	}
	// Beside the engine a record may list a library, with its own versions.
	// Without it, the packages are the engine's parts, such as a jailer.
	packages := slices.DeleteFunc(slices.Clone(in.Vulnerabilities), func(v githubPackage) bool { return named(db, v.Package.Name) != p })
	if len(packages) == 0 {
		packages = in.Vulnerabilities
	}
	c := collect(base)
	r := c.of(p)
	for _, v := range packages {
		read, patched := r.text(v.Range), r.fixedIn(cmp.Or(v.Patched, v.First))
		if !read && patched {
			r.between("", "", false) // all before the fixes
		}
		r.unread = r.unread || !read && !patched
	}
	return c.found(), nil
}
