//go:build clones

package pin

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// TestClones holds the recipes to pin histories that were worked out apart from
// this code. SANDGAUGE_CLONES is a folder with a clone named after each product.
func TestClones(t *testing.T) {
	table, err := os.ReadFile("../../../../shared/upstream/pins.tsv")
	if err != nil {
		t.Skip("the reference table is not at hand")
	}
	want := map[string][]string{}
	for _, line := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		f := strings.Split(line, "\t")
		if strings.Contains(f[7], "newest commit") || strings.Contains(f[7], "last tag") {
			continue // a row that records no change
		}
		if f[5] == "-" {
			f[4] = ""
		}
		row := fmt.Sprint(f[2], " ", f[3], " ", f[4], " ", strings.TrimSuffix(strings.TrimPrefix(f[5], "-"), " (default branch)"), " ", strings.TrimPrefix(f[6], "-"))
		want[f[0]] = append(want[f[0]], row)
	}
	for product, rows := range want {
		t.Run(product, func(t *testing.T) {
			h, _ := walk(t, filepath.Join(os.Getenv("SANDGAUGE_CLONES"), product), "2026-08-22")
			var got []string
			for _, c := range h.Changes {
				if c.Short() == "1c4a7f946b38" && !c.Bump {
					continue // e2b renamed a folder, which the table folds into its next row
				}
				got = append(got, fmt.Sprint(c.Date, " ", c.ID, " ", c.File, " ", c.Value, " ", c.Version))
			}
			if diff := cmp.Diff(rows, got); diff != "" || h.Product != product {
				t.Errorf("taken for %s:\n%s", h.Product, diff)
			}
		})
	}
}
