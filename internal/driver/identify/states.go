package identify

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
)

// start identifies a process, as host.Task does.
type start struct {
	pid   int
	ticks uint64
}

// state is a runtime's own record of a container.
type state struct{ engine, id string }

// readStates returns the records in the folders where runc and crun keep them,
// by the container's first process. A detached container has nothing else that
// names its runtime.
func readStates() map[start]state {
	dirs := []string{"/run/runc", "/run/crun", "/run/docker/runtime-runc/*", "/run/containerd/runc/*", "/run/user/*/runc", "/run/user/*/crun"}
	if own := os.Getenv("XDG_RUNTIME_DIR"); own != "" {
		dirs = append(dirs, own+"/runc", own+"/crun")
	}
	states := map[start]state{}
	for _, dir := range dirs {
		for engine, file := range map[string]string{"runc": "state.json", "crun": "status"} {
			paths, _ := filepath.Glob(dir + "/*/" + file)
			for _, path := range paths {
				data, _ := readState(path)
				if first, ok := parseState(data); ok {
					states[first] = state{engine, filepath.Base(filepath.Dir(path))}
				}
			}
		}
	}
	return states
}

func parseState(data []byte) (start, bool) {
	var s struct {
		RuncPID   int    `json:"init_process_pid"`
		RuncStart uint64 `json:"init_process_start"`
		CrunPID   int    `json:"pid"`
		CrunStart uint64 `json:"process-start-time"`
	}
	err := json.Unmarshal(data, &s)
	first := start{cmp.Or(s.RuncPID, s.CrunPID), cmp.Or(s.RuncStart, s.CrunStart)}
	return first, err == nil && first.pid > 0
}
