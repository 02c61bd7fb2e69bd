package suggest

import (
	"strings"
	"testing"
)

func TestOnlyALikelyNameIsSuggested(t *testing.T) {
	valid := strings.Fields("runc crun runsc firecracker docker e2b minimal layer/seccomp layer/selinux layer/user-ns SCMP_ACT_ALLOW SCMP_ACT_LOG")
	for word, want := range map[string]string{
		"rnuc": "runc", "Docker": "docker", "dokcer": "docker", "fire": "firecracker", "e2c": "e2b", "minimum": "minimal",
		"layer/secomp": "layer/seccomp", "seccomp": "layer/seccomp", "SCMP_ACT_ALOW": "SCMP_ACT_ALLOW",
		"codex": "", "devcontainer.json": "", "kata": "", "x": "", "": "", "layer/cgroup": "", "SCMP_ACT_DENY": "", strings.Repeat("r", 1<<20): "",
	} {
		if got := Nearest(word, valid); got != want {
			t.Errorf("%.20q: got %q, want %q", word, got, want)
		}
	}
}

func TestHint(t *testing.T) {
	few, many := []string{"json", "text"}, strings.Fields("one two three four five six seven eight nine")
	for want, got := range map[string]string{
		`; did you mean "json"?`: Hint("jsn", few), "; choose from json, text": Hint("pdf", few), "": Hint("pdf", many) + Hint("pdf", few[:0]),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
