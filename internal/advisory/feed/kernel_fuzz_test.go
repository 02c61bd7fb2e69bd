package feed

import (
	"testing"

	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// Whatever is imported of the kernel can be stored, and read again.
func FuzzKernelRecords(f *testing.F) {
	f.Add(cveText("CVE-2026-1", `{"vendor":"Linux","product":"Linux","defaultStatus":"affected","versions":[{"status":"affected","version":"5.10"},`+
		`{"status":"unaffected","version":"6.1.9","lessThanOrEqual":"6.1.*","versionType":"semver"}]}`))
	f.Add(`{"vulnerabilities":[{"cveID":"CVE-2026-1","vendorProject":"Linux","product":"Kernel","dateAdded":"2026-01-02"}]}`)
	f.Add(`{"name":"CVE-2024-1086","affected_release":[{"cpe":"cpe:/o:redhat:enterprise_linux:9","package":"kernel-0:5.14.0-427.el9_4"}],` +
		`"package_state":[{"cpe":"cpe:/o:redhat:enterprise_linux:8","package_name":"kernel","fix_state":"Affected"}]}`)
	f.Add("id: CVE-2026-1\nengine: linux\nintroduced: 5.10\nfixed: [6.1.9, 6.2]\nfeatures: [io-uring]\n")
	// A small database keeps a run short.
	small := newRig(f).DB
	for _, p := range small.Engines {
		p.Advisories, p.Records, p.Releases = p.Advisories[:min(1, len(p.Advisories))], nil, nil
	}
	f.Fuzz(func(t *testing.T, text string) {
		im := &Importer{DB: small.Clone(), Today: small.Date(), Skip: func(string, error) {}}
		im.Document("fuzz", []byte(text))
		_ = im.own("fuzz", []byte(text)) // most input is refused
		data, err := im.DB.Encode()
		if err == nil {
			_, err = upstream.Decode(data)
		}
		if err != nil {
			t.Error(err)
		}
		im.DB.Resolve()
	})
}
