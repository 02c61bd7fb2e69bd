package target

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/driver/bwrap"
)

// No line may start an image's own program, or put a word of its own choosing
// into the report.
func FuzzLine(f *testing.F) {
	for _, seed := range []string{
		"bwrap --unshare-all --setenv A SECRET --ro-bind {} /p /p", "sudo -E docker run -e A=SECRET image", "sh -c nerdctl run image", "{}",
		"A=SECRET bwrap", "podman run --unknown SECRET image", "env A=SECRET podman run --cap-drop=ALL image",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		line := strings.Split(text, " ")
		var target audit.Target
		launcher(line)
		if end := bwrap.EndOfOptions(line); end < 1 || end > len(line) {
			t.Errorf("the options end at %d", end)
		}
		if (Request{Notify: func(string) {}}).buildLine(&target, line) != nil {
			return
		}
		if target.Kind == "command" && containerTool(line) != "" && !strings.Contains(text, "{}") {
			t.Error("a container line would run as it is")
		}
		for _, word := range target.Public {
			if strings.Contains(word, "=SECRET") || strings.Contains(word, "SECRET") && word != target.Public[0] {
				t.Errorf("%q is public", word)
			}
		}
	})
}
