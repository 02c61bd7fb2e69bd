//go:build !linux

package nosecrets

// Hide does nothing, since only Linux is searched for secrets.
func Hide() {}
