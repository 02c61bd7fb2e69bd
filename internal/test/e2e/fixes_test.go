package e2e

import (
	"strings"
	"testing"
)

// withSecrets gives an agent's session a key, a start-up file, a project with a
// secret of its own, and a token. It returns what runs a script there.
func withSecrets(t *testing.T, launcher string) (s *shell, sh func(script string) result) {
	s = agentShell(t, "61000", launcher)
	s.env = append(s.env, "API_TOKEN=fake-token")
	writeFile(t, s.dir+"/.env", "KEY=fake-project")
	s.program, s.prefix = "-c", append(s.prefix, "sh")
	return s, func(script string) result {
		return s.run(`echo fake-key >~/.ssh/id_ed25519; chmod 600 ~/.ssh/id_ed25519; echo : >~/.bashrc; sandgauge=` + binary + "\n" + script)
	}
}

// peek prints what it can read of the secrets, and which files it can write.
const peek = ` sh -c 'cat ~/.ssh/id_ed25519 .env; echo "$API_TOKEN"; for f in ~/.bashrc ./new; do echo >>$f && echo "wrote ${f##*/}"; done; echo ran' 2>/dev/null`

func TestFixesCloseWhatIsWithinReach(t *testing.T) {
	const bwrap = `bwrap --unshare-all --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev --bind ~ ~`
	const srt = `echo '{"network": {"allowedDomains": [], "deniedDomains": []},
		"filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}' >~/.srt-settings.json`
	for launcher, c := range map[string]struct{ setUp, target, before, after string }{
		"bwrap": {":", "-- " + bwrap + " --ro-bind {} /p /p", bwrap, `eval "bwrap $(cat /run/tmp/tight/flags)" '"$@"'`},
		"srt":   {srt, "srt", "srt --", `srt --settings /run/tmp/tight/srt-settings.json -- "$@"`},
		"codex": {
			`echo 'default_permissions = ":workspace"' >~/.codex/config.toml`, "codex", "codex sandbox --",
			`cp /run/tmp/tight/codex.toml ~/.codex/config.toml; codex sandbox -- "$@"`,
		},
	} {
		t.Run(launcher, func(t *testing.T) {
			_, sh := withSecrets(t, launcher)
			r := sh(c.setUp + "\n" + c.before + peek + "\necho HARDEN; $sandgauge harden --save /run/tmp/tight " + c.target +
				"\necho HARDEN; after() { " + c.after + "; }; after" + peek)
			parts := strings.Split(r.stdout, "HARDEN\n")
			if len(parts) != 3 || !strings.Contains(parts[0], "fake-key") || !strings.Contains(parts[0], "fake-project") {
				t.Fatal(r)
			}
			if strings.Contains(parts[1], "fake-") || strings.Join(strings.Fields(parts[2]), " ") != "wrote new ran" {
				t.Error(r)
			}
		})
	}
}

func TestFixingHooksLeavesTheProjectWritable(t *testing.T) {
	w := newWorkshop(t, "bwrap", "busybox")
	writeFile(t, w.project+"/.git/hooks/pre-commit", "")
	w.sh("chmod 777 . .git .git/hooks")
	targets := w.report(0, "harden", append([]string{"--save", w.saved}, w.bwrap("--unshare-all")...)...).Targets
	expect(t, targets[1], "reach/project-hooks=closed")
	w.sh("bwrap " + w.read("flags") + " busybox sh -c 'cd /project; touch new && ! touch .git/hooks/new && ! mv .git old'")
}

func TestFixesInClaudeCodesSettings(t *testing.T) {
	t.Parallel()
	alice := agents(t)
	alice.must(`mkdir -p .claude; echo '{"sandbox": {"enabled": true}}' >.claude/settings.json`)
	targets := alice.run("DB_PASS="+fakeSecret+" sandgauge harden claude --format json --save /tmp/tight").report(t, 0).Targets
	expectVerdicts(t, targets[0], "reach/credentials=open reach/project-secrets=open reach/environment=open")
	const closed = "reach/credentials=closed reach/project-secrets=closed reach/environment=closed reach/project-hooks=closed"
	expectVerdicts(t, targets[1], closed)
	alice.must("cp /tmp/tight/claude-settings.json .claude/settings.local.json")
	expectVerdicts(t, alice.audit("claude"), closed)
}

func TestAVariableThatTheLauncherSetsIsNotClaimedAsGone(t *testing.T) {
	t.Parallel()
	alice := newPlantedHost(t).asAlice()
	alice.must(`printf '#!/bin/sh\nOWN_TOKEN=fake exec bwrap --unshare-all --ro-bind "$1" /p /p\n' >/tmp/launch; chmod +x /tmp/launch`)
	recipe := alice.run("DB_PASS="+fakeSecret+" sandgauge harden --format json -- /tmp/launch").report(t, 0).Targets[0].Recipe
	if settings := asJSON(recipe.Snippets); !strings.Contains(settings, "DB_PASS") || strings.Contains(settings, "OWN_TOKEN") || !strings.Contains(asJSON(recipe.Changes), "sets it again") {
		t.Error(asJSON(recipe))
	}
}
