package container

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/host"
)

func TestOnlyAProcessWithTheIDIsTheContainer(t *testing.T) {
	id := strings.Repeat("5a", 32)
	shim := exec.Command("sh", "-c", "echo; read line", "-id", id)
	stdin, _ := shim.StdinPipe()
	stdout, _ := shim.StdoutPipe()
	if err := shim.Start(); err != nil {
		t.Fatal(err)
	}
	defer shim.Wait() //nolint:errcheck // its read fails
	defer stdin.Close()
	if _, err := stdout.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}

	all := host.AllTasks()
	if family := (state{id: id, pid: shim.Process.Pid}).family(all); len(family) != 1 || family[0].PID != shim.Process.Pid {
		t.Errorf("the container's own pid gives %v", family)
	}
	// A remote daemon's pid may be that of anything here.
	for _, st := range []state{{id: id, pid: os.Getpid()}, {id: id, pid: 1}, {id: id, pid: 1 << 29}, {id: strings.Repeat("6b", 32), pid: shim.Process.Pid}} {
		if family := st.family(all); len(family) > 0 {
			t.Errorf("%+v gives %v", st, family)
		}
	}
}

func FuzzParseState(f *testing.F) {
	id := strings.Repeat("5a", 32)
	for _, seed := range []string{id + " 42 runc", id + " 42", id + " 0 runc", " 42 runc", "a 42 runc"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// A short id would be found in any cgroup's path.
		if st, ok := parseState(text); ok && (len(st.id) != 64 || st.pid <= 0) {
			t.Errorf("%q gives %+v", text, st)
		}
	})
}
