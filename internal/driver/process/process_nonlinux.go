//go:build !linux

package process

import (
	"os/exec"
	"syscall"
)

func dieWithParent(*syscall.SysProcAttr) {}

func awaitExit(cmd *exec.Cmd) { _ = cmd.Wait() }
