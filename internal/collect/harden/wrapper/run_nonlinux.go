//go:build !linux

package wrapper

import "errors"

// Run fails: the layers exist only on Linux.
func Run([]string) (int, error) { return 0, errors.ErrUnsupported }
