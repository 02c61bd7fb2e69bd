package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/collect/harden"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/policy"
	"github.com/sandgauge/sandgauge/internal/render"
)

const policyFile = "policy.yaml"

// newFolder returns the absolute path of a folder that can be made, or is empty.
// Saving there can replace nothing.
func newFolder(name string) (string, error) {
	folder, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		// Better now than after every launch.
		if err = os.Mkdir(folder, 0o777); err == nil {
			err = os.Remove(folder)
		}
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("--save: %s: %w", name, errors.Unwrap(err))
	case len(entries) > 0:
		return "", fmt.Errorf("--save: %s is not empty, and no file is ever replaced; name a new folder", name)
	}
	return folder, nil
}

// saveHardened writes the settings, the report that says where they go, and the
// policy that an audit of the result just passes.
func (a *app) saveHardened(folder string, r *report.Report, result *harden.Result, opt assess.Options) error {
	files := maps.Clone(result.Files)
	var text strings.Builder
	if err := render.Harden(&text, r, render.Options{}); err != nil {
		return err
	}
	files["README.txt"] = text.String()
	if result.Sandbox != nil {
		rules, _, err := policy.From(&report.Report{AsOf: opt.AsOf, Targets: []report.Target{assess.Target(*result.Sandbox, opt)}})
		if err != nil {
			return err
		}
		files[policyFile] = rules
	}
	// The workload has run since this was checked.
	if _, err := newFolder(folder); err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return fmt.Errorf("--save: %w", err)
	}
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		// The rest may repeat the user's own settings, and a secret among them.
		mode := fs.FileMode(0o600)
		if slices.Contains([]string{tighten.FilterJSON, tighten.FilterBPF, policyFile}, name) {
			mode = 0o666
		}
		if err := userfile.Write(filepath.Join(folder, name), []byte(files[name]), mode); err != nil {
			return err
		}
	}
	// Learning takes root, and the files are for whoever asked for it.
	uid, noUser := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, noGroup := strconv.Atoi(os.Getenv("SUDO_GID"))
	for _, name := range append(slices.Clip(names), ".") {
		if noUser == nil && noGroup == nil {
			_ = os.Lchown(filepath.Join(folder, name), uid, gid) // else they stay root's
		}
	}
	a.warnf("saved in %s: %s", render.Plain(folder), strings.Join(names, ", "))
	return nil
}
