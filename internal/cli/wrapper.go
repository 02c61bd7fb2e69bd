package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/sandgauge/sandgauge/internal/collect/harden/wrapper"
)

// IsWrapper reports whether sandgauge started this process to put hardening
// layers around a launcher.
func IsWrapper(argv0 string) bool { return argv0 == wrapper.Name }

// Wrapper is Main for such a process.
func Wrapper(args []string, stderr io.Writer) int {
	status, err := wrapper.Run(args)
	if err == nil {
		return status
	}
	who := wrapper.Name
	if _, ok := errors.AsType[*wrapper.LauncherError](err); ok {
		who = "the launcher cannot be run"
	}
	fmt.Fprintf(stderr, "%s: %v\n", who, err)
	return 125
}
