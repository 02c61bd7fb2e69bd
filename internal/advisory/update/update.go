// Package update fetches advisories from OSV.dev, GitHub, NVD, CISA and the CVE
// Program, and release dates from the engines' git tags.
package update

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/advisory/feed"
	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// Sources names what an update fetches, in order: tags come first, because a
// record may give its fix as the commit of a new release, and then KEV, which says
// which of the kernel's records are wanted.
var Sources = []string{upstream.FromTags, upstream.FromKEV, upstream.FromCVE, upstream.FromOSV, upstream.FromGitHub, upstream.FromNVD}

// maxPages stops a service whose pages never end.
const maxPages = 200

// Config says where to fetch from. It has no default addresses.
type Config struct {
	// OSV, GitHub, NVD and CVE are the roots of the APIs, and KEV is the catalog's
	// file. Git is the address under which each OWNER/NAME can be cloned.
	OSV, GitHub, NVD, CVE, KEV, Git string
	GitHubToken, NVDKey             string
	// Distributions lists OSV ecosystems, such as "Debian:12", whose packages'
	// advisories are wanted too.
	Distributions []string
	// Skip lists Sources to leave out. Their dates then stay.
	Skip      []string
	UserAgent string
	Progress  func(string)
	Clock     Clock
}

// Outcome says how far an update got.
type Outcome struct {
	// Whole counts the times that a source was read whole for a program, and dated.
	Whole int
	// Failures holds the first of each source that has any.
	Failures []error
}

// Run fetches all that it can into im.DB. A source that fails keeps its date, and
// does not stop the others. After an error, the database must be thrown away.
func Run(ctx context.Context, c Config, im *feed.Importer) (o Outcome, err error) {
	if c.Clock == nil {
		c.Clock = realClock{}
	}
	u := &updater{Config: c, im: im}
	if err := u.connect(); err != nil {
		return o, err
	}
	steps := map[string]func(context.Context, *upstream.Project) error{
		upstream.FromTags: u.fromTags, upstream.FromKEV: u.fromKEV, upstream.FromCVE: u.fromCVE,
		upstream.FromOSV: u.fromOSV, upstream.FromGitHub: u.fromGitHub, upstream.FromNVD: u.fromNVD,
	}
	for _, source := range Sources {
		var failure error
		for _, p := range im.DB.Engines {
			usual := slices.Contains(p.Sources(), source)
			if slices.Contains(c.Skip, source) || !usual && (source != upstream.FromOSV || len(c.Distributions) == 0) {
				continue
			}
			c.Progress(source + ": " + p.Name)
			err := steps[source](ctx, p)
			if ctx.Err() != nil {
				return o, ctx.Err()
			}
			if err == nil {
				if o.Whole++; usual && source != upstream.FromTags {
					p.Dated(source, u.today())
				}
				continue
			}
			// Only a missing repository says nothing of the rest.
			if failure = cmp.Or(failure, fmt.Errorf("%s, for %s: %w", source, p.Name, err)); !errors.Is(err, errNotFound) {
				break
			}
		}
		if failure != nil {
			o.Failures = append(o.Failures, failure)
		}
	}
	return o, nil
}

type updater struct {
	Config
	im                         *feed.Importer
	osv, github, nvd, cve, kev *service
}

func (u *updater) today() report.Date { return report.DateOf(u.Clock.Now()) }

// ErrAddress marks an address that the user got wrong.
var ErrAddress = errors.New("not an http or https address")

func (u *updater) connect() error {
	var failed error
	connect := func(name, address string) *service {
		base, err := url.Parse(address)
		if !slices.Contains(u.Skip, strings.ToLower(name)) && (err != nil || base.Host == "" || base.Scheme != "https" && base.Scheme != "http") {
			failed = fmt.Errorf("the address for %s is %w", name, ErrAddress)
		}
		return &service{name: name, base: base, header: http.Header{"User-Agent": {u.UserAgent}}, secret: http.Header{}, clock: u.Clock, progress: u.Progress}
	}
	u.osv, u.github, u.nvd = connect("OSV", u.OSV), connect("GitHub", u.GitHub), connect("NVD", u.NVD)
	u.cve, u.kev = connect("CVE", u.CVE), connect("KEV", u.KEV)
	u.osv.header.Set("Content-Type", "application/json")

	// GitHub asks for a minute's pause after a refusal that names no time.
	u.github.secretName, u.github.throttled = "GITHUB_TOKEN", time.Minute
	u.github.header.Set("Accept", "application/vnd.github+json")
	u.github.header.Set("X-GitHub-Api-Version", "2022-11-28")
	if u.GitHubToken != "" {
		u.github.secret.Set("Authorization", "Bearer "+u.GitHubToken)
	}

	// NVD allows 5 requests in a rolling 30 seconds, or 50 with a key, and
	// answers more with 403.
	u.nvd.secretName, u.nvd.perWindow, u.nvd.window = "NVD_API_KEY", 5, 31*time.Second
	u.nvd.throttled = u.nvd.window
	if u.NVDKey != "" {
		u.nvd.secret["apiKey"], u.nvd.perWindow = []string{u.NVDKey}, 50
	}
	return failed
}

var errEndless = fmt.Errorf("more than %d pages", maxPages)

func decode(data []byte, page any) error {
	if err := json.Unmarshal(data, page); err != nil {
		return errors.New("the answer is not the JSON that this API sends")
	}
	return nil
}

type osvPackage struct {
	Ecosystem string `json:"ecosystem"`
	Name      string `json:"name"`
}

func (u *updater) fromOSV(ctx context.Context, p *upstream.Project) error {
	if p.Kind == upstream.OfKernel {
		return u.vendorKernels(ctx)
	}
	var packages []osvPackage
	if slices.Contains(p.Sources(), upstream.FromOSV) {
		for _, repository := range p.Repositories() {
			// Without its tags, commits could not be placed among its releases.
			if slices.Contains(p.Sources(), upstream.FromTags) {
				packages = append(packages, osvPackage{"GIT", "https://github.com/" + repository + ".git"})
			}
		}
		for _, module := range engine.ProgramNamed(p.Name).Modules {
			packages = append(packages, osvPackage{"Go", module})
		}
	}
	for _, ecosystem := range u.Distributions {
		for _, name := range sourcePackages(p) {
			packages = append(packages, osvPackage{ecosystem, name})
		}
	}
	for _, pkg := range packages {
		if err := u.queryOSV(ctx, pkg); err != nil {
			return err
		}
	}
	return nil
}

// sourcePackages returns the names under which distributions build an engine.
func sourcePackages(p *upstream.Project) []string {
	switch e := engine.ProgramNamed(p.Name); {
	case e.Sources != nil:
		return e.Sources
	case e.Packages != nil && !e.Uncovered:
		return e.Packages
	}
	return []string{p.Name}
}

// queryOSV follows https://google.github.io/osv.dev/post-v1-query/. A page may
// be empty and still have a successor.
func (u *updater) queryOSV(ctx context.Context, pkg osvPackage) error {
	query := struct {
		Package osvPackage `json:"package"`
		Token   string     `json:"page_token,omitempty"`
	}{Package: pkg}
	for range maxPages {
		body, _ := json.Marshal(query)
		data, _, err := u.osv.fetch(ctx, u.osv.base.JoinPath("v1", "query"), body)
		if err != nil {
			return err
		}
		var page struct {
			Vulns []json.RawMessage
			Next  string `json:"next_page_token"`
		}
		if err := decode(data, &page); err != nil {
			return err
		}
		for i, record := range page.Vulns {
			u.im.Document(fmt.Sprintf("OSV, %s, record %d", pkg.Name, i+1), record)
		}
		if query.Token = page.Next; page.Next == "" {
			return nil
		}
	}
	return errEndless
}

// fromGitHub lists a repository's advisories, following the Link header.
func (u *updater) fromGitHub(ctx context.Context, p *upstream.Project) error {
	nextLink := regexp.MustCompile(`<([^>]*)>\s*;\s*rel="next"`)
	at := u.github.base.JoinPath("repos", p.Repository, "security-advisories")
	at.RawQuery = "per_page=100"
	for range maxPages {
		data, header, err := u.github.fetch(ctx, at, nil)
		if err != nil {
			return err
		}
		var page []json.RawMessage
		if err := decode(data, &page); err != nil {
			return err
		}
		for i, record := range page {
			u.im.RepositoryAdvisory(fmt.Sprintf("GitHub, %s, record %d", p.Repository, i+1), p, record)
		}
		next := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ","))
		if next == nil {
			return nil
		}
		if at, err = at.Parse(next[1]); err != nil || !u.github.owns(at) {
			return errors.New("the next page is on another host")
		}
	}
	return errEndless
}

// fromNVD searches by keyword, since a record gets its product only once NVD
// has analysed it.
func (u *updater) fromNVD(ctx context.Context, p *upstream.Project) error {
	at := u.nvd.base.JoinPath("rest", "json", "cves", "2.0")
	keyword := url.PathEscape(strings.ReplaceAll(p.Name, "-", " "))
	start := 0
	for range maxPages {
		at.RawQuery = "keywordSearch=" + keyword + "&startIndex=" + strconv.Itoa(start)
		data, _, err := u.nvd.fetch(ctx, at, nil)
		if err != nil {
			return err
		}
		var page struct {
			TotalResults    *int
			Vulnerabilities []json.RawMessage
		}
		if err := decode(data, &page); err != nil {
			return err
		}
		for _, record := range page.Vulnerabilities {
			start++
			u.im.Document(fmt.Sprintf("NVD, %s, record %d", p.Name, start), record)
		}
		switch {
		case page.TotalResults == nil:
			return errors.New("the answer has no totalResults")
		case start >= *page.TotalResults:
			return nil
		case len(page.Vulnerabilities) == 0:
			return fmt.Errorf("the results stop at %d of %d", start, *page.TotalResults)
		}
	}
	return errEndless
}
