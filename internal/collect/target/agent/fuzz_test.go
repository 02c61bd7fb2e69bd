package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Whatever an agent's settings hold, an error names the file.
func FuzzSettings(f *testing.F) {
	f.Add("sandbox_mode = \"workspace-write\"\n[projects.\"/p\"]\ntrust_level = \"trusted\"\n")
	f.Add(`{"tools": {"sandbox": {"enabled": true, "command": "docker"}}} // ours`)
	f.Add("GEMINI_SANDBOX=podman\nSANDBOX_FLAGS=\"-v ${HOME}:/h\"\n")
	f.Fuzz(func(t *testing.T, content string) {
		dir := t.TempDir()
		t.Setenv("CODEX_HOME", dir)
		t.Setenv("GEMINI_CLI_HOME", dir)
		t.Setenv("GEMINI_SANDBOX", "docker")
		for name, read := range map[string]func() error{
			"config.toml":   func() error { _, err := ReadCodex(dir, dir, nil); return err },
			"settings.json": func() error { _, err := ReadGemini("", dir, dir); return err },
			".env":          func() error { _, err := ReadGemini("", dir, dir); return err },
		} {
			path := filepath.Join(dir, name)
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
			if err := read(); err != nil && !strings.Contains(err.Error(), name) {
				t.Errorf("%s is not named: %v", name, err)
			}
			os.Remove(path)
		}
	})
}
