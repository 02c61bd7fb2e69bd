//go:build clones

package fuzzing

import (
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// TestClones holds the scan to the database's reviewed facts. SANDGAUGE_CLONES
// is a folder with a clone named after each engine, oss-fuzz and syzkaller.
func TestClones(t *testing.T) {
	clone := func(name string) string { return filepath.Join(os.Getenv("SANDGAUGE_CLONES"), name) }
	db, _ := upstream.Embedded()
	for _, project := range db.Engines {
		t.Run(project.Name, func(t *testing.T) {
			p, _ := scanned(t, clone(project.Name), Options{OSSFuzz: clone("oss-fuzz"), Syzkaller: clone("syzkaller")})
			want := project.Fuzzing
			if p.Name != project.Name || len(p.Harnesses) != want.Harnesses || p.CI != want.CI ||
				p.OSSFuzz.Enrolled != want.OSSFuzz || p.Syzbot.Enrolled != (want.Dashboard != "") {
				t.Errorf("got %+v\nwant %+v", p, want)
			}
			for _, h := range p.Harnesses {
				if ok, _ := path.Match(want.Where, h.File); !ok {
					t.Errorf("%s is not among %s", h.File, want.Where)
				}
			}
		})
	}
}
