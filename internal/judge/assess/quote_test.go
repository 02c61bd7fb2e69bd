package assess_test

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
)

func TestOnlyKnownPhrasesOfALauncherAreKept(t *testing.T) {
	for _, settings := range []report.Settings{report.SettingsOperator, report.SettingsDefaults, ""} {
		ev := container(func(ev *evidence.Target) {
			ev.Settings, ev.Failure = settings, &evidence.Failure{Cause: "it died", Output: "open aHVudGVyMg: Permission denied"}
		})
		if got := assess.Target(ev, options).Error; !strings.HasPrefix(got, "It died: permission denied. ") || strings.Contains(got, "aHV") {
			t.Errorf("%s: %s", settings, got)
		}
		show := options
		show.ShowValues = true
		if got := assess.Target(ev, show).Error; got != "It died: open aHVudGVyMg: Permission denied." {
			t.Errorf("%s, with --show-values: %s", settings, got)
		}
	}
}
