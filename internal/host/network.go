package host

import (
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/guest"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
)

// readNetwork answers, from the host, the steps with which a probe in the
// process's place would read its interfaces, routes and proxies.
func readNetwork(pid int, role evidence.Role) (answers evidence.Readings) {
	const limit = 1 << 20
	for _, file := range []string{"net/dev", "net/route", "net/ipv6_route"} {
		r := wire.Record{Step: wire.Step{Op: wire.Read, Arg: "/proc/" + file}}
		data, err := rawfile.Read(procPath(pid, file), limit)
		if r.Items = []wire.Item{{Name: r.Arg, Data: data, Errno: rawfile.ErrnoName(err)}}; len(data) == limit {
			r.Partial = r.Arg + " is too long"
		}
		answers = append(answers, r)
	}
	if role != evidence.Workload {
		return answers // a sentry's variables are not its guest's
	}
	environ, err := readFile(procPath(pid, "environ"))
	proxies := guest.Proxies(strings.Split(string(environ), "\x00"))
	if err != nil {
		proxies.Partial = "this user may not read them; run as root"
	}
	return append(answers, proxies)
}
