package catalog

import "github.com/sandgauge/sandgauge/internal/report"

// upstreamEntries describes axes 1.4 to 1.6.
var upstreamEntries = []Entry{
	{
		ID: "cve/*", Axis: "1.4",
		Scale:  Scale{{report.NotAffected}, {report.Unknown}, {report.Affected}},
		What:   "Whether one published advisory affects this build of the engine.",
		Why:    "A known flaw in the engine is the cheapest way out of a sandbox.",
		Limits: "It goes by version and recorded backports; nothing is exploited.",
		Remedy: "Upgrade the engine to a release that has the fix.",
	},
}
