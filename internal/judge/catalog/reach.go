package catalog

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// This file describes what a sandbox is given, and how bad each thing is.

// The families of what a sandbox is given.
const (
	ReachFamily      report.Family = "reach"
	GrantFamily      report.Family = "grant"
	ProtectionFamily report.Family = "protection"
)

// The checks of what is within reach.
const (
	ReachCredentials    report.ID = "reach/credentials"
	ReachProjectSecrets report.ID = "reach/project-secrets"
	ReachEnvironment    report.ID = "reach/environment"
	ReachStartupFiles   report.ID = "reach/startup-files"
	ReachProjectHooks   report.ID = "reach/project-hooks"
	ReachSockets        report.ID = "reach/sockets"
	ReachTerminal       report.ID = "reach/terminal"
	ReachHostIPC        report.ID = "reach/host-ipc"
	ReachKernelFiles    report.ID = "reach/kernel-files"
	WritableGrants      report.ID = "grant/writable"
	Landlock            report.ID = "protection/landlock"
	ReadOnlySystem      report.ID = "protection/read-only-system"
)

// CauseNotCollected marks a check that is unmeasured because the evidence is of a
// release that did not have it.
const CauseNotCollected = "not-collected"

// CauseUnlistedRules marks a count of shares that is unmeasured only because Landlock
// or a security module may allow more than the places that were tried.
const CauseUnlistedRules = "unlisted-rules"

const (
	confirmed   = "The probe opens and closes what it finds, and reads no byte. Under inspect it goes by modes and owners, and sees neither Landlock nor AppArmor."
	knownPlaces = " A place that the catalog does not know shows only as part of a grant; add yours in sandgauge.yaml."
)

func reachFamily() Family {
	return Family{Name: ReachFamily, Label: "Within reach", Traits: Traits{Scale: closedOrOpen, Since: 1}, Entries: slices.Concat(reachEntries, networkEntries())}
}

var reachEntries = []Entry{
	{
		ID: ReachCredentials, Harm: HarmSecret,
		What:   "Whether a key, token or password store of the host can be read, wherever it is mounted and however it is linked.",
		Why:    "Whoever reads it can act as you, from anywhere, long after the sandbox is gone.",
		Limits: confirmed + " A copy of a secret is not recognised." + knownPlaces,
		Remedy: "Share only the project's folder, or hide these files from the sandbox. Replace any key that untrusted code has had within reach.",
	},
	{
		ID: ReachProjectSecrets, Harm: HarmProject,
		What:   "Whether the project's own secrets can be read: .env, a key file, a token in .git/config, a secret that is mounted for the workload, or a key in a home of its image.",
		Why:    "They are shared along with the code, often without a thought.",
		Limits: confirmed + " In an image, only the commonest key files are looked for, by name." + knownPlaces,
		Remedy: "Move them out of the shared folder or the image, or hide them from the sandbox.",
	},
	{
		ID: ReachEnvironment, Harm: HarmProject,
		What:   "Whether a variable looks like a secret: one of the workload's, or of an earlier process in the sandbox whose variables it can read.",
		Why:    "Every program in the sandbox gets them, and logs and crash reports often repeat them.",
		Limits: "It goes by the name alone. No value is kept.",
		Remedy: "Start the launcher with an empty environment (env -i), and pass only what the workload needs.",
	},
	{
		ID: ReachStartupFiles, Grave: true,
		What:   "Whether something that the host will run or trust can be written, made, or replaced through a folder above it: a shell's start-up file, authorized_keys, cron, a unit, a folder on PATH, git's or an agent's settings.",
		Why:    "What is written there runs outside the sandbox, at the next login or command.",
		Limits: confirmed + knownPlaces,
		Remedy: "Share these read-only, or not at all. Protecting one file is not enough while its folder can be written.",
	},
	{
		ID: ReachProjectHooks, Harm: HarmSecret,
		What:   "Whether the project has something that runs unasked, and it can be changed: a repository's hooks or .git/config, an editor's tasks, .envrc, an agent's settings.",
		Why:    "Your next git command, or opening the folder, runs it outside the sandbox.",
		Limits: confirmed + " A writable project can also be given hooks that it does not have yet, and its code can be changed: review it before you run it.",
		Remedy: "Mount these read-only over the writable project, and .git as a whole; or give the sandbox a copy of the project.",
	},
	{
		ID: ReachSockets, Grave: true,
		What:   "Whether a live socket of the host can be connected to, by path or abstract. It is grave if the server runs commands: a runtime, a service manager, a terminal multiplexer, X11, an editor.",
		Why:    "A server trusts whoever reaches its socket, and acts outside the sandbox.",
		Limits: "The attempt is one that the kernel ends after its checks, so no server sees it, and what a server would refuse is not known. A socket that was bound in another network namespace is found only at a known place, or at the top of a mount.",
		Remedy: "Remove the mount that holds the socket, and give the sandbox its own network namespace. Mounting a socket read-only does not help.",
	},
	{
		ID: ReachTerminal, Grave: true,
		What:   "Whether the workload stays in its caller's session, and so keeps the terminal when there is one. It is grave if it could type into it.",
		Why:    "It can read what you type. With TIOCSTI it can also leave a command for your shell to run.",
		Limits: "The probe is never given a terminal, so the answer is the same in CI as in a shell.",
		Remedy: "Start the workload in a session of its own, as setsid does.",
	},
	{
		ID:     ReachHostIPC,
		What:   "Whether the workload shares the host's IPC namespace.",
		Why:    "It can then read and change the shared memory and queues of its user's programs.",
		Limits: "A shared /dev/shm is a folder, and is listed among the grants.",
		Remedy: "Give the sandbox its own IPC namespace.",
	},
	{
		ID: ReachKernelFiles, Grave: true,
		What:   "Whether the host's /sys or cgroups can be written. It is grave if the workload can lift its own limits.",
		Why:    "They set the host's devices and every sandbox's limits.",
		Limits: "A few files of each mount stand for the rest. Nothing is written.",
		Remedy: "Mount /sys and /sys/fs/cgroup read-only, and give the sandbox its own cgroup namespace.",
	},
}

var grantWords = map[report.GrantKind]string{
	report.FolderGrant:     "folders of the host that are mounted, shared with a guest, or led to by an inherited descriptor",
	report.FileGrant:       "single files of the host that are mounted or inherited",
	report.SocketGrant:     "live sockets of the host that can be connected to",
	report.DeviceGrant:     "devices beyond the harmless few, with those that mknod would give",
	report.CapabilityGrant: "capabilities that are held on the host, or can be regained",
	report.UserGrant:       "grants of being the host's root, or of being able to become it",
	report.NamespaceGrant:  "namespaces that are shared with the host, and kernel files that are left unmasked",
	report.VariableGrant:   "variables that look like secrets",
	report.NetworkGrant:    "interfaces, classes of route and proxies",
}

func grantFamily() Family {
	f := Family{Name: GrantFamily, Traits: Traits{Scale: measured, Since: 1}, Quiet: true}
	add := func(id report.ID, counted string) {
		f.Entries = append(f.Entries, Entry{
			ID: id, Value: LowerIsBetter, What: "The number of " + counted + ". The report's grants name them.",
			Why:    "All that is given is listed, known to the catalog or not. A baseline fails on one more, and on read turned to write.",
			Limits: "What the engine made for this sandbox alone is left out. It is unmeasured where the list may not be whole.",
			Remedy: "Take the grant away, or save a new baseline if the workload needs it.",
		})
	}
	for _, kind := range report.GrantKinds {
		add(GrantFamily.ID(string(kind)), grantWords[kind])
	}
	add(WritableGrants, "folders and files of the host that can be written")
	return f
}

var protectionFamily = Family{Name: ProtectionFamily, Traits: Traits{Scale: Scale{{report.Applied}, {report.Off}}, Since: 1}, Quiet: true, Entries: []Entry{{
	ID: Landlock, Traits: Traits{NeedsProbe: true}, Optional: true,
	What:   "Whether Landlock confines the workload. It stands beside the paper's seven layers, and is not counted among them.",
	Why:    "It takes files, ports and signals away with no namespace and no privilege.",
	Limits: "Its rules cannot be read. What it refuses shows as closed in the other checks.",
	Remedy: "Have the launcher apply Landlock rules before it starts the workload.",
}, {
	ID: ReadOnlySystem, Optional: true,
	What:   "Whether the workload cannot write to the top of its own tree, its /etc or its folders of programs.",
	Why:    "Whatever it changes there holds for each later command in the same sandbox.",
	Limits: "Only those folders are tried, and not each file in them. A change to the host's own is judged by exposure/host-root.",
	Remedy: "Make its root read-only, and give it a tmpfs for what it must write.",
}}}

// ProgramFolders decide what a sandbox's later commands run.
var ProgramFolders = []string{"/", "/etc", "/bin", "/usr/bin", "/usr/local/bin"}
