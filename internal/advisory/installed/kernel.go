package installed

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/sandgauge/sandgauge/internal/engine/linux"
	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Kernel describes the running kernel, or returns nil if this is not Linux. It
// only reads files, and so loads no module.
func Kernel() *evidence.Linux { return system{root: "/"}.kernel() }

func (s system) text(name string) string { return strings.TrimSpace(string(s.read(name))) }

func (s system) kernel() *evidence.Linux {
	banner := linux.Banner{
		Release: s.text("proc/sys/kernel/osrelease"), Version: s.text("proc/sys/kernel/version"),
		Signature: s.text("proc/version_signature"), Distribution: s.distribution(),
	}
	if banner.Release == "" {
		return nil
	}
	k := &evidence.Linux{Settings: map[string]string{}}
	k.Linux, _ = linux.Place(banner) // one that cannot be placed says so by having no Upstream
	var changelog sync.WaitGroup
	defer changelog.Wait()
	if k.Vendor == linux.Debian && k.Package != nil {
		changelog.Go(func() { s.debianFixes(k) })
	}
	k.Parts, k.Newer = s.parts(k.Release), s.newerKernel(k.Release)
	set := func(name, file string) {
		if value := s.text(file); value != "" {
			k.Settings[name] = value
		}
	}
	for _, name := range linux.Sysctls {
		set(name, "proc/sys/"+strings.ReplaceAll(name, ".", "/"))
	}
	for _, name := range linux.Parameters {
		set(name, "sys/module/"+strings.Replace(name, ".", "/parameters/", 1))
	}
	return k
}

// newerKernel returns the latest installed kernel of the running one's kind, if
// it is a later one.
func (s system) newerKernel(running string) string {
	kind := func(release string) string {
		return strings.Join(strings.FieldsFunc(release, func(r rune) bool { return !unicode.IsLetter(r) }), " ")
	}
	images, _ := filepath.Glob(s.path("boot/vmlinuz-*"))
	newest := running
	for _, image := range images {
		release := strings.TrimPrefix(filepath.Base(image), "vmlinuz-")
		if _, err := linux.Place(linux.Banner{Release: release}); err != nil || kind(release) != kind(running) {
			continue
		}
		if order, err := version.ComparePackages(version.RPM, release, newest); err == nil && order > 0 {
			newest = release
		}
	}
	if newest == running {
		return ""
	}
	return newest
}

// eachLine calls visit, until it returns false, with each line of a file that
// may be gzipped. It reports whether the file could be read that far.
func (s system) eachLine(name string, visit func(line []byte) bool) bool {
	f, err := os.Open(s.path(name))
	if err != nil {
		return false
	}
	defer f.Close()
	var in io.Reader = f
	if strings.HasSuffix(name, ".gz") {
		if in, err = gzip.NewReader(f); err != nil {
			return false
		}
	}
	lines := bufio.NewScanner(io.LimitReader(in, maxText))
	lines.Buffer(make([]byte, 32<<10), 1<<20)
	for lines.Scan() && visit(lines.Bytes()) { //nolint:revive // visit does the work
	}
	return lines.Err() == nil
}

// debianFixes reads the changelog from the running build back to the start of its
// branch. A signed kernel's package is native, and so names the file otherwise.
func (s system) debianFixes(k *evidence.Linux) {
	for _, file := range []string{"/changelog.gz", "/changelog.Debian.gz", "-unsigned/changelog.Debian.gz"} {
		log := kernelChangelog{running: k.Package.Version}
		if s.eachLine("usr/share/doc/linux-image-"+k.Release+file, log.read) && log.reached {
			slices.Sort(log.own)
			k.Package.Changelog, k.Package.Fixes, k.StableFixes = true, slices.Compact(log.own), strings.Join(log.stable, " ")
			return
		}
	}
}

// kernelChangelog collects the ids in the changelog of Debian's kernel. Its
// maintainers put them in brackets after the subject of the patch that fixes
// them. Subjects are full of "not" and "revert", so RecordedFixes would miss many.
type kernelChangelog struct {
	running string
	// reached is set from the running build's entry on. Those above it are of a
	// package that was installed since the boot.
	reached           bool
	inStable, bracket bool
	own, stable       []string
}

func (c *kernelChangelog) read(line []byte) bool {
	if bytes.HasPrefix(line, []byte("linux")) {
		source, rest, _ := strings.Cut(string(line), " (")
		entry, _, _ := strings.Cut(rest, ")")
		if strings.HasPrefix(source, "linux-signed") {
			entry = strings.Replace(entry, "+", "-", 1)
		}
		c.reached = c.reached || entry == c.running
		return linux.Branch(entry) == linux.Branch(c.running)
	}
	if item, ok := bytes.CutPrefix(line, []byte("  * ")); ok {
		c.inStable, c.bracket = bytes.HasPrefix(item, []byte("New upstream")), false
	}
	if !c.reached || !bytes.Contains(line, []byte("CVE-")) {
		c.bracket = false
		return true
	}
	for _, word := range strings.Fields(string(line)) {
		id := strings.Trim(word, "(),.")
		isID := strings.HasPrefix(id, "CVE-") && strings.Trim(id[len("CVE-"):], "0123456789-") == ""
		switch c.bracket = isID && (c.bracket || word[0] == '('); {
		case c.bracket && c.inStable:
			c.stable = append(c.stable, id)
		case c.bracket:
			c.own = append(c.own, id)
		}
		c.bracket = c.bracket && !strings.Contains(word, ")")
	}
	return true
}

// parts returns the state of each of linux.Parts that can be told.
func (s system) parts(release string) map[report.PartState][]string {
	config, modules := s.kernelConfig(release), s.modules(release)
	parts := map[report.PartState][]string{}
	for option, module := range linux.Parts {
		state := modules.state(module)
		switch value, configured := config[option], config != nil; {
		case value == 'y':
			state = report.BuiltIn
		case state == report.Loaded: // whatever the configuration says
		case configured && value == 0:
			state = report.NotBuilt
		case value == 'm' && state == report.NotBuilt:
			state = report.Blocked // it is in a package that is not installed
		case value == 'm' && (module == "" || state == ""):
			state = report.Loadable
		}
		if option == "KVM_AMD" && modules.loaded["kvm_intel"] { // a processor takes only one of the two
			state = report.Blocked
		}
		if state != "" {
			parts[state] = append(parts[state], option)
		}
	}
	for _, options := range parts {
		slices.Sort(options)
	}
	return parts
}

// kernelConfig returns 'y' or 'm' for each of linux.Parts that is set, or nil if
// the configuration is not to be had.
func (s system) kernelConfig(release string) map[string]byte {
	for _, name := range []string{"proc/config.gz", "boot/config-" + release, "lib/modules/" + release + "/config"} {
		config := map[string]byte{}
		whole := s.eachLine(name, func(line []byte) bool {
			option, value, _ := bytes.Cut(bytes.TrimPrefix(line, []byte("CONFIG_")), []byte("="))
			if _, wanted := linux.Parts[string(option)]; wanted && len(value) == 1 && value[0] != 'n' {
				config[string(option)] = value[0]
			}
			return true
		})
		if whole && len(config) > 0 {
			return config
		}
	}
	return nil
}
