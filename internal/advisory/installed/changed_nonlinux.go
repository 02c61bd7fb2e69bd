//go:build !linux

package installed

import (
	"os"
	"time"
)

// changed is not known here, so a package's file is always hashed.
func changed(os.FileInfo) time.Time { return time.Time{} }
