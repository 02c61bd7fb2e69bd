package update

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// fromKEV reads CISA's whole catalog, which is one document.
func (u *updater) fromKEV(ctx context.Context, _ *upstream.Project) error {
	data, _, err := u.kev.fetch(ctx, u.kev.base, nil)
	if err != nil {
		return err
	}
	var catalog struct {
		Count           int
		Vulnerabilities []json.RawMessage
	}
	if err := decode(data, &catalog); err != nil {
		return err
	}
	if n := len(catalog.Vulnerabilities); n == 0 || n != catalog.Count {
		return fmt.Errorf("the catalog has %d entries, and says that it has %d", n, catalog.Count)
	}
	for i, entry := range catalog.Vulnerabilities {
		u.im.Document(fmt.Sprintf("KEV, entry %d", i+1), entry)
	}
	return nil
}

// followed returns the CVE ids of the kernel's flaws that the database follows.
func (u *updater) followed() (ids []string) {
	for _, a := range u.im.DB.Resolve().Kernel().Advisories {
		if strings.HasPrefix(a.ID, "CVE-") {
			ids = append(ids, a.ID)
		}
	}
	return ids
}

// fetchEach imports the record of each flaw that is followed. One that the service
// does not have may be the user's own, or not be published yet.
func (u *updater) fetchEach(ctx context.Context, s *service, address func(id string) *url.URL) error {
	ids, missing := u.followed(), 0
	for _, id := range ids {
		data, _, err := s.fetch(ctx, address(id), nil)
		if errors.Is(err, errNotFound) {
			missing++
			continue
		} else if err != nil {
			return err
		}
		if err := decode(data, &struct{}{}); err != nil {
			return err
		}
		u.im.Document(s.name+", "+id, data)
	}
	if missing == len(ids) {
		return fmt.Errorf("%s has none of %d records", s.base.Host, len(ids))
	}
	return nil
}

// fromCVE asks CVE Services, which holds the records that the kernel's own CNA
// writes, as they are today.
func (u *updater) fromCVE(ctx context.Context, _ *upstream.Project) error {
	return u.fetchEach(ctx, u.cve, func(id string) *url.URL { return u.cve.base.JoinPath("api", "cve", id) })
}

// vendorKernels fetches what the distributions say of their kernels. Debian and
// Ubuntu have a record for each of many thousand CVEs, so those are asked by id.
func (u *updater) vendorKernels(ctx context.Context) error {
	var asked []string
	for _, ecosystem := range u.Distributions {
		vendor, _, _ := strings.Cut(strings.ToUpper(ecosystem), ":")
		var err error
		if vendor != "DEBIAN" && vendor != "UBUNTU" {
			err = u.queryOSV(ctx, osvPackage{ecosystem, "kernel"})
		} else if !slices.Contains(asked, vendor) {
			asked = append(asked, vendor)
			err = u.fetchEach(ctx, u.osv, func(id string) *url.URL { return u.osv.base.JoinPath("v1", "vulns", vendor+"-"+id) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}
