package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/findings"
	"github.com/sandgauge/sandgauge/internal/render"
	fake "github.com/sandgauge/sandgauge/internal/test/reporttest"
)

func words(text string) string { return strings.Join(strings.Fields(text), " ") }

func expectWords(t *testing.T, what, text string, want ...string) {
	t.Helper()
	for _, phrase := range want {
		if !strings.Contains(words(text), phrase) {
			t.Errorf("%s lacks %q:\n%s", what, phrase, text)
		}
	}
}

// withGrants gives a target some grants, and counts them as an audit does.
func withGrants(t report.Target, grants ...report.Grant) report.Target {
	t.Grants, t.Checks = grants, slices.Clone(t.Checks)
	for i, c := range t.Checks {
		if c.ID.In(catalog.GrantFamily) && c.Result == report.Measured {
			t.Checks[i].Value = len(t.Grants.OfKind(report.GrantKind(c.Name())))
		}
	}
	return t
}

func agent() report.Target {
	key := report.Grant{Kind: report.FileGrant, Access: report.Read, Name: "~/.ssh/id_ed25519"}
	t := withGrants(
		fake.Clean("agent", report.Check{ID: "reach/credentials", Result: report.Open, Items: report.Grants{key}, Reason: "It can read ~/.ssh/id_ed25519.", Remedy: "Hide it."}),
		report.Grant{Kind: report.FolderGrant, Access: report.Write, Name: "."}, report.Grant{Kind: report.FolderGrant, Access: report.Read, Private: true},
		report.Grant{Kind: report.SocketGrant, Access: report.Connect, Private: true, What: "an SSH agent"}, report.Grant{Kind: "of-a-later-release", Name: "a gadget"},
	)
	assess.SetAnswers(&t)
	return t
}

func TestOneTargetFitsOneScreen(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		sentence := func(label string) string {
			return label + strings.Repeat(" word", rapid.IntRange(0, 70).Draw(rt, "length")) + "."
		}
		target := fake.Any(sentence("name")).Draw(rt, "target")
		for i, c := range target.Checks {
			target.Checks[i].Reason, target.Checks[i].Remedy = sentence("reason-"+c.Name()), sentence("fix-"+c.Name())
		}
		for range rapid.IntRange(0, 12).Draw(rt, "notes") {
			target.Notes = append(target.Notes, sentence("note"))
			target.Grants = append(target.Grants, report.Grant{Kind: rapid.SampledFrom(report.GrantKinds).Draw(rt, "kind"), Name: sentence("grant")})
		}
		if rapid.Bool().Draw(rt, "failed") {
			target.Error = sentence("error")
		}
		r := fake.Of(target)
		r.Warnings = []string{sentence("warning")}
		text := rendered(t, render.Text, r, render.Options{})
		lines := slices.Collect(strings.Lines(text))
		if len(lines) > render.WholeScreen || !strings.Contains(text, "Warning: warning") {
			rt.Fatalf("%d lines:\n%s", len(lines), text)
		}
		if found := findings.Of(target); len(found) > 0 && found[0].Remedy != "" {
			first := words(strings.Join(lines[:min(len(lines), render.FirstScreen)], ""))
			if !strings.Contains(first, "1. "+strings.Fields(found[0].Text)[0]) || !strings.Contains(first, "Fix: "+strings.Fields(found[0].Remedy)[0]) {
				rt.Fatalf("the first screen lacks %+v:\n%s", found[0], text)
			}
		}
	})
}

func TestWhatTheScreenLeavesOutIsNamed(t *testing.T) {
	var open report.Checks
	for _, id := range catalog.IDs(catalog.ReachFamily)[:9] {
		open = append(open, report.Check{ID: id, Result: report.Open, Reason: "Found " + string(id) + strings.Repeat(" word", 20), Remedy: "Close it."})
	}
	r := fake.Of(fake.Clean("a", open...))
	expectWords(t, "the screen", rendered(t, render.Text, r, render.Options{}), "1. Found reach/credentials", "Also: can ")
	details := rendered(t, render.Text, r, render.Options{Details: true})
	for _, c := range open {
		expectWords(t, "--details", details, c.Reason)
	}
}

func TestGrantsReachEveryView(t *testing.T) {
	one, several := fake.Of(agent()), fake.Of(agent(), fake.Clean("b"), fake.Clean("c"), fake.Clean("d"))
	fleet := *several
	fleet.Coverage = &report.Coverage{Measured: 4, Of: 4}
	for name, text := range map[string]string{
		"one target": rendered(t, render.Text, one, render.Options{}), "several": rendered(t, render.Text, several, render.Options{}),
		"inspect": rendered(t, render.Running, several, render.Options{}), "fleet": rendered(t, render.Fleet, &fleet, render.Options{}),
		"markdown": strings.ReplaceAll(rendered(t, render.Markdown, several, render.Options{}), `\`, ""), "html": rendered(t, render.HTML, several, render.Options{}),
	} {
		expectWords(t, name, text, "the project (.)", "1 unnamed folder", "an SSH agent", "a gadget", "~/.ssh/id_ed25519", "Hide it.")
		for _, q := range catalog.Questions() {
			if name != "inspect" || !q.ID.In(catalog.MatrixFamily) {
				expectWords(t, name, text, strings.Fields(q.Question.Label)[0])
			}
		}
	}
}

func TestEveryFormatHasAllThatSurroundsASandbox(t *testing.T) {
	target := agent()
	for _, c := range []report.Check{
		{ID: catalog.MemoryLimit, Result: report.Limited, Value: 2048}, fake.Is(catalog.Landlock, report.Applied),
		{ID: catalog.ReachCredentials, Result: report.Open, Reason: "It can read one key and 1 more.", Items: report.Grants{{Kind: report.FileGrant, Name: "~/.netrc"}}},
		{ID: "kernel-cve/CVE-2099-7", Result: report.Affected, Advisory: &report.Advisory{Summary: "A race in pipes."}},
		report.Missing(catalog.Ceiling, "Run as root."),
	} {
		target.Checks = append(target.Checks.Where(func(other report.Check) bool { return other.ID != c.ID }), c)
	}
	target.Linux = &report.Linux{Release: "6.1.0", Holes: &report.Holes{Listed: 1, Update: "Update the kernel."}}
	for name, write := range map[string]render.Func{"text": render.Text, "markdown": render.Markdown, "html": render.HTML, "sarif": render.SARIF, "junit": render.JUnit} {
		text := rendered(t, write, fake.Of(target), render.Options{Details: true})
		limit := map[bool]string{false: "2 gib of memory", true: "2048"}[name == "junit"]
		expectWords(t, name, strings.ToLower(text), "an ssh agent", "unnamed folder", "~/.netrc", limit, "landlock", "cve-2099-7", "run as root.")
		if name != "sarif" && name != "junit" {
			expectWords(t, name, text, "A race in pipes.", "Update the kernel.")
		}
	}
}

func TestWhatCanBeWrittenCanBeRead(t *testing.T) {
	r := fake.Of(withGrants(fake.Clean("a"), report.Grant{Kind: report.FolderGrant, Access: report.Write, Name: "~"}))
	expectWords(t, "markdown", rendered(t, render.Markdown, r, render.Options{}), `(\~) | only what it can write | nothing`)
	if shut := strings.Count(rendered(t, render.HTML, r, render.Options{}), `class="arrow shut"`); shut != 2 {
		t.Errorf("the page shuts %d ways, want those of sockets and of privileges", shut)
	}
}

func TestNothingIsSaidOnlyOfAWholeInventory(t *testing.T) {
	ways := func(write render.Func, target report.Target) int {
		text := rendered(t, write, fake.Of(target), render.Options{})
		return strings.Count(text, "nothing of the host") + strings.Count(text, `class="arrow shut"`)
	}
	if text, page := ways(render.Text, fake.Clean("a")), ways(render.HTML, fake.Clean("a")); text != 1 || page != 4 {
		t.Errorf("of a tight sandbox, the text says nothing %d times, and the page shuts %d ways", text, page)
	}
	failed := fake.Clean("a")
	failed.Error = "It was cut short."
	unsure := map[string]report.Target{"a failure": failed, "the first release": fake.Without(fake.Clean("a"), "grant/")}
	for _, kind := range report.GrantKinds {
		id := catalog.GrantFamily.ID(string(kind))
		unsure["no "+string(id)], unsure["an unlisted "+string(id)] = fake.Clean("a", report.Missing(id, "")), fake.Clean("a", report.Measure(id, 1, ""))
	}
	for name, target := range unsure {
		if text := rendered(t, render.Text, fake.Of(target), render.Options{}); strings.Contains(text, "nothing of the host") || strings.Contains(text, "no file, socket") && !strings.Contains(words(text), "Also has ?") || ways(render.HTML, target) == 4 {
			t.Errorf("with %s, it is said to be given nothing", name)
		}
	}
}

func TestEnginesThatAllReadNoAreToldApart(t *testing.T) {
	build := func(name string, escapes, lesser int, changed ...report.Check) report.Target {
		t := fake.Clean(name, append(changed,
			report.Check{ID: fake.CVE, Result: report.Affected, Advisory: &report.Advisory{Class: report.ClassEscape, FixedIn: "2"}},
			report.Measure(catalog.EscapeCount, escapes, ""), report.Measure(catalog.CVECount, escapes+lesser, ""))...)
		assess.SetAnswers(&t)
		return t
	}
	r := fake.Of(build("container", 4, 0, report.Measure(catalog.EngineKernel, "host", ""), fake.Is(catalog.Seccomp, report.Off)), build("sentry", 1, 5))
	expectWords(t, "the text", rendered(t, render.Text, r, render.Options{}),
		"container NO 1 unfixed escape; no seccomp filter still NO", "sentry NO 1 unfixed escape caveats",
		"sentry (1 escape in 6 CVEs) > container (4 escapes in 4 CVEs)", "What takes an upgrade 1. ", "What settings can fix 2. container: ")
	expectWords(t, "the page", rendered(t, render.HTML, r, render.Options{}), "no seccomp filter. Once upgraded: still NO", "1 unfixed escape. Once upgraded: caveats")
}

func TestContainersGoByTheirNames(t *testing.T) {
	var targets []report.Target
	for i := range 2 {
		target := fake.Clean(fmt.Sprint("3f2a9c", i))
		target.Container = target.Name + "ffff"
		targets = append(targets, target)
		r := fake.Of(targets...)
		expectWords(t, "the text", rendered(t, render.Running, r, render.Options{Containers: map[string]string{"3f2a9c0ffff": "shop-web-1"}}), "shop-web-1")
		if r.Targets[0].Name != "3f2a9c0" {
			t.Error("the name got into the report")
		}
	}
}
