package e2e

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// releasedSandbox has neither /proc nor /sys, and refuses every primitive, so
// that it reads the same on any machine.
const releasedSandbox = "-- bwrap --unshare-all --cap-drop ALL --new-session --hostname box --seccomp 3 --ro-bind /usr /usr --bind ~/notes /notes" + runProbe + "3</mnt/filter"

// The files in testdata/gates-0.1.0 were saved by that release, of this sandbox.
func TestGatesOfTheFirstReleaseStillPass(t *testing.T) {
	t.Parallel()
	h := newPlantedHost(t)
	h.write("/mnt/filter", string(filter(t, seccomp.Errno|1, strings.Fields(
		"bpf io_uring_setup userfaultfd unshare add_key perf_event_open ptrace mount fsopen clone3")...)))
	for name, user := range map[string]*plantedHost{"root": h, "alice": h.asAlice()} {
		for _, file := range []string{name + ".json", name + ".yaml"} {
			h.write("/mnt/"+file, string(contentOf(t, "testdata/gates-0.1.0/"+file)))
		}
		// This machine's bubblewrap, and its advisories, are no part of the promise.
		audit := "sandgauge audit --quick --scope config --baseline /mnt/" + name + ".json --policy /mnt/" + name + ".yaml "
		if r := user.run(audit + releasedSandbox); r.code != 0 || !r.says("baseline") {
			t.Errorf("%s, unchanged: %v", name, r)
		}
		if r := user.run(audit + strings.Replace(releasedSandbox, "--hostname box", "", 1)); r.code != 1 {
			t.Errorf("%s, loosened: %v", name, r)
		}
		user.must("sandgauge audit --quick --policy starter:minimal " + releasedSandbox)
	}
}
