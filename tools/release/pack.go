package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

type file struct {
	name       string
	data       []byte
	executable bool
}

func compress(data []byte) []byte {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, _ = w.Write(data) // a buffer takes everything
	_ = w.Close()
	return buf.Bytes()
}

// tarGz packs files under a folder, in order, with each folder before its files.
func (r *release) tarGz(top string, files []file) ([]byte, error) {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	var errs []error
	header := func(kind byte, name string, mode int64, size int) {
		errs = append(errs, w.WriteHeader(&tar.Header{
			Typeflag: kind, Name: top + "/" + name, Mode: mode, Size: int64(size), ModTime: r.stamp, Uname: "root", Gname: "root", Format: tar.FormatGNU,
		}))
	}
	header(tar.TypeDir, "", 0o755, 0)
	made := map[string]bool{}
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b file) int { return strings.Compare(a.name, b.name) }) {
		for i, c := range f.name {
			if dir := f.name[:i+1]; c == '/' && !made[dir] {
				made[dir] = true
				header(tar.TypeDir, dir, 0o755, 0)
			}
		}
		mode := int64(0o644)
		if f.executable {
			mode = 0o755
		}
		header(tar.TypeReg, f.name, mode, len(f.data))
		_, err := w.Write(f.data)
		errs = append(errs, err)
	}
	err := errors.Join(append(errs, w.Close())...)
	return compress(buf.Bytes()), err
}

// debianPaths says where a file of the archive goes. The rest is documentation.
var debianPaths = map[string]string{
	"sandgauge":                  "usr/bin/sandgauge",
	"man/sandgauge.1":            "usr/share/man/man1/sandgauge.1.gz",
	"completions/sandgauge":      "usr/share/bash-completion/completions/sandgauge",
	"completions/_sandgauge":     "usr/share/zsh/vendor-completions/_sandgauge",
	"completions/sandgauge.fish": "usr/share/fish/vendor_completions.d/sandgauge.fish",
	"LICENSE":                    "usr/share/doc/sandgauge/copyright",
}

// deb builds a package as deb(5) describes it, on any system.
func (r *release) deb(arch string, files []file) ([]byte, error) {
	var placed []file
	var sums []string
	size := 0
	for _, f := range files {
		name, ok := debianPaths[f.name]
		if !ok {
			name = path.Join("usr/share/doc/sandgauge", f.name)
		}
		if f.name = name; strings.HasSuffix(name, ".gz") {
			f.data = compress(f.data)
		}
		placed, sums, size = append(placed, f), append(sums, fmt.Sprintf("%x  %s\n", md5.Sum(f.data), name)), size+len(f.data)
	}
	slices.Sort(sums)
	// A tilde sorts a pre-release before its release.
	control := fmt.Appendf(nil, `Package: sandgauge
Version: %s
Architecture: %s
Maintainer: %s
Installed-Size: %d
Section: admin
Priority: optional
Homepage: https://%s
Description: measure how well your sandboxes isolate
 It audits containers, gVisor and microVMs on six axes, and tells CI when their
 isolation gets worse. It observes, and carries no exploit.
`, strings.Replace(r.version, "-", "~", 1), arch, r.maintainer, size>>10+1, module)

	meta, errMeta := r.tarGz(".", []file{{name: "control", data: control}, {name: "md5sums", data: []byte(strings.Join(sums, ""))}})
	data, errData := r.tarGz(".", placed)
	out := []byte("!<arch>\n")
	for _, member := range []file{{name: "debian-binary", data: []byte("2.0\n")}, {name: "control.tar.gz", data: meta}, {name: "data.tar.gz", data: data}} {
		out = fmt.Appendf(out, "%-16s%-12d%-6d%-6d%-8s%-10d`\n%s", member.name, r.stamp.Unix(), 0, 0, "100644", len(member.data), member.data)
		if len(member.data)%2 == 1 {
			out = append(out, '\n')
		}
	}
	return out, errors.Join(errMeta, errData)
}
