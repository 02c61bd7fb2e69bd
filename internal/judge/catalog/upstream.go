package catalog

import "github.com/sandgauge/sandgauge/internal/format/report"

// This file describes axes 1.4 to 1.6.

var advisoryScale = Scale{{report.NotAffected}, {report.Unknown}, {report.Affected}}

var cveFamily = Family{Name: CVEFamily, Traits: Traits{Axis: "1.4", Scale: advisoryScale, Source: Upstream}, Quiet: true, Entries: []Entry{
	{
		ID:     CVEFamily.Every(),
		What:   "Whether one published advisory affects this build of the engine.",
		Why:    "A known flaw in the engine is the cheapest way out of a sandbox.",
		Limits: "It goes by version and recorded backports; nothing is exploited.",
		Remedy: "Upgrade the engine to a release that has the fix.",
	},
}}

// AdvisoryClass is a kind of flaw, and the check that counts it.
type AdvisoryClass struct {
	ID report.ID
	// Class is that of report.Advisory, and empty for none.
	Class, counts string
}

// AdvisoryClasses lists the paper's classes, then ours.
var AdvisoryClasses = []AdvisoryClass{
	{EscapeCount, report.ClassEscape, "advisories that let a workload cross to the host"},
	{"history/host-leak", "HostLeak", "advisories that disclose data of the host"},
	{"history/host-dos", "HostDoS", "advisories that let a workload degrade the host"},
	{"history/peer-dos", "PeerDoS", "advisories that let a workload degrade another sandbox"},
	{"history/internal-esc", "InternalEsc", "advisories that raise privilege inside the sandbox"},
	{"history/other", "other", "advisories that fit no class, such as an attack by a local host user"},
	{"history/unclassified", "", "advisories that nobody has classed yet"},
}

// historyFamily counts advisories. A count is the engine's, not the build's, and
// moves with the calendar, so it is never a regression.
func historyFamily() Family {
	f := Family{Name: HistoryFamily, Traits: Traits{Axis: "1.4", Scale: measured, Source: Upstream}, Quiet: true}
	for _, class := range append([]AdvisoryClass{{ID: CVECount, counts: "advisories of every class"}}, AdvisoryClasses...) {
		f.Entries = append(f.Entries, Entry{
			ID:     class.ID,
			What:   "The engine's " + class.counts + ", first disclosed in the last 24 months.",
			Why:    "It shows what kinds of flaw the engine's design has let through.",
			Limits: "A count follows scrutiny as much as quality. An engine with no CVE ever is unmeasured. The host kernel's are under kernel-cve/*.",
		})
	}
	return f
}

var cadenceFamily = Family{Name: CadenceFamily, Traits: Traits{Axis: "1.5", Scale: measured, Source: Upstream}, Quiet: true, Entries: []Entry{
	{
		ID: CadenceVerdict, Traits: Traits{Scale: Scale{{report.Current}, {report.Moderate}, {report.Frozen, report.Opaque, report.WontFix}}},
		What:   "Whether this build keeps up with upstream's fixes. frozen: a fix has been out for over 90 days, or the pin has not moved for over 365. moderate: any other CVE affects it. current: none does. opaque: the pin is not public. wont-fix: the distribution declines the fix.",
		Why:    "A fix protects only those who run it.",
		Limits: "It is of the engine alone. The host's kernel is judged by kernel/holes.",
		Remedy: "Upgrade the engine, and keep its pin moving.",
	},
	{
		ID:     DaysSinceBump,
		What:   "Days since a product last changed the engine version that it ships.",
		Why:    "A pin that nobody moves collects unfixed flaws.",
		Limits: "Only the product's git history tells: see sandgauge pin.",
	},
	{
		ID:     ReleasesMissed,
		What:   "Upstream releases above this version, on every branch, pre-releases aside.",
		Why:    "The further behind a build is, the harder the upgrade on the day it is needed.",
		Limits: "It is a lower bound on a day after the release table ends.",
	},
	{
		ID:     DaysUnpatched,
		What:   "Days since the release of the oldest fix that this build lacks.",
		Why:    "It is how long the flaw could have been closed and was not.",
		Limits: "A flaw with no released fix adds no days.",
	},
	{
		ID: DisclosureModel, Value: Text,
		What:   "How upstream discloses flaws: coordinated, silent-fix-first, uncoordinated or mixed.",
		Why:    "The lag measures speed only where disclosure comes before the fix.",
		Limits: "It is the model of at least two thirds of the advisories with a dated fix, else mixed.",
	},
	{
		ID:     UpstreamLag,
		What:   "The median of the days from disclosure to the first fixed release, over all the engine's advisories.",
		Why:    "It bounds how soon a fix can be had.",
		Limits: "Read it beside cadence/model: it is 0 by construction when coordinated, and negative after silent fixes.",
	},
	{
		ID:     UpstreamLagP95,
		What:   "The 95th percentile of the upstream lag, by nearest rank.",
		Why:    "The slow cases are the ones that hurt.",
		Limits: "With fewer than 20 advisories it is the extreme value.",
	},
	{
		ID:     UpstreamLagCount,
		What:   "How many advisories the upstream lag rests on.",
		Why:    "A percentile of three values says little.",
		Limits: "An advisory with no dated fix is left out.",
	},
	{
		ID: RestartDue, Value: Alarm, Harm: HarmUnpatched,
		What:   "1 if the sandbox runs a binary that has since been replaced on disk, else 0.",
		Why:    "An upgrade does nothing for sandboxes that were started before it.",
		Limits: "It is seen only for a running sandbox on this host.",
		Remedy: "Restart the sandbox.",
	},
}}

var fuzzingFamily = Family{Name: FuzzingFamily, Traits: Traits{Axis: "1.6", Scale: measured, Source: Upstream}, Quiet: true, Entries: []Entry{
	{
		ID: FuzzingTier, Value: LowerIsBetter,
		What:   "1: a continuous public fuzzer with a dashboard. 2: harnesses that upstream does not run continuously, or OSS-Fuzz alone. 3: no fuzzer.",
		Why:    "Fuzzing finds memory and parsing flaws before attackers do.",
		Limits: "Private fuzzing is invisible, so the tier is a lower bound on the effort.",
		Remedy: "Ask upstream for continuous fuzzing, or weigh its absence when choosing an engine.",
	},
	{
		ID:     CreditedCVEs,
		What:   "How many CVEs of the last 24 months have a fix commit that credits a fuzzer.",
		Why:    "It shows whether the fuzzer finds what matters.",
		Limits: "Silent fixes pull it towards zero.",
	},
	{
		ID: NobodyLooked, Value: LowerIsBetter,
		What:   "1 if the engine has no advisory and no fuzzer, else 0.",
		Why:    "Where nobody is known to have looked, no CVEs means neither safe nor unsafe.",
		Limits: "Outside studies and private audits are not counted.",
		Remedy: "Do not read the empty CVE history as evidence; confine the engine's process.",
	},
	{
		ID:     HarnessCount,
		What:   "Source files that hold a fuzz harness, outside vendored code.",
		Why:    "Without a harness nobody can fuzz the code as it changes.",
		Limits: "One file may hold many targets. Harnesses kept in another repository are not seen.",
	},
	{
		ID: FuzzingInCI, Value: Text,
		What:   "The most that the project's CI does with a fuzzer: none, builds, smoke, runs or scheduled.",
		Why:    "A harness that is only compiled finds nothing.",
		Limits: "It is read from the CI files and the scripts that they call; conditions on jobs are not evaluated.",
	},
	{
		ID:     OSSFuzz,
		What:   "1 if the project is enrolled in OSS-Fuzz, else 0.",
		Why:    "OSS-Fuzz runs the harnesses that upstream does not.",
		Limits: "Being listed does not show that the build still works.",
	},
	{
		ID:     Syzbot,
		What:   "1 if syzbot fuzzes the project, else 0.",
		Why:    "syzbot runs continuously and publishes what it finds.",
		Limits: "The dashboard itself is not consulted.",
	},
	{
		ID:     CreditedCommits,
		What:   "Commits of the last 24 months that say a fuzzer found what they fix.",
		Why:    "Most of what a fuzzer finds never gets a CVE.",
		Limits: "It goes by the wording of commit messages.",
	},
}}

var pinFamily = Family{Name: PinFamily, Traits: Traits{Axis: "1.5", Scale: measured, Source: Upstream}, Quiet: true, Entries: []Entry{
	{
		ID: PinValue, Value: Text,
		What:   "The engine that a product's repository pins, as it is written there.",
		Why:    "It is what a default install of the product gets.",
		Limits: "A setting at build or run time can override it.",
	},
	{
		ID: PinVersion, Value: Text,
		What:   "The upstream release that the pin names.",
		Why:    "Only upstream's numbers can be held against its advisories.",
		Limits: "A fork's own numbers, a moving branch or another program's tag is unmeasured.",
	},
	{
		ID: PinSince, Value: Text,
		What:   "The day on which the pinned value last changed on the branch.",
		Why:    "The days since the bump are counted from it.",
		Limits: "A shallow clone shows only that it is no later than its oldest commit.",
	},
}}

var pinHistoryFamily = Family{Name: PinHistoryFamily, Traits: Traits{Axis: "1.5", Scale: measured, Source: Upstream}, Quiet: true, Entries: []Entry{
	{
		ID:     PinHistoryFamily.Every(),
		What:   "One commit that changed the pin or moved it, named by its day and id.",
		Why:    "It shows how regularly the product follows upstream.",
		Limits: "Only first parents are followed, so a change dates from its merge.",
	},
}}

var harnessFamily = Family{Name: HarnessFamily, Traits: Traits{Axis: "1.6", Scale: measured, Source: Upstream}, Quiet: true, Entries: []Entry{
	{
		ID:     HarnessFamily.Every(),
		What:   "One file with a fuzz harness, and its kind.",
		Why:    "It shows which part of the engine can be fuzzed.",
		Limits: "It was not built or run.",
	},
}}
