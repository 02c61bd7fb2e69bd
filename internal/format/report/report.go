// Package report defines the document that every measuring command yields.
//
// It is a stored format: fields may be added, and none may be renamed, removed
// or given another meaning.
package report

// Schema is the version of the document that this build writes.
const Schema = 1

// Report holds the judged results for a set of targets. It is safe to share:
// it names what leaks, and holds the values only if the user asked for them.
type Report struct {
	Schema int `json:"schema"`
	// Tool is the version of sandgauge that judged the targets.
	Tool        string     `json:"tool,omitempty"`
	AsOf        Date       `json:"as_of"`
	Database    *Database  `json:"database,omitempty"`
	Targets     []Target   `json:"targets"`
	Orderings   []Ordering `json:"orderings,omitempty"`
	Warnings    []string   `json:"warnings,omitempty"`
	ThreatModel string     `json:"threat_model,omitempty"`
	NotChecked  []string   `json:"not_checked,omitempty"`
	// Coverage is set by fleet.
	Coverage *Coverage `json:"coverage,omitempty"`
	// Gate is set by check, diff and a gated audit, and Diff if they were given
	// a baseline.
	Gate *Gate `json:"gate,omitempty"`
	Diff *Diff `json:"diff,omitempty"`
}

// Database describes the advisory data behind axes 1.4 to 1.6.
type Database struct {
	// Date is the oldest of the dates of the targets' engines.
	Date Date `json:"date"`
	// Missing is set if the user named a database that was not there. No gate
	// passes such a report.
	Missing bool `json:"missing,omitempty"`
}

// Settings says who chose the configuration that was measured.
type Settings string

// The sources of a configuration.
const (
	SettingsOurs     Settings = "ours"
	SettingsOperator Settings = "operator"
	SettingsDefaults Settings = "engine-defaults"
)

// Target is one sandbox, or one engine build, and its checks.
type Target struct {
	Name string `json:"name"`
	// OriginalName is its name before a merge told it apart from another.
	OriginalName string   `json:"original_name,omitempty"`
	Driver       string   `json:"driver,omitempty"`
	Settings     Settings `json:"settings,omitempty"`
	// StandIn is set if a part of what the driver speaks to has been tested only
	// as a stand-in. A note says which.
	StandIn bool `json:"stand_in,omitempty"`
	// Launcher says in whose words the remedies are, such as "docker" or "srt".
	Launcher string `json:"launcher,omitempty"`
	// Launch is the launcher's name and those flags that hold no secret.
	Launch []string `json:"launch,omitempty"`
	Host   *Host    `json:"host,omitempty"`
	Engine Engine   `json:"engine"`
	// Stack holds the programs that were seen around the engine.
	Stack []Engine `json:"stack,omitempty"`
	// Linux is set if the kernel of the sandbox's host is known.
	Linux *Linux `json:"linux,omitempty"`
	// Container is the id of a container that was found running.
	Container string `json:"container,omitempty"`
	// Nodes is set for a target of a fleet.
	Nodes *Nodes `json:"nodes,omitempty"`
	// Error says why the target could not be measured in full.
	Error     string    `json:"error,omitempty"`
	Notes     []string  `json:"notes,omitempty"`
	Processes []Process `json:"processes,omitempty"`
	// Recipe adds the layers that a trial showed to work together.
	Recipe *Recipe `json:"recipe,omitempty"`
	// Grants lists all of the host that the workload was seen to reach. The check
	// grant/KIND is unmeasured where the list of that kind may not be whole.
	Grants Grants `json:"grants,omitempty"`
	// Revision is that of the catalog when the target was measured. It tells a
	// check that the release lacked from one that was lost.
	Revision int    `json:"revision,omitempty"`
	Checks   Checks `json:"checks"`
}

// Host is the machine on which a target was measured.
type Host struct {
	OS     string `json:"os"`
	Arch   string `json:"arch"`
	Kernel string `json:"kernel,omitempty"`
	Root   bool   `json:"root"`
}

// Process is one host-side process of a sandbox.
type Process struct {
	Name     string `json:"name"`
	Role     string `json:"role"`
	Threads  int    `json:"threads"`
	Filtered int    `json:"threads_filtered"`
	// The rest is given only for a sandbox that was found running. Layers holds
	// the result of each layer/* check for this process alone, by name.
	PID    int               `json:"pid,omitempty"`
	Layers map[string]Result `json:"layers,omitempty"`
	Tasks  []Thread          `json:"tasks,omitempty"`
}

// Thread is the state of one thread of a Process.
type Thread struct {
	TID  int    `json:"tid"`
	Name string `json:"name"`
	// Seccomp is the mode: 0 none, 1 strict, 2 filtered.
	Seccomp    int  `json:"seccomp"`
	NoNewPrivs bool `json:"no_new_privs"`
	// Capabilities is the permitted set in hexadecimal, as capsh --decode takes it.
	Capabilities string `json:"capabilities"`
	Label        string `json:"label,omitempty"`
}

// Ordering places targets on one axis, best first. Axes are never combined.
type Ordering struct {
	// Axis is the paper's number, "1.1" to "1.6".
	Axis    string `json:"axis"`
	Title   string `json:"title"`
	Measure string `json:"measure"`
	// Kernel is set on axis 1.1, which compares only targets that reach the
	// same kind of kernel.
	Kernel Kernel `json:"kernel,omitempty"`
	// Places holds the names of the targets at each place. Ties share one.
	Places     [][]string `json:"places"`
	Unmeasured []string   `json:"unmeasured,omitempty"`
}
