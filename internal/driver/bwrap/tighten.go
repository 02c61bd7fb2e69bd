package bwrap

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Driver launches through a line that runs bwrap.
type Driver struct {
	command.Driver
	// At is the index of bwrap in the line, after such as env or setpriv.
	At int
}

// Method implements tighten.Driver. It asks with bubblewrap's options where there
// is one, unless the line starts another engine in turn.
func (d Driver) Method(seen report.Engine) tighten.Method {
	if seen.Name != engine.Bubblewrap {
		return tighten.Method{}
	}
	m := tighten.Method{Apply: d.apply, Takes: []string{
		tighten.CapDrop, tighten.Seccomp, tighten.ReadOnlyRoot, tighten.NoNetwork, tighten.OwnIPC, tighten.OwnPIDs, tighten.NewSession,
		tighten.Unmount, tighten.ReadOnly, tighten.Hide, tighten.Mount, tighten.Unset, tighten.ReadOnlyProc,
	}}
	options, _ := split(d.Argv[d.At:])
	for _, o := range options {
		if share, ok := o.share(); ok {
			m.Shares = append(m.Shares, share)
		}
	}
	return m
}

// share returns what the option mounts, unless that is the probe.
func (o option) share() (tighten.Share, bool) {
	kind := strings.TrimSuffix(o[0], "-try")
	if len(o) != 3 || !slices.Contains([]string{"--bind", "--dev-bind", "--ro-bind"}, kind) || command.HasPlaceholder(o) {
		return tighten.Share{}, false
	}
	return tighten.Share{Source: o[1], Path: path.Join("/", o[2]), Writable: kind != "--ro-bind"}, true
}

func (d Driver) apply(r *tighten.Request, changes tighten.Changes) (driver.Driver, error) {
	given, program := split(d.Argv[d.At:])
	var options, added, last []option
	var removed, replaced, redirect, unset []string
	for _, o := range given {
		share, shares := o.share()
		switch {
		case shares && changes.Has(tighten.Unmount, share.Path), o[0] == "--seccomp" && changes.Has(tighten.Seccomp, ""):
			removed = append(removed, o.String())
		case o[0] == "--setenv" && len(o) > 1 && changes.Has(tighten.Unset, o[1]):
			removed = append(removed, o[:2].String()+" ...")
		case shares && share.Writable && changes.Has(tighten.ReadOnly, share.Path):
			readOnly := option{strings.NewReplacer("--bind", "--ro-bind", "--dev-bind", "--ro-bind").Replace(o[0]), o[1], o[2]}
			group := []option{readOnly}
			for _, c := range changes.Of(tighten.Mount) {
				if share.Holds(c.Name) {
					group = append(group, option{"--bind", c.Source, c.Name})
				}
			}
			options, replaced = append(options, group...), append(replaced, strings.Join(words(group), " "))
		default:
			options = append(options, o)
		}
	}
	for _, c := range changes {
		switch c.Kind {
		case tighten.CapDrop:
			added = append(added, option{"--cap-drop", "ALL"})
			for _, name := range c.Keep {
				added = append(added, option{"--cap-add", "CAP_" + name})
			}
		case tighten.Seccomp:
			var fd int
			d.Descriptors, fd = d.Descriptors.With([]byte(r.Files[tighten.FilterBPF]))
			flag := "--seccomp"
			if slices.Contains(d.Argv, "--add-seccomp-fd") { // the two cannot be mixed
				flag = "--add-seccomp-fd"
			}
			added = append(added, option{flag, strconv.Itoa(fd)})
			redirect = []string{fmt.Sprintf("%d< %s", fd, shellquote.Join(r.FilterFile(tighten.FilterBPF)))}
		case tighten.ReadOnly:
			if !slices.ContainsFunc(given, func(o option) bool { share, _ := o.share(); return share.Path == c.Name }) {
				added = append(added, option{"--ro-bind", c.Source, c.Name})
			}
		case tighten.Hide:
			if c.Folder {
				added = append(added, option{"--tmpfs", c.Name}, option{"--remount-ro", c.Name})
			} else {
				added = append(added, option{"--ro-bind", "/dev/null", c.Name})
			}
		case tighten.Unset:
			added, unset = append(added, option{"--unsetenv", c.Name}), append(unset, "-u", c.Name)
		case tighten.ReadOnlyRoot:
			last = []option{{"--remount-ro", "/"}}
		case tighten.ReadOnlyProc:
			added = append(added, option{"--remount-ro", "/proc"})
		case tighten.NoNetwork:
			added = append(added, option{"--unshare-net"})
		case tighten.OwnIPC:
			added = append(added, option{"--unshare-ipc"})
		case tighten.OwnPIDs:
			added = append(added, option{"--unshare-pid"})
		case tighten.NewSession:
			added = append(added, option{"--new-session"})
		}
	}
	added = append(added, last...)
	options = append(options, added...)
	if len(unset) > 0 {
		// The workload can read the variables of bwrap's own process in the sandbox.
		unset = append([]string{"env"}, unset...)
		r.Paste("command", "Put this before bwrap:", shellquote.Join(unset...))
	}
	d.Argv = slices.Concat(d.Argv[:d.At], unset, d.Argv[d.At:d.At+1], slices.Concat(options...), program)

	r.Remove("the options of bwrap", removed)
	if len(replaced) > 0 {
		r.Paste("replace", "Put in place of the option that shares the same path:", strings.Join(replaced, "\n"))
	}
	if len(added) > 0 {
		r.Paste("flags", "Add after the other options of bwrap:", tighten.Fill(append(words(added), redirect...), "  ", ` \`))
	}
	r.Save(tighten.FlagsFile, strings.Join(append(words(options), redirect...), " \\\n"))
	return d, nil
}

// words returns the options as a shell takes them, but for the probe's.
func words(options []option) (list []string) {
	for _, o := range options {
		if !command.HasPlaceholder(o) {
			list = append(list, o.String())
		}
	}
	return list
}

func (o option) String() string { return shellquote.Join(o...) }
