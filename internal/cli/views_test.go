package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	fake "github.com/sandgauge/sandgauge/internal/test/reporttest"
)

func (d desk) save(name string, targets ...report.Target) {
	d.Helper()
	data, err := json.Marshal(fake.Of(targets...))
	if err != nil {
		d.Fatal(err)
	}
	d.write(name, string(data))
}

func TestDiffPairsLoneTargets(t *testing.T) {
	d := newDesk(t)
	d.save("old.json", fake.Clean("before"))
	d.save("same.json", fake.Clean("after"))
	d.save("worse.json", fake.Clean("after", fake.Is("exposure/home", report.Open)))
	d.save("two.json", fake.Clean("after"), fake.Clean("other"))

	d.run("diff old.json same.json", 0, "after is compared with before", "No change.")
	d.run("diff old.json worse.json", exitGate, "WORSE after exposure/home")
	// A gate in CI must notice that its target is gone.
	d.run("diff old.json two.json", exitGate, "before gate/target")
	d.run("check same.json --baseline old.json", exitGate, "before gate/target", "under this name")
}

func TestTheSixAxesAreOneFlagAway(t *testing.T) {
	d := newDesk(t)
	d.save("a.json", fake.Clean("a"))
	if out := d.run("report a.json", 0, "--details"); strings.Contains(out, "68 allowed") {
		t.Errorf("the screen holds the axes:\n%s", out)
	}
	for _, flag := range []string{"--details", "--verbose"} {
		d.run("report a.json "+flag, 0, "The six axes", "68 allowed, 23 used")
	}
}
