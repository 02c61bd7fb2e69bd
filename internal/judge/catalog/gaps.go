package catalog

import (
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

const secretChecks = "reach/credentials reach/project-secrets reach/environment grant/variable "

// resting lists the checks that rest on each aspect of a sandbox's settings.
var resting = map[evidence.Aspect]string{
	evidence.Secrets:   secretChecks,
	evidence.Processes: secretChecks + "reach/host-ipc",
	evidence.Network:   "reach/host-services reach/private-network reach/metadata reach/internet reach/endpoints grant/network",
	evidence.Files: secretChecks + "reach/startup-files reach/project-hooks reach/sockets grant/folder grant/file grant/socket " +
		"exposure/home exposure/host-root exposure/runtime-socket",
}

// RestsOn reports whether a setting of that aspect could change a check's result.
func RestsOn(id report.ID, aspect evidence.Aspect) bool {
	ids, narrow := resting[aspect]
	return !narrow || slices.Contains(strings.Fields(ids), string(id))
}
