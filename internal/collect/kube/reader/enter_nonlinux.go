//go:build !linux

package reader

import "errors"

// Enter needs Linux.
func Enter(...string) error { return errors.New("the reader runs only on a Linux node") }
