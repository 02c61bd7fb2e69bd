package config

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

var twoDrivers = []Driver{{Name: "runsc", Keys: []string{"path", "flags"}}, {Name: "qemu", Keys: []string{"kernel"}}}

const cleanFile = `# Our sandboxes.
version: 1
targets:
  kvm: &base
    driver: runsc   # gVisor
    flags: [--platform=kvm, 1.10, no]
    timeout: 90s
  local:
    <<: *base
    path: bin/runsc
    flags: --debug "a b"
  prod:
    launch: [bwrap, --ro-bind, {}, /p, /p]
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := []Target{
		{Name: "kvm", Driver: "runsc", Flags: []string{"--platform=kvm", "1.10", "no"}, Timeout: 90 * time.Second},
		{Name: "local", Driver: "runsc", Flags: []string{"--debug", "a b"}, Path: "/etc/bin/runsc", Timeout: 90 * time.Second},
		{Name: "prod", Launch: []string{"bwrap", "--ro-bind", "{}", "/p", "/p"}},
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanFile)
	for name, text := range map[string]string{
		"clean": cleanFile, "CRLF": strings.ReplaceAll(cleanFile, "\n", "\r\n"), "BOM": "\ufeff" + cleanFile,
		"UTF-16": utf16, "markers": "---\n" + cleanFile + "---\n",
	} {
		c, err := Parse("/etc/s.yaml", []byte(text), twoDrivers)
		if diff := cmp.Diff(want, c.Targets); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
	for _, text := range []string{"", "# nothing yet\n", "targets:\n"} {
		if c, err := Parse("s.yaml", []byte(text), twoDrivers); err != nil || len(c.Targets) > 0 {
			t.Errorf("%q: %v, %v", text, c, err)
		}
	}
}

var badFiles = map[string]string{
	"target: {}":                                          `s.yaml:1: target: unknown key; did you mean "targets"`,
	"```yaml":                                             "s.yaml:1: not valid YAML",
	"version: 2":                                          "s.yaml:1: version: this sandgauge reads only version 1",
	"targets: [a]":                                        "s.yaml:1: targets: expected keys and values",
	"targets:\n\ta: {}":                                   "not tabs",
	"targets:\n  a:":                                      "s.yaml:2: targets.a: it needs a driver or a launch line",
	"targets:\n  a: {driver: rusnc}":                      `s.yaml:2: targets.a.driver: unknown driver "rusnc"; did you mean "runsc"`,
	"targets:\n  a:\n    driver:":                         "s.yaml:3: targets.a.driver: the value is missing",
	"targets:\n  runsc: {driver: runsc}":                  "name of a built-in target",
	"targets:\n  -a: {driver: runsc}":                     "a name takes",
	"targets:\n  a: {driver: runsc, kernel: k}":           "targets.a.kernel: this does not go with the driver runsc",
	"targets:\n  a: {driver: runsc, launch: x}":           "targets.a.launch: this does not go with the driver runsc",
	"targets:\n  a: {launch: x, flags: y}":                "targets.a.flags: this does not go with a launch line",
	"targets:\n  a: {launch: x, timeout: 30}":             `"30" is not a duration`,
	"targets:\n  a: {launch: []}":                         "is empty",
	"targets:\n  a: {launch: x 'y}":                       "Unterminated",
	"targets:\n  a: {launch: x}\n  a: {launch: y}":        "s.yaml:3: targets.a: this key is already set on line 2",
	"targets: {}\n---\ntargets: {}":                       "s.yaml:3: a second document",
	"targets:\n  a: &loop\n    <<: *loop\n    launch: xx": "s.yaml: line 3: the alias *loop is not of a value that ends before it",
}

func TestErrorsNameTheirPlace(t *testing.T) {
	for text, want := range badFiles {
		if _, err := Parse("s.yaml", []byte(text), twoDrivers); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(cleanFile)
	for text := range badFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse("s.yaml", []byte(text), twoDrivers)
		if err == nil && len(c.Targets) > 0 && !strings.Contains(text, "/") { // no pattern leaves this folder
			_, _, err = c.Target(c.Targets[0].Name)
		}
		if err != nil && !strings.HasPrefix(err.Error(), "s.yaml") {
			t.Errorf("the file is not named: %v", err)
		}
	})
}
