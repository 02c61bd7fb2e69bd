package installed

import (
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"encoding/hex"
	"hash"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

func (s system) path(name string) string { return filepath.Join(s.root, name) }

// read returns a file's content, or nil if there is none to be had.
func (s system) read(name string) []byte {
	data, _ := userfile.Read(s.path(name), maxText)
	return data
}

// debPackage reads dpkg's database directly, and only for the likely packages:
// dpkg -S reads the file list of every package.
func (s system) debPackage(e engine.Engine, exePath string) *report.Package {
	for _, name := range e.Packages {
		if !s.debHolds("var/lib/dpkg/info/"+name, e, exePath) &&
			!s.debHolds("var/lib/dpkg/info/"+name+":"+runtime.GOARCH, e, exePath) {
			continue
		}
		status := debStatus{name: name}
		s.eachLine("var/lib/dpkg/status", status.read)
		pkg := &report.Package{Format: version.Deb, Name: name, Version: status.version}
		if e.Uncovered {
			return pkg
		}
		if log := s.debChangelog(name); log != "" {
			pkg.Changelog, pkg.Fixes = true, RecordedFixes(log)
		}
		return pkg
	}
	return nil
}

// debHolds reports whether exePath has the content of the package's binary.
func (s system) debHolds(info string, e engine.Engine, exePath string) bool {
	exe, err := os.Stat(exePath)
	if err != nil || !exe.Mode().IsRegular() {
		return false
	}
	for line := range strings.Lines(string(s.read(info + ".md5sums"))) {
		sum, file, _ := strings.Cut(strings.TrimSpace(line), "  ")
		if !slices.Contains(e.Binaries, path.Base(file)) {
			continue
		}
		owned, err := os.Stat(s.path(file))
		if err != nil || owned.Size() != exe.Size() {
			continue
		}
		if os.SameFile(owned, exe) && s.untouched(info, exe) || digest(md5.New(), exePath) == sum {
			return true
		}
	}
	return false
}

// untouched reports whether a file is as dpkg left it, which saves hashing tens
// of megabytes. dpkg gives it the time of the package's build, as it does the
// .md5sums file, and writes the .list file as it unpacks. Any later write moves
// the inode's change time, which cannot be set back.
func (s system) untouched(info string, file os.FileInfo) bool {
	sums, errSums := os.Stat(s.path(info + ".md5sums"))
	list, errList := os.Stat(s.path(info + ".list"))
	if errSums != nil || errList != nil || !file.ModTime().Equal(sums.ModTime()) {
		return false
	}
	const unpacking = 2 * time.Second
	return !changed(file).IsZero() && changed(file).Before(changed(list).Add(unpacking))
}

func digest(h hash.Hash, file string) string {
	f, err := os.Open(file)
	if err != nil {
		return ""
	}
	defer f.Close()
	if _, err := io.Copy(h, f); err != nil {
		return ""
	}
	return hex.EncodeToString(h.Sum(nil))
}

// debStatus is given the lines of dpkg's status file, until it has the version of an
// installed package. dpkg writes a package's name, state and version in that order.
type debStatus struct {
	name, version string
	inStanza      bool
}

func (d *debStatus) read(line []byte) bool {
	if name, ok := bytes.CutPrefix(line, []byte("Package: ")); ok {
		d.inStanza = string(name) == d.name
	}
	d.inStanza = d.inStanza && !bytes.HasSuffix(line, []byte(" config-files"))
	if text, ok := bytes.CutPrefix(line, []byte("Version: ")); ok && d.inStanza {
		d.version = string(text)
	}
	return d.version == ""
}

// debChangelog is empty in images that leave /usr/share/doc out.
func (s system) debChangelog(name string) string {
	unzipped, err := gzip.NewReader(bytes.NewReader(s.read("usr/share/doc/" + name + "/changelog.Debian.gz")))
	if err != nil {
		return ""
	}
	text, _ := userfile.ReadFrom(unzipped, name, maxText)
	return string(text)
}
