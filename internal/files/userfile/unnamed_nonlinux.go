//go:build !linux

package userfile

import (
	"io/fs"
	"os"
)

func createUnnamed(string, fs.FileMode) (*os.File, func() error) { return nil, nil }
