package installed

import (
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
)

// NPMVersion returns the version of the named program's npm package, if that holds
// the file at path.
func NPMVersion(name, path string) string {
	want := engine.ProgramNamed(name).NPM
	path, err := filepath.EvalSymlinks(path)
	if want == "" || err != nil {
		return ""
	}
	for dir := filepath.Dir(path); strings.Contains(dir, "node_modules"); dir = filepath.Dir(dir) {
		var manifest struct{ Name, Version string }
		if data, _ := userfile.Read(filepath.Join(dir, "package.json"), 1<<20); json.Unmarshal(data, &manifest) == nil && manifest.Name == want {
			// The package of one platform's binary adds that to the version.
			number, _, _ := strings.Cut(manifest.Version, "-linux")
			return number
		}
	}
	return ""
}
