package e2e

import "testing"

// An agent's name alone gives its sandbox with the user's settings, and the gate sees
// those loosen.
func TestAgentsByName(t *testing.T) {
	const srt = `{"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": {"denyRead": [], "denyWrite": [], "allowWrite": [`
	for agent, c := range map[string]struct{ file, tight, loose string }{
		"srt":   {".srt-settings.json", srt + `]}}`, srt + `"."]}}`},
		"codex": {".codex/config.toml", `sandbox_mode = "read-only"`, `sandbox_mode = "workspace-write"`},
	} {
		t.Run(agent, func(t *testing.T) {
			s := agentShell(t, "61000", agent)
			with := func(settings string) *shell {
				return s.within("sh", "-c", `echo "$0" >~/`+c.file+`; exec "$@"`, settings)
			}
			before := with(c.tight).run("audit", "--quick", "--format", "json", agent)
			expect(t, before.report(t, 0).Targets[0], "engine/name=bubblewrap", "grant/writable=0")
			writeFile(t, s.dir+"/before.json", before.stdout)
			if got := with(c.loose).run("audit", "--quick", "--baseline", "before.json", agent); got.code != 1 || !got.says("write") {
				t.Errorf("a writable project passed the gate: %v", got)
			}
		})
	}
}
