package feed

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// nvdRecord is the "cve" object of NVD's CVE API 2.0.
type nvdRecord struct {
	ID, VulnStatus          string
	SourceIdentifier        string
	Published, LastModified stamp
	Descriptions            descriptions
	References              []reference
	Affected                []struct {
		Source       string
		AffectedData []cveProduct
	}
	Configurations []struct {
		Negate bool
		Nodes  []struct {
			Negate   bool
			CPEMatch []cpeMatch
		}
	}
}

type cpeMatch struct {
	Vulnerable                                   bool
	Criteria                                     string
	VersionStartIncluding, VersionStartExcluding string
	VersionEndIncluding, VersionEndExcluding     string
}

func fromNVD(db *upstream.DB, data []byte) (found, error) {
	var in nvdRecord
	if err := json.Unmarshal(data, &in); err != nil {
		return nil, err
	}
	if in.ID == "" {
		return nil, errors.New("the record has no id")
	}
	base := upstream.Record{Kind: upstream.FromNVD, Name: in.ID, Modified: in.LastModified.Time, Advisory: upstream.Advisory{
		ID: in.ID, Summary: summary(in.Descriptions.english()), Disclosed: earliest(in.Published), Withdrawn: in.VulnStatus == "Rejected",
	}}
	if base.Withdrawn {
		return knowing(db, base), nil
	}
	c := collect(base)
	for _, configuration := range in.Configurations {
		for _, node := range configuration.Nodes {
			for _, match := range node.CPEMatch {
				if node.Negate == configuration.Negate { // else it lists what is not affected
					c.cpe(db, match)
				}
			}
		}
	}
	// Until NVD has analysed a record, which can take months, it has only what
	// the issuer wrote.
	var products []cveProduct
	for i, a := range in.Affected {
		if i == 0 || a.Source == in.SourceIdentifier {
			products = a.AffectedData
		}
	}
	if len(c.byEngine) == 0 {
		c.products(db, products)
	}
	if len(c.byEngine) == 0 && len(in.Configurations) == 0 {
		c.unnamed(db, "", products, in.References)
	}
	for p, r := range c.byEngine {
		r.record.Aliases = advisoryAlias(db, p, in.References)
	}
	return c.found(), nil
}

// cpe reads cpe:2.3:PART:VENDOR:PRODUCT:VERSION:UPDATE:...
func (c *collector) cpe(db *upstream.DB, m cpeMatch) {
	parts := strings.Split(m.Criteria, ":")
	if len(parts) < 7 || !m.Vulnerable {
		return
	}
	vendor, product, v, update := parts[3], parts[4], parts[5], parts[6]
	p := named(db, cmp.Or(engine.Find(func(e engine.Engine) bool { return e.Vendor != "" && e.Vendor == vendor }).Name, product))
	switch {
	case p == nil:
	case open(v):
		r := c.of(p)
		before := len(r.record.Affected)
		r.between(cmp.Or(m.VersionStartIncluding, m.VersionStartExcluding), cmp.Or(m.VersionEndExcluding, m.VersionEndIncluding), m.VersionEndExcluding == "")
		if _, exact := r.release(m.VersionStartExcluding); exact && m.VersionStartIncluding == "" && len(r.record.Affected) > before {
			r.record.Affected[before].AboveLow = true
		}
	case open(update):
		c.of(p).only(v)
	default:
		c.of(p).only(v + "-" + update)
	}
}
