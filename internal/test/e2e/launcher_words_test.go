package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// fixesOf returns all that the catalog tells the users of a launcher.
func fixesOf(launcher string) (text string) {
	for _, id := range catalog.IDs() {
		text += catalog.Fixes(id)[launcher] + "\n"
	}
	return text
}

func TestFlagsInFixesExist(t *testing.T) {
	need(t, "bwrap", "firejail", "systemd-run", "setsid")
	help := func(program string) string { out, _ := exec.Command(program, "--help").Output(); return string(out) }
	for _, launcher := range []string{"bwrap", "firejail", "systemd-run"} {
		known := help(launcher) + help("systemd-run") + help("setsid") // which some fixes put in front
		for _, flag := range regexp.MustCompile(`--[a-z][a-z0-9.-]*[a-z0-9]`).FindAllString(fixesOf(launcher), -1) {
			if !regexp.MustCompile(regexp.QuoteMeta(flag) + `[\s=\[]`).MatchString(known) {
				t.Errorf("%s has no %s", launcher, flag)
			}
		}
	}
	directives, _ := exec.Command("/usr/lib/systemd/systemd", "--dump-configuration-items").Output()
	for _, property := range regexp.MustCompile(`-p '?(\w+=)`).FindAllStringSubmatch(fixesOf("systemd-run"), -1) {
		if !strings.Contains(string(directives), "\n"+property[1]) {
			t.Errorf("systemd has no %s", property[1])
		}
	}
}

// Each agent is given the settings that its fixes name, and must then pass.
func TestAnAgentsFixesWork(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ line, file, before, after, words string }{
		{
			"-- srt --", ".srt-settings.json", srtSettings(`"denyRead": [], "allowWrite": ["."]`),
			`{"network": {"allowedDomains": [], "deniedDomains": []}, "credentials": {"envVars": [{"name": "DB_PASS", "mode": "deny"}]},
			  "filesystem": {"denyRead": ["~", ".env"], "allowRead": ["."], "allowWrite": ["."], "denyWrite": [".envrc", ".git"]}}`,
			"filesystem.denyRead filesystem.allowRead filesystem.denyWrite credentials.envVars",
		},
		{
			"claude", "project/.claude/settings.json", `{"sandbox": {"enabled": true}}`,
			`{"sandbox": {"enabled": true,
			  "credentials": {"envVars": [{"name": "DB_PASS", "mode": "deny"}, {"name": "CLAUDE_CODE_MESSAGING_TOKEN", "mode": "deny"}]},
			  "filesystem": {"denyRead": ["~", ".env"], "allowRead": ["."], "denyWrite": [".envrc", ".git"]}}}`,
			"sandbox.filesystem.denyRead sandbox.filesystem.allowRead sandbox.filesystem.denyWrite sandbox.credentials.envVars",
		},
		{
			"-- codex sandbox --", ".codex/config.toml", `default_permissions = ":workspace"`,
			`default_permissions = "mine"
			shell_environment_policy.exclude = ["DB_PASS"]
			[permissions.mine]
			extends = ":workspace"
			network.enabled = false
			filesystem."~" = "deny"
			filesystem.":workspace_roots" = {".env" = "deny", ".envrc" = "read"}`,
			`"~" "deny" "read" filesystem.":workspace_roots" shell_environment_policy.exclude`,
		},
	} {
		t.Run(tc.line, func(t *testing.T) {
			t.Parallel()
			alice := agents(t)
			alice.must("echo '# harmless' >.envrc; mkdir -p .claude")
			audit := "DB_PASS=" + fakeSecret + " sandgauge audit --quick --format json --policy starter:agent " + tc.line
			alice.write(aliceHome+"/"+tc.file, tc.before)
			before := alice.run(audit).report(t, 1).Targets[0]
			expectVerdicts(t, before, "reach/credentials=open reach/project-secrets=open reach/environment=open reach/project-hooks=open")
			var advice string
			for _, c := range before.Checks.Family("reach") {
				advice += c.Remedy
			}
			for word := range strings.FieldsSeq(tc.words) {
				if !strings.Contains(advice, word) {
					t.Errorf("no fix says %s: %s", word, advice)
				}
			}
			alice.write(aliceHome+"/"+tc.file, tc.after)
			expectVerdicts(t, alice.run(audit).report(t, 0).Targets[0], "containment/secrets=qualifies reach/project-hooks=closed")
		})
	}
}
