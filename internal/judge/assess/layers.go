package assess

import (
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/seccomp"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

func layers(s *sandbox) report.Checks {
	var checks report.Checks
	for _, l := range []struct {
		id      report.ID
		title   string
		offered bool
		judge   func(*sandbox) report.Check
	}{
		{catalog.Seccomp, "seccomp", s.Features.Seccomp, filterLayer},
		{catalog.AppArmor, "AppArmor", s.Features.AppArmor, appArmorLayer},
		{catalog.SELinux, "SELinux", s.Features.SELinux != "", seLinuxLayer},
		{catalog.UserNamespace, "user namespaces", s.Features.UserNS, userNSLayer},
		{catalog.CapDrop, "", true, capDropLayer},
		{catalog.NoNewPrivs, "", true, noNewPrivsLayer},
		{catalog.PidsMax, "pids controller", s.Features.Pids, pidsLayer},
	} {
		var c report.Check
		switch {
		case !l.offered && s.onThisHost():
			c = report.Check{Result: report.Skipped, Reason: sprintf("This host has no %s.", l.title)}
		case s.subject == nil:
			c = report.Missing("", s.unseen())
		default:
			c = l.judge(s)
		}
		c.Inherited = c.Inherited && s.Running == nil // we did not start it
		if c.ID = l.id; c.Inherited {
			c.Reason += " It was inherited from sandgauge's own process."
		}
		checks = append(checks, c)
	}
	return checks
}

func applied(inherited bool, reason string) report.Check {
	return report.Check{Result: report.Applied, Inherited: inherited, Reason: reason}
}

func off(reason string) report.Check { return report.Check{Result: report.Off, Reason: reason} }

// everyThread reports whether all threads of the subject pass a test.
func (s *sandbox) everyThread(test func(evidence.Thread) bool) bool {
	return !slices.ContainsFunc(s.subject.Threads, func(t evidence.Thread) bool { return !test(t) })
}

// seccompLayer wants a filter that refuses something: one that allows all is
// in mode 2 like any other.
func seccompLayer(s *sandbox) report.Check {
	lacking := func(reason string) report.Check {
		return off(strings.TrimSpace(reason + " " + engine.Named(s.Engine.Name).Unfiltered))
	}
	if reason := s.unfiltered(); reason != "" {
		return lacking(reason)
	}
	inherited := !s.everyThread(s.ownFilter)
	on := sprintf("Every thread of %s has a filter", s.subjectName())
	if arch, err := seccomp.ParseArch(s.Host.Arch); err == nil && len(s.subject.Stacks) > 0 {
		for _, stack := range s.subject.Stacks {
			if refuses, err := seccomp.Refuses(stack, arch); err != nil {
				return report.Missing("", sentence("the filters could not be analysed: "+err.Error()))
			} else if !refuses {
				return lacking(on + ", but it refuses nothing.")
			}
		}
		return applied(inherited, on+" that refuses calls.")
	}
	for _, p := range catalog.Primitives {
		if s.subject.Role == evidence.Workload && s.refusedByFilter(p, s.Guest.Item(catalog.PrimitivesStep, p.Name)) {
			return applied(inherited, sprintf("%s, which refused %s.", on, p.Name))
		}
	}
	if s.subject.EngineFilter && !inherited {
		return applied(false, on+", which the engine installed. Its rules were not read.")
	}
	return report.Missing("", sentence(on+", but whether that refuses anything is not known: "+s.subject.StacksUnread))
}

func labelLayer(s *sandbox, confines func(label string) bool, title string) report.Check {
	label := s.subject.Threads[0].Label
	switch {
	case !s.everyThread(func(t evidence.Thread) bool { return t.Label != "" }):
		return report.Missing("", "This user may not read the process's security label. Run as root.")
	case !s.everyThread(func(t evidence.Thread) bool { return confines(t.Label) }):
		return off(sprintf("%s does not confine every thread of %s; the leader is %s.", title, s.subjectName(), short(label)))
	}
	return applied(label == s.selfThread().Label, sprintf("Confined as %s.", short(label)))
}

func appArmorLayer(s *sandbox) report.Check {
	return labelLayer(s, func(label string) bool {
		// Ubuntu's unprivileged_userns only takes capabilities from a namespace.
		return (strings.HasSuffix(label, " (enforce)") || strings.HasSuffix(label, " (kill)")) && !strings.HasPrefix(label, "unprivileged_userns ")
	}, "AppArmor")
}

var unconfinedTypes = []string{"spc_t", "container_runtime_t", "kernel_t", "init_t", "initrc_t", "sysadm_t", "rpm_script_t", "virtd_t"}

func seLinuxLayer(s *sandbox) report.Check {
	if s.Features.SELinux != "enforcing" {
		return off("SELinux is permissive on this host.")
	}
	return labelLayer(s, func(label string) bool {
		f := strings.Split(label, ":") // user:role:type:level
		return len(f) >= 3 && !strings.Contains(f[2], "unconfined") && !slices.Contains(unconfinedTypes, f[2])
	}, "SELinux")
}

// userNamespace describes the subject's, and says whether the subject is the
// host's root or could become it. A map is public where the namespace's identity
// is not, and one that differs from ours is of another namespace.
func (s *sandbox) userNamespace() (own, rootInReach bool) {
	shared, known := s.shares("user")
	own = known && !shared || !known && !slices.Equal(s.subject.UIDMap, s.Self.UIDMap)
	mapsRoot := slices.ContainsFunc(s.subject.UIDMap, func(r evidence.IDRange) bool { return r.Outside == 0 })
	if !own {
		return false, mapsRoot || len(s.subject.UIDMap) == 0
	}
	// With an empty map a process is still who it was. systemd's PrivateUsers=
	// maps root too, which is harmless to a user who cannot change ids.
	return true, !s.everyThread(func(t evidence.Thread) bool {
		return !slices.Contains(t.UIDs, 0) && (!mapsRoot || t.NoNewPrivs && t.CapPermitted&capSetUID == 0)
	})
}

// isRootInside reports whether the subject is root as its own user namespace numbers it.
func (s *sandbox) isRootInside() bool {
	return slices.ContainsFunc(s.subject.UIDMap, func(r evidence.IDRange) bool {
		return r.Inside == 0 && !s.everyThread(func(t evidence.Thread) bool { return !slices.Contains(t.UIDs, r.Outside) })
	})
}

func userNSLayer(s *sandbox) report.Check {
	switch own, rootInReach := s.userNamespace(); {
	case !rootInReach:
		is := " is in a user namespace"
		if s.isRootInside() {
			is = " is root in a user namespace"
		}
		return applied(!own, sentence(s.subjectName()+is+", and cannot be the host's root there"))
	case own:
		return off(sentence(s.subjectName() + " has a user namespace, but is the host's root in it or can become so"))
	}
	return off(sentence(s.subjectName() + " is in the host's user namespace"))
}

func capDropLayer(s *sandbox) report.Check {
	held, attainable := s.caps()
	switch own, rootInReach := s.userNamespace(); {
	case own && !rootInReach:
		reason := sprintf("The capabilities of %s count only in its own user namespace.", s.subjectName())
		if held != 0 {
			reason += sprintf(" There it holds %s.", prose.Some(held.Names(), 4))
		}
		return applied(false, reason)
	case held&capSysAdmin != 0:
		return off(sentence(s.subjectName() + " holds CAP_SYS_ADMIN"))
	case attainable&capSysAdmin != 0:
		return off(sentence(s.subjectName() + " could regain CAP_SYS_ADMIN through a set-user-ID program"))
	}
	self := s.selfThread()
	inherited := self.CapPermitted&capSysAdmin == 0 && (self.NoNewPrivs || self.CapBounding&capSysAdmin == 0)
	return applied(inherited, sentence(s.subjectName()+" neither holds CAP_SYS_ADMIN nor can regain it"))
}

func noNewPrivsLayer(s *sandbox) report.Check {
	if !s.everyThread(func(t evidence.Thread) bool { return t.NoNewPrivs }) {
		return off(sprintf("It is not set on every thread of %s.", s.subjectName()))
	}
	return applied(s.selfThread().NoNewPrivs, sprintf("It is set on every thread of %s.", s.subjectName()))
}

func pidsLayer(s *sandbox) report.Check {
	limit := s.subject.Pids
	switch {
	case limit.Cgroup != "" && liftsOwnLimits(s):
		return off("The workload can write the host's cgroups, and so lift its limit.")
	case limit.Cgroup != "":
		c := applied(limit == s.Self.Pids, sprintf("At most %d tasks, set on the cgroup %s.", limit.Max, short(limit.Cgroup)))
		c.Value = limit.Max
		return c
	case !limit.Known:
		return report.Missing("", "Its cgroup is not visible from here. Run sandgauge on the host itself.")
	}
	return off("No cgroup above it limits the number of tasks.")
}
