package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// The files are sparse, so reading one whole would show in the test's memory and
// time, and not on the disk.
func TestInputsOverTheirLimitAreRefused(t *testing.T) {
	documented := pages(t)["../../docs/limits.md"]
	d := storedSamples(t)
	d.write("patched.yaml", "targets: {p: {driver: runc, path: /bin/true, patch: big.json}}")
	for _, tc := range []struct {
		row, line, file string
		mib             int64
	}{
		{"`sandgauge.yaml`, or an OCI patch", "audit --config big.yaml", "big.yaml", 1},
		{"`sandgauge.yaml`, or an OCI patch", "audit --config patched.yaml p", "big.json", 1},
		{"A pod manifest", "fleet --dry-run --manifest big.yaml", "big.yaml", 1},
		{"A file of your own advisories", "db import big.yaml", "big.yaml", 1},
		{"A policy", "check report.json --policy big.yaml", "big.yaml", 4},
		{"A seccomp profile or filter", "seccomp big.json", "big.json", 4},
		{"A product's certificates", "audit arrakis --dry-run --url https://127.0.0.1:1 --ca big.pem", "big.pem", 4},
		{"A host's readings", "audit arrakis --dry-run --url https://127.0.0.1:1 --readings big.json", "big.json", 32},
		{"A report, or evidence", "report big.json", "big.json", 256},
	} {
		d.write(tc.file, "")
		if err := os.Truncate(tc.file, tc.mib<<20+1); err != nil {
			t.Fatal(err)
		}
		d.run(tc.line, exitUsage, tc.file, fmt.Sprintf("limit of %d MiB", tc.mib))
		if row := fmt.Sprintf("| %s | %d MiB |", tc.row, tc.mib); !strings.Contains(documented, row) {
			t.Errorf("docs/limits.md lacks %s", row)
		}
	}
}

// Nine lines of aliases stand for a billion values.
func TestYAMLThatExpandsIsRefused(t *testing.T) {
	d := storedSamples(t)
	bomb := "[&a0 [x, x, x, x, x, x, x, x, x, x]"
	for i := range 8 {
		bomb += fmt.Sprintf(", &a%d [%s]", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	bomb += "]"
	for line, text := range map[string]string{
		"audit --config bomb.yaml":             "targets: {t: {launch: " + bomb + "}}",
		"check report.json --policy bomb.yaml": "checks: {leak/uptime: " + bomb + "}",
		"fleet --dry-run --manifest bomb.yaml": "kind: Pod\nspec: {containers: " + bomb + "}",
		"db import bomb.yaml":                  bomb,
	} {
		d.write("bomb.yaml", text)
		d.run(line, exitUsage, "bomb.yaml")
	}
}
