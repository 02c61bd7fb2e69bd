package installed

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// rpmQuery prints a package's name, version, files and changelog, with an empty
// line before each of the last two.
const rpmQuery = `%{NAME} %|EPOCH?{%{EPOCH}:}:{}|%{VERSION}-%{RELEASE}\n\n[%{FILEDIGESTS} %{FILENAMES}\n]\n[%{CHANGELOGTEXT}\n\n]`

// rpmPackage asks rpm itself, since its database has had three formats.
func (s system) rpmPackage(ctx context.Context, name string, e engine.Engine, exePath string) *report.Package {
	i := slices.IndexFunc(rpmDatabases, func(dir string) bool {
		entries, _ := os.ReadDir(s.path(dir))
		return len(entries) > 0
	})
	if i < 0 {
		return nil
	}
	for _, candidate := range slices.Compact(append([]string{name}, e.Packages...)) {
		out := run(ctx, maxText, "/usr/bin/rpm", "--dbpath", s.path(rpmDatabases[i]), "--query", "--queryformat", rpmQuery, candidate)
		head, rest, _ := strings.Cut(string(out), "\n\n")
		files, log, _ := strings.Cut(rest, "\n\n")
		if rpmHolds(files, e, exePath) {
			pkg := &report.Package{Format: version.RPM}
			if !e.Uncovered && strings.TrimSpace(log) != "" {
				pkg.Changelog, pkg.Fixes = true, RecordedFixes(log)
			}
			pkg.Name, pkg.Version, _ = strings.Cut(head, " ")
			return pkg
		}
	}
	return nil
}

var rpmDatabases = []string{"usr/lib/sysimage/rpm", "var/lib/rpm"}

func rpmHolds(files string, e engine.Engine, exePath string) bool {
	byHexLength := map[int]func() hash.Hash{32: md5.New, 64: sha256.New, 128: sha512.New}
	for line := range strings.SplitSeq(files, "\n") {
		sum, file, _ := strings.Cut(line, " ")
		if h := byHexLength[len(sum)]; h != nil && slices.Contains(e.Binaries, path.Base(file)) && digest(h(), exePath) == sum {
			return true
		}
	}
	return false
}
