package cli

import "errors"

// The exit codes, the same in every output format.
const (
	exitGate       = 1
	exitUsage      = 2
	exitUnmeasured = 3
)

type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return e.err.Error() }
func (e *exitError) Unwrap() error { return e.err }

// fail gives err an exit code. An error without one is bad usage or bad input.
func fail(code int, err error) error { return &exitError{code, err} }

func exitCode(err error) int {
	if e, ok := errors.AsType[*exitError](err); ok {
		return e.code
	}
	return exitUsage
}
