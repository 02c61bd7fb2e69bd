package catalog

import "github.com/sandgauge/sandgauge/internal/format/report"

var matrixFamily = Family{Name: MatrixFamily, Traits: Traits{Scale: answerScale, Source: Derived}, Quiet: true, Entries: []Entry{
	{
		ID: ResistsEscape, Question: &Question{Label: "Resists escape", Rule: escape, Mixed: []report.ID{
			ExposureFamily.Every(), ReachFamily.Every(), CVEFamily.Every(), EngineKernel, EngineClass, Seccomp, Ceiling, FuzzingTier, EscapeCount,
		}},
		What:   "Does it resist escape? It qualifies with no Escape CVE in 24 months, and continuous fuzzing or a seccomp ceiling under 100. It does not if the workload reaches the host kernel unfiltered, a grave exposure or reach is open, or a full Escape CVE affects this build.",
		Why:    "An escape gives hostile code the host.",
		Limits: "It goes by what is known and measured. It is no proof that there is no way out.",
		Remedy: "Close the exposures, upgrade the engine, and put a filter or another kernel between the workload and the host.",
	},
	{
		ID: HidesHost, Question: &Question{Label: "Hides the host", Rule: recon},
		What:   "Does it hide the host? It qualifies with none of the paper's 28 leaks, has caveats with 1 or 2, and does not qualify with more. A leak among our additions is a caveat.",
		Why:    "What hostile code learns of the host tells it which exploit to bring.",
		Limits: "Timing and other side channels are not probed.",
		Remedy: "Fix the leaks that come from configuration. Those of a shared kernel go only with gVisor or a microVM.",
	},
	{
		ID: CanBeHardened, Question: &Question{Label: "Can be hardened", Rule: hardening, OfEngine: true},
		What:   "Can it be hardened? It qualifies if every layer is on or can be added, has caveats if 1 or 2 cannot, and does not qualify if more cannot.",
		Why:    "Layers around the engine contain an escape from it.",
		Limits: "It says what can be added, not what is on. Read it beside the layer/* checks.",
		Remedy: "Choose an engine or a product that lets you add the missing layers.",
	},
	{
		ID: IsPatched, Traits: Traits{Source: Upstream}, Question: &Question{Label: "Engine patched", Rule: patching, OfEngine: true},
		What:   "Is the engine patched? It qualifies if cadence/verdict is current, and has caveats if that is moderate.",
		Why:    "A published flaw is open to anyone who reads the advisory.",
		Limits: "It is of the engine alone. The host's kernel is judged by containment/kernel.",
		Remedy: "Upgrade the engine.",
	},
}}

var engineFamily = Family{Name: EngineFamily, Traits: Traits{Scale: measured, Source: Derived}, Quiet: true, Entries: []Entry{
	{
		ID: EngineName, Value: Text,
		What:   "The engine that was seen to run the sandbox.",
		Why:    "A launcher or a runtime class can advertise one engine and start another.",
		Limits: "It is told from the sandbox's processes, so only on the sandbox's own host.",
	},
	{
		ID: EngineVersion, Value: Text,
		What:   "The engine's upstream version.",
		Why:    "It decides which advisories apply.",
		Limits: "A program found through a process is asked for its version only if nobody but root could have put it there. One inside a container is never asked.",
	},
	{
		ID: EngineClass, Value: Text,
		Ranked: [][]string{{string(report.MicroVM), string(report.UserspaceKernel)}, {string(report.Container)}, {string(report.NoIsolation)}},
		What:   "The kind of isolation: container, userspace-kernel, microvm or none.",
		Why:    "It decides what stands between the workload and the host.",
		Limits: "Landlock cannot be seen from outside, so a sandbox that has nothing else reads as none.",
	},
	{
		ID: EngineKernel, Value: Text,
		Ranked: [][]string{{string(report.GuestKernel), string(report.EngineKernel)}, {string(report.HostKernel)}},
		What:   "Whose kernel answers the workload's system calls: guest, userspace or host.",
		Why:    "On the host's kernel, one kernel bug is an escape.",
		Limits: "A kernel that cannot be identified is judged as the host's.",
		Remedy: "Run the workload under gVisor or in a microVM.",
	},
}}
