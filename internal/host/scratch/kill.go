package scratch

import (
	"os"
	"syscall"
	"time"

	"github.com/sandgauge/sandgauge/internal/host"
)

const killLimit = 5 * time.Second

// Kill ends the processes that isOurs accepts and their descendants, and waits
// until they are gone. It never ends sandgauge itself or what started it.
func Kill(isOurs func(host.Task) bool) {
	self, _ := host.ReadTask(os.Getpid())
	// Once its parent is dead, a descendant can only be known from before.
	known := map[int]uint64{}
	for deadline, pause := time.Now().Add(killLimit), 200*time.Microsecond; time.Now().Before(deadline); pause *= 2 {
		all := host.AllTasks()
		spared := map[int]bool{self.PID: true}
		for _, t := range all.Ancestors(self) {
			spared[t.PID] = true
		}
		remaining := false
		for _, t := range all.Family(func(t host.Task) bool {
			start, isKnown := known[t.PID]
			return !spared[t.PID] && (isKnown && start == t.Start || isOurs(t))
		}) {
			known[t.PID] = t.Start
			if !t.Dead && kill(t) {
				remaining = true
			}
		}
		if !remaining {
			return
		}
		time.Sleep(min(pause, 50*time.Millisecond))
	}
}

func kill(t host.Task) bool {
	// On Linux the handle is a pidfd, so once Alive has confirmed it, the
	// signal cannot reach a later process with the same id.
	p, err := os.FindProcess(t.PID)
	if err != nil {
		return false
	}
	defer p.Release() //nolint:errcheck // it cannot fail on Unix
	return t.Alive() && p.Signal(syscall.SIGKILL) == nil
}
