package evidence

// Inside describes a sandbox in which sandgauge itself ran. Nothing of the host was
// read: Self is a process of the workload, and the Landmarks are the sandbox's files.
type Inside struct {
	// Likely names what seems to run it, and Sign says what gives that away.
	Likely string `json:"likely,omitempty"`
	Sign   string `json:"sign,omitempty"`
	// Engine is the name of report.Engine, if the sign points to just one.
	Engine string `json:"engine,omitempty"`
	// Launcher is that of Target.
	Launcher string `json:"launcher,omitempty"`
	// Machine names the hypervisor under its kernel. That may be the host's.
	Machine string `json:"machine,omitempty"`
	// Quiet is set if nothing was listening in its network, by TCP or UDP.
	Quiet bool `json:"quiet,omitempty"`
}

// FirstNamespaces are the fixed identities of those with which Linux boots:
// include/linux/proc_ns.h.
var FirstNamespaces = map[string]string{
	"ipc": "ipc:[4026531839]", "uts": "uts:[4026531838]", "user": "user:[4026531837]", "pid": "pid:[4026531836]",
}
