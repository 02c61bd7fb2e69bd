package assess

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// verdict is an answer to one question, and the sentence that decided it.
type verdict struct {
	result         report.Result
	reason, remedy string
}

var cellOrder = []report.Result{report.Qualifies, report.WithCaveats, report.DoesNotQualify}

// worst returns the first of the worst verdicts.
func worst(verdicts ...verdict) verdict {
	return slices.MaxFunc(verdicts, func(a, b verdict) int {
		return cmp.Compare(slices.Index(cellOrder, a.result), slices.Index(cellOrder, b.result))
	})
}

// world resolves what was not measured: all in the sandbox's favour, or all
// against it. A cell is decided only if both worlds give the same answer.
type world struct {
	report.Checks
	grim bool
	// live adds this project's rules to the paper's.
	live bool
	// doubts collects the unmeasured checks that the answer rested on.
	doubts *report.Checks
}

// either returns what is assumed of a bad fact that a check leaves open.
func (w world) either(c report.Check) bool {
	*w.doubts = append(*w.doubts, c)
	return w.grim
}

// atLeast reports whether a count, of which less is better, reaches n.
func (w world) atLeast(c report.Check, n int) bool {
	if low, high := c.Bounds(); low >= n || high < n {
		return low >= n
	}
	return w.either(c)
}

var questions = []struct {
	id     string
	answer func(world) verdict
}{
	{"matrix/escape", escape}, {"matrix/recon", recon}, {"matrix/hardening", hardening}, {"matrix/patching", patching},
}

// Matrix answers the four questions for a live sandbox, from its other checks.
func Matrix(checks report.Checks) report.Checks { return matrix(checks, true) }

// PaperMatrix answers them by the paper's rules alone.
func PaperMatrix(checks report.Checks) report.Checks { return matrix(checks, false) }

// SetMatrix puts a live target's matrix, judged afresh, at the head of its
// checks. A target that failed gets no good cell.
func SetMatrix(t *report.Target) {
	rest := t.Checks.Where(func(c report.Check) bool { return !strings.HasPrefix(c.ID, "matrix/") })
	cells := Matrix(rest)
	for i, c := range cells {
		if t.Error != "" && c.Result != report.DoesNotQualify {
			cells[i] = report.Missing(c.ID, noResult)
		}
	}
	t.Checks = slices.Concat(cells, rest)
}

func matrix(checks report.Checks, live bool) report.Checks {
	var cells report.Checks
	for _, q := range questions {
		var doubts report.Checks
		best := q.answer(world{checks, false, live, new(report.Checks)})
		grim := q.answer(world{checks, true, live, &doubts})
		c := report.Check{ID: q.id, Result: best.result, Reason: best.reason, Remedy: best.remedy}
		if best.result != grim.result {
			c.Result, c.Best, c.Worst, c.Reason = report.Unmeasured, best.result, grim.result, doubts[0].Reason
		}
		if live && checks.Get("engine/class").Text() == string(report.NoIsolation) && c.Result != report.DoesNotQualify {
			c = report.Check{ID: q.id, Result: report.DoesNotQualify, Reason: notASandbox}
			if q.id == "matrix/hardening" || q.id == "matrix/patching" {
				c = report.Missing(q.id, notASandbox)
			}
		}
		cells = append(cells, c)
	}
	return cells
}

// unfilteredHost reports whether the workload reaches the host's kernel with no
// filter in between.
func (w world) unfilteredHost() bool {
	kernel, filter := w.Get("engine/kernel"), w.Get("layer/seccomp")
	switch {
	case filter.Result == report.Applied, kernel.Result == report.Measured && kernel.Text() != string(report.HostKernel):
		return false
	case kernel.Result != report.Measured:
		return w.either(kernel)
	case filter.Result == report.Unmeasured:
		return w.either(filter)
	}
	return true
}

func escape(w world) verdict {
	if !w.live {
		return paperEscape(w)
	}
	if w.Get("engine/class").Text() == string(report.NoIsolation) {
		return verdict{report.DoesNotQualify, notASandbox, "Run the workload under an engine."}
	}
	// The gravest come first, since the first of the worst gives the reason.
	var verdicts []verdict
	for _, entry := range catalog.All() {
		if !strings.HasPrefix(entry.ID, "exposure/") {
			continue
		}
		c := w.Get(entry.ID)
		if c.Result == report.Open || c.Result == report.Unmeasured && w.either(c) {
			v := verdict{report.WithCaveats, c.Reason, c.Remedy}
			if c.Grave || c.Result == report.Unmeasured && entry.Grave {
				v.result = report.DoesNotQualify
			}
			verdicts = append(verdicts, v)
		}
	}
	if w.unfilteredHost() {
		verdicts = append(verdicts, verdict{report.DoesNotQualify, "The workload reaches the host kernel with no seccomp filter.", w.Get("layer/seccomp").Remedy})
	}
	if c, found := w.openEscape(); found {
		verdicts = append(verdicts, verdict{report.DoesNotQualify, sprintf("%s, an escape, affects this build.", c.Name()), c.Remedy})
	}
	return worst(append(verdicts, paperEscape(w))...)
}

// openEscape returns a full Escape CVE that affects the build.
func (w world) openEscape() (report.Check, bool) {
	// An engine that the database does not cover has no fuzzing tier either.
	if tier := w.Get("fuzzing/tier"); tier.Result == report.Unmeasured && w.either(tier) {
		return tier, true
	}
	cves := w.Family("cve")
	for _, c := range slices.Backward(cves) {
		if c.Result == report.Affected && c.FullEscape() {
			return c, true
		}
	}
	for _, c := range cves {
		unclassified := c.Advisory == nil || c.Advisory.Class == "unclassified"
		c.Reason = sprintf("%s may be an escape that affects this build. %s", c.Name(), c.Reason)
		if c.Result != report.NotAffected && (unclassified || c.FullEscape()) && w.either(c) {
			return c, true
		}
	}
	return report.Check{}, false
}

func paperEscape(w world) verdict {
	escapes, tier, ceiling := w.Get("history/escape"), w.Get("fuzzing/tier"), w.Get("surface/ceiling")
	if escapes.Result == report.Unmeasured && tier.Result == report.Measured {
		return verdict{report.WithCaveats, "The engine has no published CVE, so its history is unmeasured.", ""}
	}
	low, _ := escapes.Bounds()
	switch {
	case w.atLeast(escapes, 3) && w.unfilteredHost():
		return verdict{report.DoesNotQualify, sprintf("%s in 24 months, and no filter before the host kernel.", prose.Count(low, "Escape CVE")), ""}
	case w.atLeast(escapes, 1):
		reason := sprintf("%s in 24 months", prose.Count(low, "Escape CVE"))
		if cves := w.Family("cve"); len(cves) > 0 && len(cves.With(report.NotAffected)) == len(cves) {
			reason += "; none affects this build"
		}
		return verdict{report.WithCaveats, reason + ".", ""}
	case !w.atLeast(tier, 2):
		return verdict{report.Qualifies, "No Escape CVE in 24 months, and upstream fuzzes continuously.", ""}
	case ceiling.Result != report.Unbounded && !w.atLeast(ceiling, 100):
		return verdict{report.Qualifies, "No Escape CVE in 24 months, and a seccomp ceiling under 100.", ""}
	}
	return verdict{report.WithCaveats, "No Escape CVE in 24 months, but neither continuous fuzzing nor a seccomp ceiling under 100.", ""}
}

// byCount grades a count as the paper grades both leaks and blocked layers.
func (w world) byCount(c report.Check) report.Result {
	switch {
	case w.atLeast(c, 3):
		return report.DoesNotQualify
	case w.atLeast(c, 1):
		return report.WithCaveats
	}
	return report.Qualifies
}

func recon(w world) verdict {
	leaks, extra := w.Get("leakage/count"), w.Get("leakage/extra")
	v := verdict{result: w.byCount(leaks), reason: leaks.Reason}
	if w.live && v.result == report.Qualifies && w.atLeast(extra, 1) {
		v.result = report.WithCaveats
	}
	if low, _ := extra.Bounds(); w.live && low > 0 {
		v.reason += " Of our additions, " + extra.Reason
	}
	var causes []string
	for _, c := range w.Family("leak").With(report.Leak) {
		if w.live && c.Cause != "" {
			causes = append(causes, strings.NewReplacer("-", " ", "vmm", "VMM").Replace(c.Cause))
		}
	}
	if len(causes) > 0 {
		v.reason += " Cause: " + list(causes) + "."
	}
	return v
}

// BlockedLayers counts the layers that cannot be added: the paper's not-exposed
// cells. A layer that was not tried widens the count.
func BlockedLayers(checks report.Checks) report.Check {
	var layers report.Checks
	for _, entry := range catalog.All() {
		if strings.HasPrefix(entry.ID, "layer/") {
			layers = append(layers, checks.Get(entry.ID))
		}
	}
	blocked, untried, unknown := layers.With(catalog.Blocked...), layers.With(report.Off), layers.With(report.Unmeasured)
	reason := "Every layer that this host has is on, or can be added."
	switch {
	case len(unknown) > 0:
		reason = unknown[0].Reason
	case len(untried) > 0:
		reason = "Adding the layers that are off was not tried."
	case len(blocked) > 0:
		reason = ""
	}
	if len(blocked) > 0 {
		reason = strings.TrimSpace(sprintf("Cannot be added: %s. %s", list(blocked.Names()), reason))
	}
	return report.Between("", len(blocked), len(blocked)+len(untried)+len(unknown), reason)
}

func hardening(w world) verdict {
	blocked := BlockedLayers(w.Checks)
	return verdict{result: w.byCount(blocked), reason: blocked.Reason}
}

func patching(w world) verdict {
	c := w.Get("cadence/verdict")
	result := c.Result
	if result == report.Unmeasured {
		if result = cmp.Or(c.Best, report.Current); w.either(c) {
			result = cmp.Or(c.Worst, report.Frozen)
		}
	}
	v := verdict{report.DoesNotQualify, c.Reason, c.Remedy}
	switch result {
	case report.Current:
		v.result = report.Qualifies
	case report.Moderate:
		v.result = report.WithCaveats
	}
	return v
}
