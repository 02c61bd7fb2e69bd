package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	// stopGrace is how long a command may take to notice a signal. One that is
	// reading or computing never does.
	stopGrace = time.Second
	// cleanUpGrace is how long it may take to remove what it launched. A busy
	// daemon is slow.
	cleanUpGrace = 2 * time.Minute
)

var errInterrupted = fail(exitUnmeasured, errors.New("interrupted"))

// interruptible runs a command, and returns after a signal even if it does not.
func (a *app) interruptible(run func(context.Context) error) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	select {
	case err := <-done:
		return err
	case <-signals:
		cancel()
	}

	for began := time.Now(); ; {
		select {
		case err := <-done:
			if err == nil {
				return nil
			}
			return errInterrupted
		case <-signals:
			// sudo and timeout(1) deliver one signal twice, so only a later one
			// insists. The next run sweeps up.
			if time.Since(began) > stopGrace {
				return errInterrupted
			}
		case <-time.After(stopGrace):
			if a.launches.Load() == 0 || time.Since(began) > cleanUpGrace {
				return errInterrupted
			}
		}
	}
}

// launching makes a signal wait for the clean-up, until the result is called.
func (a *app) launching() (done func()) {
	a.launches.Add(1)
	return func() { a.launches.Add(-1) }
}
