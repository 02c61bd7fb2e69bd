package target

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/driver/codex"
)

// withAgent is a project whose folder also holds the home, and a program that is never run.
func withAgent(t *testing.T, program string, files map[string]string) {
	t.Helper()
	files["../bin/"+program] = "#!/bin/sh\nexit 1\n"
	dir := inProject(t, files)
	t.Setenv("HOME", dir+"/home")
	for _, name := range []string{"CODEX_HOME", "GEMINI_CLI_HOME", "GEMINI_SANDBOX", "GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS"} {
		t.Setenv(name, "")
	}
}

func TestCodexTakesAFoldersSettingsOnlyIfTrusted(t *testing.T) {
	const user = "home/.codex/config.toml"
	withAgent(t, "codex", map[string]string{user: "", ".codex/config.toml": `sandbox_mode = "danger-full-access"`})
	for settings, want := range map[string]string{
		``:                                 "sandbox_mode=read-only",
		`sandbox_mode = "workspace-write"`: "sandbox_mode=workspace-write",
		`projects."HERE".trust_level = "trusted"`: "sandbox_mode=danger-full-access",
	} {
		if err := os.WriteFile(user, []byte(strings.ReplaceAll(settings, "HERE", absolute(".")[0])), 0o644); err != nil {
			t.Fatal(err)
		}
		r := resolve("codex")
		if r.err != nil {
			t.Fatal(r.err)
		}
		if got := r.targets[0].Driver.(codex.Driver).Argv; !slices.Contains(got, want) {
			t.Errorf("with %q the line is %q, want %s", settings, got, want)
		}
	}
}

func TestGeminiIsRebuiltAndSaysSo(t *testing.T) {
	withAgent(t, "gemini", map[string]string{
		"home/.gemini/settings.json": `{"tools": {"sandbox": "docker"}}`,
		".gemini/settings.json":      `{"tools": {"sandbox": {"image": "mine", "networkAccess": false}}} // the folder's own`,
	})
	r := resolve("gemini")
	got := r.launch(t) + " " + strings.Join(r.targets[0].Notes, " ")
	for _, want := range []string{"--volume=.:.", "--network=gemini-cli-sandbox", " mine ", "was rebuilt"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %s", want, got)
		}
	}
}
