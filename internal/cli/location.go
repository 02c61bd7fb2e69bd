package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/render"
	"github.com/sandgauge/sandgauge/internal/text/yamlfile"
)

// locator says where each target is defined: at --sarif-location, else on its
// line of sandgauge.yaml. The file is only searched for names, so a bad one is
// no error here.
func (o *output) locator() func(string) render.Location {
	if o.location != "" {
		at := render.Location{Path: o.location, Line: 1}
		if i := strings.LastIndexByte(at.Path, ':'); i > 0 {
			if line, err := strconv.Atoi(at.Path[i+1:]); err == nil {
				at = render.Location{Path: at.Path[:i], Line: max(line, 1)}
			}
		}
		at.Path = inRepository(at.Path)
		return func(string) render.Location { return at }
	}

	path := cmp.Or(o.targetsFile, config.FileName)
	places := map[string]render.Location{}
	if st, err := os.Stat(path); err == nil && st.Mode().IsRegular() {
		data, _ := userfile.Read(path, config.MaxSize)
		root, _ := yamlfile.Parse(path, data)
		file := inRepository(path)
		_ = root.Each(func(key string, v yamlfile.Value) error {
			if key != "targets" {
				return nil
			}
			return v.Each(func(name string, v yamlfile.Value) error {
				places[name] = render.Location{Path: file, Line: v.Line()}
				return nil
			})
		})
	}
	return func(target string) render.Location { return places[target] }
}

func policyLocation(r *report.Report) string {
	if r.Gate == nil || r.Gate.Policy == "" || strings.HasPrefix(r.Gate.Policy, starterPrefix) {
		return ""
	}
	return inRepository(r.Gate.Policy)
}

// inRepository names a file from the top of its git checkout, which is how code
// scanning finds it. Outside one, the name stays as it was given.
func inRepository(path string) string {
	full, err := filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(full); err == nil {
		full = resolved // GitHub shows no alert on a symbolic link
	}
	for dir := filepath.Dir(full); err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return filepath.ToSlash(strings.TrimPrefix(full, dir+string(filepath.Separator)))
		}
	}
	return filepath.ToSlash(filepath.Clean(path))
}
