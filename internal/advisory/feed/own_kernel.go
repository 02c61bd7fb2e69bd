package feed

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/engine/linux"
	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// This file reads the keys of the user's advisory that say who can reach a flaw,
// and those that only a kernel's has.

func (e *ownEntry) addIntroduced(text string) error {
	for _, word := range words(text) {
		v, err := version.Parse(word)
		if err != nil {
			return err
		}
		e.introduced = append(e.introduced, v)
	}
	return nil
}

// addFixedKernel takes a fixed build as uname -r prints it, and reports whether it
// is one.
func (e *ownEntry) addFixedKernel(release string) bool {
	l, err := linux.Place(linux.Banner{Release: release})
	if err != nil || l.Package == nil {
		return false
	}
	e.Backports = append(e.Backports, upstream.Backport{
		Distribution: cmp.Or(l.Package.Distribution, l.Vendor+":"), Package: l.Package.Name, Format: l.Package.Format,
		Fixed: l.Package.Version, Record: "your advisory",
	})
	return true
}

func (e *ownEntry) vendorFixed() bool {
	return slices.ContainsFunc(e.Backports, func(b upstream.Backport) bool { return b.Fixed != "" })
}

func (e *ownEntry) addFeatures(text string) error {
	names := []string{upstream.OrdinaryCalls}
	for _, f := range catalog.Features {
		names = append(names, f.ID.Name())
	}
	for _, word := range words(strings.ToLower(text)) {
		name := strings.ReplaceAll(strings.TrimPrefix(word, string(catalog.FeatureFamily.ID(""))), "_", "-")
		if !slices.Contains(names, name) {
			return fmt.Errorf("%.40q is none of %s", word, strings.Join(names, ", "))
		}
		e.Needs = append(e.Needs, name)
	}
	return nil
}

func (e *ownEntry) addCalls(text string) error {
	for _, word := range words(strings.ToLower(text)) {
		name := strings.TrimSuffix(strings.TrimSuffix(word, "()"), "(2)")
		_, onAMD64 := seccomp.AMD64.Number(name)
		if _, onARM64 := seccomp.ARM64.Number(name); !onAMD64 && !onARM64 {
			return fmt.Errorf("%.40q is no system call that this sandgauge knows; for a newer one, write feature: %s", word, upstream.OrdinaryCalls)
		}
		e.Calls = append(e.Calls, name)
	}
	return nil
}

// checkConditions refuses a key that would mean nothing for the entry's engine.
func (e *ownEntry) checkConditions() error {
	switch ofKernel := e.project.Kind == upstream.OfKernel; {
	case !ofKernel && len(e.Needs)+len(e.Calls)+len(e.introduced) > 0:
		return errors.New("feature, syscall and introduced: only for engine " + linux.Name)
	case !ofKernel && e.vendorFixed():
		return fmt.Errorf("fixed: give the releases of %s, and not a package's version", e.project.Name)
	case len(e.devices) > 0 && e.project.Name != engine.QEMU:
		return errors.New("device: only for engine " + engine.QEMU)
	}
	e.Needs = append(e.Needs, e.devices...)
	return nil
}
