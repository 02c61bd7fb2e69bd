package profile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// containerProfile is the OCI form with Docker's and Podman's additions. Moby's
// own loader is of no use here: it knows only the running machine's architecture.
type containerProfile struct {
	DefaultAction   string
	DefaultErrnoRet *uint16
	DefaultErrno    string
	Architectures   []string
	ArchMap         []struct {
		Architecture     string
		SubArchitectures []string
	}
	Syscalls []containerRule
}

type containerRule struct {
	Name               string
	Names              []string
	Action             string
	ErrnoRet           *uint16
	Errno              string
	Args               []specs.LinuxSeccompArg
	Includes, Excludes selector
}

type selector struct {
	Caps, Arches []string
	MinKernel    string
}

var containerActions = map[string]seccomp.Action{
	"SCMP_ACT_ALLOW": seccomp.Allow, "SCMP_ACT_LOG": seccomp.Log, "SCMP_ACT_TRACE": seccomp.Trace,
	"SCMP_ACT_NOTIFY": seccomp.UserNotif, "SCMP_ACT_ERRNO": seccomp.Errno, "SCMP_ACT_TRAP": seccomp.Trap,
	"SCMP_ACT_KILL": seccomp.KillThread, "SCMP_ACT_KILL_THREAD": seccomp.KillThread, "SCMP_ACT_KILL_PROCESS": seccomp.KillProcess,
}

var containerOperators = map[string]operator{
	"SCMP_CMP_EQ": equal, "SCMP_CMP_NE": notEqual, "SCMP_CMP_LT": less, "SCMP_CMP_LE": atMost,
	"SCMP_CMP_GT": greater, "SCMP_CMP_GE": atLeast, "SCMP_CMP_MASKED_EQ": maskedEqual,
}

// containerArches maps the architectures that cannot run beside ours to "".
func containerArches() map[string]seccomp.Arch {
	arches := map[string]seccomp.Arch{
		"SCMP_ARCH_X86_64": seccomp.AMD64, "SCMP_ARCH_X32": seccomp.X32, "SCMP_ARCH_X86": seccomp.I386,
		"SCMP_ARCH_AARCH64": seccomp.ARM64, "SCMP_ARCH_ARM": seccomp.ARM,
	}
	for name := range strings.FieldsSeq(`MIPS MIPS64 MIPS64N32 MIPSEL MIPSEL64 MIPSEL64N32 PPC PPC64 PPC64LE
		S390 S390X PARISC PARISC64 RISCV64 LOONGARCH64 M68K SH SHEB`) {
		arches["SCMP_ARCH_"+name] = ""
	}
	return arches
}

func parseOCI(text []byte, native seccomp.Arch) (*Profile, error) {
	var config struct {
		Linux struct{ Seccomp *containerProfile }
	}
	if err := unmarshal(text, &config); err != nil {
		return nil, err
	}
	p := &Profile{Format: OCI}
	c := config.Linux.Seccomp
	if c == nil || c.DefaultAction == "" && len(c.Syscalls) == 0 {
		p.Filters = []seccomp.Named{{Name: containerName}}
		return p, nil
	}
	// A runtime ignores what Docker and Podman have added to the format.
	c.ArchMap, c.DefaultErrno = nil, ""
	for i, r := range c.Syscalls {
		c.Syscalls[i] = containerRule{Names: r.Names, Action: r.Action, ErrnoRet: r.ErrnoRet, Args: r.Args}
	}
	if err := c.addTo(p, native, nil); err != nil {
		return nil, fmt.Errorf("linux.seccomp.%w", err)
	}
	return p, nil
}

const containerName = "container"

func parseContainer(text []byte, opts Options) (*Profile, error) {
	var c containerProfile
	if err := unmarshal(text, &c); err != nil {
		return nil, err
	}
	p, defaults := &Profile{Format: Docker}, dockerCaps
	if c.DefaultErrno != "" { // only Podman names its errors
		p.Format, defaults = Podman, podmanCaps
	}
	held, err := capabilities(strings.Fields(defaults), opts.Caps)
	if err != nil {
		return nil, err
	}
	selecting := map[string]bool{}
	for _, r := range c.Syscalls {
		for _, name := range slices.Concat(r.Includes.Caps, r.Excludes.Caps) {
			if held[name] {
				selecting[name] = true
			}
		}
	}
	p.Caps = slices.Sorted(maps.Keys(selecting))
	if err := c.addTo(p, opts.Arch, held); err != nil {
		return nil, err
	}
	return p, nil
}

func (c *containerProfile) addTo(p *Profile, native seccomp.Arch, held map[string]bool) (err error) {
	set := ruleSet{multiplex: true}
	if set.fallback, err = containerAction("defaultAction", c.DefaultAction, c.DefaultErrnoRet, c.DefaultErrno); err != nil {
		return err
	}
	if set.arches, err = c.arches(native); err != nil {
		return err
	}
	for i, r := range c.Syscalls {
		rules, err := r.rules(fmt.Sprintf("syscalls[%d]", i))
		if err != nil {
			return err
		}
		if r.applies(native, held) {
			set.rules = append(set.rules, rules...)
		}
	}
	if err := p.add(containerName, set); err != nil {
		return fmt.Errorf("syscalls: %w", err)
	}
	return nil
}

// arches returns the native architecture, which libseccomp always includes, and
// those of its family that the profile names.
func (c *containerProfile) arches(native seccomp.Arch) ([]seccomp.Arch, error) {
	if len(c.Architectures) > 0 && len(c.ArchMap) > 0 {
		return nil, errors.New(`archMap: cannot be used together with "architectures"`)
	}
	known, names, place := containerArches(), c.Architectures, "architectures"
	for i, entry := range c.ArchMap {
		if known[entry.Architecture] == native {
			names, place = entry.SubArchitectures, fmt.Sprintf("archMap[%d].subArchitectures", i)
			break
		}
	}
	listed := map[seccomp.Arch]bool{native: true}
	for i, name := range names {
		arch, err := lookup(fmt.Sprintf("%s[%d]", place, i), "architecture", name, known)
		if err != nil {
			return nil, err
		}
		listed[arch] = true
	}
	return slices.DeleteFunc(native.Family(), func(a seccomp.Arch) bool { return !listed[a] }), nil
}

// containerAction needs the error number only to tell a rule from the default,
// so it knows just the names that profiles use. Any other stands for one number.
func containerAction(place, name string, number *uint16, errno string) (seccomp.Action, error) {
	action, err := lookup(place, "action", name, containerActions)
	if action != seccomp.Errno && action != seccomp.Trace {
		return action, err
	}
	const eperm, other = 1, 4095
	data := uint64(eperm)
	if errno != "" {
		data, _ = strconv.ParseUint(errno, 10, 16)
		data = cmp.Or(data, map[string]uint64{"EPERM": eperm, "EACCES": 13, "EINVAL": 22, "ENOSYS": 38}[errno], other)
	} else if number != nil {
		data = uint64(*number)
	}
	return action | seccomp.Action(data), nil
}

// applies takes the kernel to be newer than any minKernel.
func (r *containerRule) applies(native seccomp.Arch, held map[string]bool) bool {
	goarch := map[seccomp.Arch]string{seccomp.AMD64: "amd64", seccomp.ARM64: "arm64"}[native]
	in, out := r.Includes, r.Excludes
	excluded := out.MinKernel != "" || slices.Contains(out.Arches, goarch) ||
		slices.ContainsFunc(out.Caps, func(name string) bool { return held[name] })
	return !excluded && (len(in.Arches) == 0 || slices.Contains(in.Arches, goarch)) &&
		!slices.ContainsFunc(in.Caps, func(name string) bool { return !held[name] })
}

func (r *containerRule) rules(place string) ([]rule, error) {
	action, err := containerAction(place+".action", r.Action, r.ErrnoRet, r.Errno)
	if err != nil {
		return nil, err
	}
	names := r.Names
	switch {
	case r.Name != "" && len(names) > 0:
		return nil, fmt.Errorf(`%s: has both "name" and "names"`, place)
	case r.Name != "":
		names = []string{r.Name}
	case names == nil:
		return nil, fmt.Errorf(`%s: "names" is missing`, place)
	}
	var conditions []condition
	tested := map[uint]bool{}
	for i, arg := range r.Args {
		place := fmt.Sprintf("%s.args[%d]", place, i)
		c := condition{index: arg.Index, value: arg.Value}
		if c.operator, err = lookup(place+".op", "operator", string(arg.Op), containerOperators); err != nil {
			return nil, err
		}
		if c.operator == maskedEqual {
			c.mask, c.value = arg.Value, arg.ValueTwo
		}
		if err := c.check(place); err != nil {
			return nil, err
		}
		conditions, tested[arg.Index] = append(conditions, c), true
	}
	if len(tested) == len(conditions) {
		return []rule{{names, action, conditions}}, nil
	}
	// libseccomp cannot test an argument twice in a rule, so runc and crun then
	// make a rule of each condition: "and" becomes "or".
	var rules []rule
	for _, c := range conditions {
		rules = append(rules, rule{names, action, []condition{c}})
	}
	return rules, nil
}
