package feed

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// cveRecord follows https://cveproject.github.io/cve-schema/. Products are read
// only from the issuer's container: the others list all that link the flawed code.
type cveRecord struct {
	Metadata struct {
		CVEID, State               string
		DatePublished, DateUpdated stamp
	} `json:"cveMetadata"`
	Containers struct {
		CNA struct {
			Title        string
			DatePublic   stamp
			Descriptions descriptions
			Affected     []cveProduct
			References   []reference
		}
		ADP []struct {
			Metrics []struct {
				Other struct {
					Type    string
					Content json.RawMessage
				}
			}
		}
	}
}

type cveProduct struct {
	Vendor, Product, PackageName, Repo, CollectionURL, DefaultStatus string
	CPEs                                                             []string
	Versions                                                         []struct {
		Version, Status, LessThan, LessThanOrEqual, VersionType string
		Changes                                                 []struct{ At, Status string }
	}
}

type reference struct{ URL string }

type descriptions []struct{ Lang, Value string }

func (ds descriptions) english() string {
	for _, d := range ds {
		if strings.HasPrefix(d.Lang, "en") {
			return d.Value
		}
	}
	return ""
}

func fromCVE(db *upstream.DB, data []byte) (found, error) {
	var in cveRecord
	if err := json.Unmarshal(data, &in); err != nil {
		return nil, err
	}
	meta, cna := in.Metadata, in.Containers.CNA
	if meta.CVEID == "" {
		return nil, errors.New("the record has no cveMetadata.cveId")
	}
	base := upstream.Record{Kind: upstream.FromCVE, Name: meta.CVEID, Modified: meta.DateUpdated.Time, Advisory: upstream.Advisory{
		ID: meta.CVEID, Summary: summary(cmp.Or(cna.Title, cna.Descriptions.english())),
		Disclosed: earliest(meta.DatePublished, cna.DatePublic), Withdrawn: meta.State == "REJECTED",
	}}
	if base.Withdrawn {
		return knowing(db, base), nil
	}
	if records := kernelRecord(db, base, &in); records != nil {
		return records, nil
	}
	c := collect(base)
	c.products(db, cna.Affected)
	if len(c.byEngine) == 0 {
		c.unnamed(db, cna.Title, cna.Affected, cna.References)
	}
	for p, r := range c.byEngine {
		r.record.Aliases = advisoryAlias(db, p, cna.References)
		r.record.Backports = redHatBackports(p, &base, cna.Affected)
	}
	return c.found(), nil
}

// products reads the entries that are an engine itself, and not a package of it.
func (c *collector) products(db *upstream.DB, products []cveProduct) {
	for _, product := range products {
		p := cmp.Or(named(db, product.Product), named(db, product.Repo), named(db, product.CollectionURL))
		if product.Product == "" {
			p = cmp.Or(p, named(db, product.PackageName))
		}
		if p != nil {
			c.of(p).cve(product)
		}
	}
}

// unnamed finds the engine of a record that has no entry for it: "n/a", or a
// distribution's products alone. The record must point at the engine, because a
// distribution also lists the engine's package for a flaw in a library.
func (c *collector) unnamed(db *upstream.DB, title string, products []cveProduct, references []reference) {
	subject, _, _ := strings.Cut(title, ":")
	pointed := []*upstream.Project{named(db, subject)}
	for _, ref := range references {
		pointed = append(pointed, named(db, ref.URL))
	}
	anonymous := !slices.ContainsFunc(products, func(p cveProduct) bool { return p.Product != "n/a" })
	for _, p := range pointed {
		packaged := slices.ContainsFunc(products, func(product cveProduct) bool { return named(db, product.PackageName) == p })
		if p != nil && (anonymous || packaged) {
			c.of(p)
		}
	}
}

func (r *ranges) cve(product cveProduct) {
	var rest version.Range // the versions to which defaultStatus applies
	for _, v := range product.Versions {
		end := cmp.Or(v.LessThan, v.LessThanOrEqual)
		switch {
		case v.Status == "unaffected" && !open(v.Version):
			r.fixedIn(v.Version)
		case v.Status == "unaffected": // those from before the flaw came in
			if last, ok := r.release(end); ok {
				rest = version.Range{Low: last, AboveLow: v.LessThan == ""}
			}
		case v.Status != "affected":
			r.unread = true
		case end == "":
			r.unread = !r.text(v.Version) || r.unread
		case end == v.Version && v.LessThan != "": // some issuers repeat the fix as the start
			r.between("", end, false)
		default:
			r.between(v.Version, end, v.LessThan == "")
		}
		for _, change := range v.Changes {
			if change.Status == "unaffected" {
				r.fixedIn(change.At)
			} else {
				r.between(change.At, end, v.LessThan == "")
			}
		}
	}
	if product.DefaultStatus == "affected" {
		r.add(&r.record.Affected, rest)
	}
}

// advisoryAlias returns the GHSA id of the engine's own advisory, if the record
// refers to exactly one.
func advisoryAlias(db *upstream.DB, p *upstream.Project, references []reference) []string {
	const length = len("GHSA-xxxx-xxxx-xxxx")
	var ids []string
	for _, ref := range references {
		_, id, _ := strings.Cut(ref.URL, "/security/advisories/")
		if len(id) == length && named(db, ref.URL) == p && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	if len(ids) != 1 {
		return nil
	}
	return ids
}

func redHatBackports(p *upstream.Project, base *upstream.Record, products []cveProduct) []upstream.Backport {
	var backports []upstream.Backport
	for _, product := range products {
		release, ok := strings.CutPrefix(product.Product, "Red Hat Enterprise Linux ")
		if !ok || strings.Trim(release, "0123456789") != "" || product.PackageName != p.Name || product.DefaultStatus != "affected" {
			continue
		}
		b := upstream.Backport{Distribution: "rhel:" + release, Format: version.RPM, Package: p.Name, Record: base.ID}
		for _, v := range product.Versions {
			if v.Status == "unaffected" {
				b.Fixed = summary(v.Version)
			}
		}
		backports = append(backports, b)
	}
	return backports
}
