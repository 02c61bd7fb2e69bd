package product

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/identify"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

// find returns the sandbox while its probe holds. The API's address says nothing
// of where that is: localhost may be a tunnel, and an API may have many nodes.
// This is its host only if a process that began after the launch did carries one
// of the launch's random names.
func (s *session) find() driver.Sandbox {
	unproven := func(why string) driver.Sandbox {
		return driver.Sandbox{HostUnproven: true, Unseen: why + "; run sandgauge on the sandbox's host itself, as root"}
	}
	all := host.AllTasks()
	isNew := func(t host.Task) bool { return !t.Dead && t.Started().After(s.began.Add(-time.Second)) }
	family := all.Family(func(t host.Task) bool { return s.box.Owns(t) && isNew(t) })
	// Its arguments serve where a filter kept the probe nameless.
	probes := slices.DeleteFunc(slices.Clone(all), func(t host.Task) bool {
		return t.Name != s.job.Probe.ProcessName && (t.Name != "probe" || !slices.Equal(t.Args(), []string{s.dir + "/probe"}))
	})

	var found driver.Sandbox
	switch {
	case len(probes) == 0 && len(family) == 0:
		return unproven("the sandbox's processes are not among those that sandgauge sees")
	case !(host.Task{PID: 1}).SharesOurRoot():
		return unproven("sandgauge is itself in a container, whose files and network are not the host's")
	case len(probes) > 1:
		return unproven("several processes carry the probe's name")
	case len(probes) == 1:
		found = identify.Around(probes[0], family)
		if e, nested := nestedRuntime(all.Ancestors(probes[0])); nested {
			found.Engine = e
		}
	default:
		if found = identify.Mediated(family); len(found.Members) == 0 {
			return unproven("no single VMM or sentry that this user may read was found for the sandbox")
		}
		// In another mount namespace, the same path can hold another build.
		vmm := found.Members[0].Task
		if file, err := os.Stat(found.Engine.Path); found.Engine.Path == vmm.Exe() && (err != nil || !vmm.Runs(file)) ||
			slices.ContainsFunc(family, func(t host.Task) bool { return isShim(t) && !t.SharesOurRoot() }) {
			found.Engine.Path = ""
		}
	}
	return found
}

func isShim(t host.Task) bool { return strings.HasPrefix(t.Name, "containerd-shim") }

// nestedRuntime returns the runtime of a container whose daemon is itself in a
// container, as daytona's is. The host's own runc says nothing of that one.
func nestedRuntime(above host.Tasks) (e driver.Engine, nested bool) {
	i := slices.IndexFunc(above, isShim)
	if i < 0 || above[i].SharesOurRoot() {
		return e, false
	}
	// The shim ends with the sandbox, and the file is read after that.
	shim, lasting := above[i], above[i]
	for _, t := range above[i+1:] {
		if t.FirstMount() == shim.FirstMount() {
			lasting = t
		}
	}
	noted, ok := bundleFile(shim, "runtime")
	rootPath := fmt.Sprintf("/proc/%d/root", lasting.PID)
	root, err := os.OpenRoot(rootPath)
	if err != nil {
		return e, true
	}
	defer root.Close()
	for _, candidate := range candidates(shim, cmp.Or(strings.TrimSpace(string(noted)), "runc")) {
		st, err := root.Lstat(strings.TrimPrefix(candidate, "/"))
		if err != nil {
			continue
		}
		// A link called runc may lead to another runtime.
		if named := identify.OfProgram(rootPath + candidate); ok && st.Mode().IsRegular() && named.Class == report.Container {
			e = named
		}
		break
	}
	return e, true
}

// candidates returns the paths at which a process would look for a program.
func candidates(t host.Task, program string) (paths []string) {
	if path.IsAbs(program) {
		return []string{program}
	}
	for _, variable := range t.Environ() {
		if dirs, ok := strings.CutPrefix(variable, "PATH="); ok {
			for dir := range strings.SplitSeq(dirs, ":") {
				paths = append(paths, path.Join("/", dir, program))
			}
		}
	}
	return paths
}

// bundleFile reads a file of the bundle, in which a shim works.
func bundleFile(shim host.Task, name string) ([]byte, bool) {
	const maxSize = 4 << 20
	file := shim.Cwd() + "/" + name
	if st, err := os.Lstat(file); err != nil || !st.Mode().IsRegular() {
		return nil, false
	}
	data, err := userfile.Read(file, maxSize)
	return data, err == nil
}

// ShimOf reports whether a process is the containerd shim of a container that
// has the given host name.
func ShimOf(t host.Task, hostname string) bool {
	if !isShim(t) {
		return false
	}
	var spec struct{ Hostname string }
	data, _ := bundleFile(t, "config.json")
	return json.Unmarshal(data, &spec) == nil && spec.Hostname == hostname
}

// SocketOf returns the path that a process of the named engine was given after
// flag, or "". A wrapper's command line has the same text, so the program counts.
func SocketOf(t host.Task, engine, flag string) string {
	if identify.OfProgram(t.Exe()).Name != engine {
		return ""
	}
	args := t.Args()
	if i := slices.Index(args, flag); i >= 0 && i+1 < len(args) {
		return args[i+1]
	}
	return ""
}
