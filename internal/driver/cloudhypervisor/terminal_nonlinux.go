//go:build !linux

package cloudhypervisor

import (
	"errors"
	"os"
)

func openTerminal() (keyboard, terminal *os.File, err error) { return nil, nil, errors.ErrUnsupported }
