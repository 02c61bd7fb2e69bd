package installed

import (
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

func write(t testing.TB, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRecordedFixes(t *testing.T) {
	const id = "CVE-2024-21626"
	for text, want := range map[string]bool{
		"  * ID: several container breakouts, not needing privileges":                      true,
		"  * Backport patch for ID (Closes: #988768)":                                      true,
		"  * SECURITY UPDATE: container escape\n    - d/p/0001.patch: close fds\n    - ID": true,
		"  * Stop leaking descriptors.\n    (ID, GHSA-xr7r-f8xq-vfvv)":                     true,
		"  * d/p/ID.patch: new":                                                   true,
		"- fix CVE-2025-31133 ID\n- Resolves: RHEL-1":                             true,
		"  * Drop an unused dependency\n  * Fix ID":                               true,
		"  * Fix ID again\n\n  * Revert the fix for ID\n\n  * Fix ID":             true,
		"  * Fix CVE-2024-216261":                                                 false,
		"  * Mention ID in README.Debian":                                         false,
		"  * Fix the build. ID is tracked in #1":                                  false,
		"  * This upload does not fix ID":                                         false,
		"  * ID: not fixed yet":                                                   false,
		"  * ID remains unfixed":                                                  false,
		"  * Partial fix for ID":                                                  false,
		"  * Add a test for the ID fix":                                           false,
		"  * Fix a flaw similar to\n    ID":                                       false,
		"  * Fix CVE-2025-1111 (re-introduced ID)":                                false,
		"  * Add a mitigation for ID":                                             false,
		"  * Revert the fix for ID\n\n  * Fix ID":                                 false,
		"  * Still unfixed:\n    - ID\n":                                          false,
		"  * Drop these patches, which broke exec:\n    - ID.patch\n\n  * Fix ID": false,
	} {
		if got := slices.Contains(RecordedFixes(strings.ReplaceAll(text, "ID", id)), id); got != want {
			t.Errorf("%q: fixed = %t, want %t", text, got, want)
		}
	}
}

const script = "#!/bin/sh\necho runc version 1.1.5\n"

// debian lays out dpkg's files for one package, and returns its binary.
func debian(t *testing.T, version, changelog string) (system, string) {
	t.Helper()
	s := system{root: t.TempDir()}
	write(t, s.path("etc/os-release"), "ID=debian\nVERSION_ID=\"12\"\n")
	write(t, s.path("var/lib/dpkg/status"), "Package: runc-dev\nVersion: 9\n\nPackage: runc\nStatus: install ok installed\nVersion: "+version+"\n")
	write(t, s.path("var/lib/dpkg/info/runc.md5sums"), fmt.Sprintf("%x  usr/sbin/runc\n", md5.Sum([]byte(script))))
	write(t, s.path("var/lib/dpkg/info/runc.list"), "/usr/sbin/runc\n")
	if err := os.Chtimes(s.path("var/lib/dpkg/info/runc.md5sums"), time.Time{}, time.Unix(1e9, 0)); err != nil {
		t.Fatal(err)
	}
	if changelog != "" {
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		w.Write([]byte(changelog)) //nolint:errcheck // it writes to memory
		w.Close()
		write(t, s.path("usr/share/doc/runc/changelog.Debian.gz"), zipped.String())
	}
	return s, write(t, s.path("usr/sbin/runc"), script)
}

func judge(t *testing.T, e report.Engine) report.Result {
	t.Helper()
	db, err := upstream.Embedded()
	if err != nil {
		t.Fatal(err)
	}
	return db.Judge(e, db.Date()).Get("cve/CVE-2024-21626").Result
}

func TestDebianPackage(t *testing.T) {
	const version = "1.1.5+ds1-1+deb12u1"
	for changelog, want := range map[string]report.Result{"  * Fix CVE-2024-21626": report.NotAffected, "  * Rebuild": report.Affected, "": report.Unknown} {
		s, exe := debian(t, version, changelog)
		e := s.identify(t.Context(), "runc", exe, false)
		if got := judge(t, e); got != want || e.Version != "1.1.5" || e.Package.Version != version || e.Package.Distribution != "debian:12" {
			t.Errorf("changelog %q: %s, want %s; %+v %+v", changelog, got, want, e, e.Package)
		}
	}

	s, exe := debian(t, version, "  * Fix CVE-2024-21626")
	if e := s.identify(t.Context(), "runc", write(t, s.path("opt/copy"), script), false); e.Package == nil {
		t.Error("an exact copy is the package's build")
	}
	write(t, exe, strings.Replace(script, "1.1.5", "1.1.4", 1))
	if diff := cmp.Diff(report.Engine{Name: "runc", Version: "1.1.4", Class: report.Container}, s.identify(t.Context(), "runc", exe, true)); diff != "" {
		t.Errorf("a binary written over the package's:\n%s", diff)
	}
}

func TestInstalledPackagesAgreeWithDpkg(t *testing.T) {
	for _, name := range []string{"runc", "crun", "gvisor", "bubblewrap"} {
		e := engine.Named(name)
		t.Run(name, func(t *testing.T) {
			version, err := exec.Command("dpkg-query", "--show", "--showformat=${Version}", e.Packages[0]).Output()
			files, _ := exec.Command("dpkg-query", "--listfiles", e.Packages[0]).Output()
			i := slices.IndexFunc(strings.Fields(string(files)), func(f string) bool { return strings.HasSuffix(f, "bin/"+e.Binaries[0]) })
			if err != nil || i < 0 || !bytes.Contains(version, []byte("-")) {
				t.Skipf("the distribution's package %s is not installed", e.Packages[0])
			}
			got := Identify(t.Context(), name, strings.Fields(string(files))[i], false)
			if got.Package == nil || got.Package.Version != string(version) || got.Version == "" {
				t.Fatalf("got %+v %+v, want package version %s", got, got.Package, version)
			}
			if name == "runc" && got.Package.Changelog && judge(t, got) != report.NotAffected {
				t.Errorf("every supported distribution has fixed CVE-2024-21626, yet: %+v", got.Package)
			}
		})
	}
}

func TestRPMPackage(t *testing.T) {
	if _, err := exec.LookPath("rpmbuild"); err != nil {
		t.Skip("rpmbuild is not installed (Debian: rpm)")
	}
	s, top := system{root: t.TempDir()}, t.TempDir()
	t.Setenv("HOME", top)
	exe := write(t, s.path("usr/bin/runc"), script)
	write(t, s.path("etc/os-release"), "ID=\"almalinux\"\nVERSION_ID=\"9.3\"\n")
	spec := write(t, filepath.Join(top, "runc.spec"), `Name: runc
Epoch: 4
Version: 1.1.5
Release: 2.el9
Summary: test
License: none
BuildArch: noarch
%description
%install
install -D `+exe+` %{buildroot}/usr/bin/runc
%files
/usr/bin/runc
%changelog
* Thu Feb 01 2024 Test <test@example.invalid> - 4:1.1.5-2
- fix CVE-2024-21626
- document CVE-2024-45310
`)
	for _, command := range [][]string{
		{"rpmbuild", "--quiet", "-bb", "--define=_topdir " + top, "--define=_tmppath " + top, "--define=__os_install_post %{nil}", spec},
		{"rpm", "--dbpath", s.path("var/lib/rpm"), "--install", "--justdb", "--nodeps", top + "/RPMS/noarch/runc-1.1.5-2.el9.noarch.rpm"},
	} {
		if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command[0], err, out)
		}
	}
	want := &report.Package{Format: "rpm", Name: "runc", Version: "4:1.1.5-2.el9", Distribution: "almalinux:9.3", Changelog: true, Fixes: []string{"CVE-2024-21626"}}
	if diff := cmp.Diff(want, s.identify(t.Context(), "runc", exe, false).Package); diff != "" {
		t.Error(diff)
	}
	if e := s.identify(t.Context(), "runc", write(t, exe, script+"\n"), false); e.Package != nil {
		t.Errorf("a changed binary is taken for %+v", e.Package)
	}
}

func TestVersionBanner(t *testing.T) {
	s := system{root: t.TempDir()}
	for _, tc := range []struct{ name, script, want string }{
		{"gvisor", "echo runsc version release-20250319.0", "20250319.0"},
		{"firecracker", "echo Firecracker v1.12.1", "1.12.1"},
		{"cloud-hypervisor", "echo cloud-hypervisor v44.0.0", "44.0.0"},
		{"kata", "echo 'kata-runtime  : 3.21.0'", "3.21.0"},
		{"qemu", "echo 'QEMU emulator version 7.2.22 (Debian 1:7.2)'", "7.2.22"},
		{"runc", "echo runc version 1.1.12-0ubuntu3.1", "1.1.12"},
		{"runc", "echo crun version 1.8.1", ""},
		{"runc", "echo runc version 1.2.8; exit 1", ""},
		{"runc", "exec yes runc version 1.2.8", ""},
		{"libkrun", "echo msb 0.7.2", ""},
	} {
		exe := write(t, filepath.Join(t.TempDir(), "engine"), "#!/bin/sh\n"+tc.script)
		if got := s.identify(t.Context(), tc.name, exe, true).Version; got != tc.want {
			t.Errorf("%s: %q, want %q", tc.script, got, tc.want)
		}
		if got := s.identify(t.Context(), tc.name, exe, false).Version; got != "" {
			t.Errorf("%s was run without leave", tc.script)
		}
	}
}

func FuzzPackageText(f *testing.F) {
	f.Add("runc (1) x\n\n  * Revert:\n    - CVE-2024-21626. Fix it\n")
	f.Add("Package: runc\nVersion: 1\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		status := debStatus{name: "runc"}
		for line := range strings.SplitSeq(text, "\n") {
			status.read([]byte(line))
		}
		bannerVersion("runc", []byte(text))
		for _, id := range RecordedFixes(text) {
			if !strings.Contains(text, id) {
				t.Errorf("%s is not in %q", id, text)
			}
		}
	})
}

func BenchmarkIdentify(b *testing.B) {
	exe, err := exec.LookPath("runc")
	if err != nil {
		b.Skip("runc is not installed")
	}
	for b.Loop() {
		Identify(b.Context(), "runc", exe, false)
	}
}
