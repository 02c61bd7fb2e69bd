package cli

import (
	"runtime/debug"
	"strings"
)

// current is the version of a build that is not of a release.
const current = "0.1.0"

// release is set by the linker in a release build.
var release string

func version() string {
	if release != "" {
		return release
	}
	// go install of a tag. A pseudo-version has a hyphen, and a changed tree a plus.
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") && !strings.ContainsAny(info.Main.Version, "-+") {
		return info.Main.Version[1:]
	}
	return current
}
