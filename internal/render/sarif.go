package render

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// mostAlerts is the most results that GitHub code scanning takes in one run.
const mostAlerts = 25_000

// fingerprintKey is our own. GitHub's upload works out primaryLocationLineHash from
// the file, and warns of any other value there.
const fingerprintKey = "sandgaugeFinding/v1"

// The levels of SARIF, gravest first.
var levels = []string{"error", "warning", "note"}

type sarifText struct {
	Text     string `json:"text"`
	Markdown string `json:"markdown,omitempty"`
}

type sarifRule struct {
	ID         string         `json:"id"`
	Short      sarifText      `json:"shortDescription"`
	Full       sarifText      `json:"fullDescription"`
	Help       sarifText      `json:"help"`
	Properties map[string]any `json:"properties"`
}

type sarifRegion struct {
	StartLine   int `json:"startLine"`
	StartColumn int `json:"startColumn"`
	EndLine     int `json:"endLine"`
	EndColumn   int `json:"endColumn"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region sarifRegion `json:"region"`
	} `json:"physicalLocation"`
}

type sarifResult struct {
	RuleID       string            `json:"ruleId"`
	RuleIndex    int               `json:"ruleIndex"`
	Level        string            `json:"level"`
	Message      sarifText         `json:"message"`
	Locations    []sarifLocation   `json:"locations"`
	Fingerprints map[string]string `json:"partialFingerprints"`
}

type sarifNotice struct {
	Level   string    `json:"level"`
	Message sarifText `json:"message"`
}

// alert is a result before it has a rule and a place.
type alert struct {
	target, level, text string
	check               report.ID
	// line is that of the policy's rule, and variant tells apart two alerts on
	// one check.
	line    int
	variant string
}

// SARIF writes version 2.1.0, as GitHub code scanning wants it. With a gate,
// the alerts are what did not pass. Without one, they are the bad results and
// what was not measured.
func SARIF(w io.Writer, r *report.Report, opt Options) error {
	alerts, notices := reportAlerts(r), sarifNotices(r)
	if r.Gate != nil {
		alerts = gateAlerts(r.Gate)
	}
	slices.SortStableFunc(alerts, func(a, b alert) int { return slices.Index(levels, a.level) - slices.Index(levels, b.level) })
	if len(alerts) > mostAlerts {
		notices = append(notices, notice("warning", fmt.Sprintf("The %d least grave results were left out: GitHub takes %d.", len(alerts)-mostAlerts, mostAlerts)))
		alerts = alerts[:mostAlerts]
	}

	rules, results := []sarifRule{}, make([]sarifResult, 0, len(alerts))
	index, seen := map[string]int{}, map[[sha256.Size]byte]int{}
	for _, a := range alerts {
		id := Plain(string(a.check))
		if _, ok := index[id]; !ok {
			index[id], rules = len(rules), append(rules, ruleFor(id))
		}
		// The result and the line stay out of it, so that an alert lives on.
		sum := sha256.Sum256([]byte(a.target + "\x00" + string(a.check) + "\x00" + a.variant))
		seen[sum]++
		results = append(results, sarifResult{
			RuleID: id, RuleIndex: index[id], Level: a.level, Message: message(a.text), Locations: []sarifLocation{a.location(opt)},
			Fingerprints: map[string]string{fingerprintKey: fmt.Sprintf("%x:%d", sum[:8], seen[sum])},
		})
	}

	driver := map[string]any{"name": "sandgauge", "informationUri": "https://github.com/sandgauge/sandgauge", "rules": rules}
	if r.Tool != "" {
		driver["version"] = Plain(r.Tool)
	}
	ran := !slices.ContainsFunc(r.Targets, func(t report.Target) bool { return t.Error != "" })
	run := map[string]any{
		"tool": map[string]any{"driver": driver}, "results": results,
		"invocations": []any{map[string]any{"executionSuccessful": ran, "toolExecutionNotifications": notices}},
	}
	if r.Gate != nil {
		run["properties"] = map[string]any{"gate": r.Gate.Status}
	}
	return writeJSON(w, map[string]any{"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": []any{run}})
}

var messageEscapes = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

// message keeps text from being read as a link or a placeholder, which SARIF
// has even in plain text (sections 3.11.5 and 3.11.6).
func message(text string) sarifText { return sarifText{Text: messageEscapes.Replace(Plain(text))} }

func notice(level, text string) sarifNotice { return sarifNotice{level, message(text)} }

// sarifNotices holds what is worth knowing and is no alert.
func sarifNotices(r *report.Report) []sarifNotice {
	notices := []sarifNotice{}
	add := func(level string, texts ...string) {
		for _, text := range texts {
			notices = append(notices, notice(level, text))
		}
	}
	add("warning", r.Warnings...)
	var given grouped
	for _, t := range r.Targets {
		if ran(t) {
			given.add(t.Name, surroundingsSentence(t))
		}
	}
	for _, s := range given.sentences {
		add("note", nameList(given.targets[s])+": "+s)
	}
	if r.Gate != nil {
		add("warning", r.Gate.Warnings...)
		add("note", Headline(r)+" "+Against(r))
		// GitHub ignores SARIF's suppressions, so as results these would be open alerts.
		for _, q := range r.Gate.With(report.Waived) {
			add("note", Sentence(r.Gate, q))
		}
	}
	if r.Diff != nil {
		for _, c := range r.Diff.Changes {
			add("note", ChangeSentence(c))
		}
		for _, cause := range Causes(r) {
			add("note", CausesTitle(r.Diff)+": "+cause)
		}
	}
	return notices
}

func gateAlerts(g *report.Gate) []alert {
	var alerts []alert
	for _, q := range g.With(report.Failed, report.Unproven) {
		alerts = append(alerts, alert{target: q.Target, check: q.Check, level: "error", text: Sentence(g, q), line: q.Line, variant: string(q.Origin)})
	}
	return alerts
}

func reportAlerts(r *report.Report) []alert {
	var alerts []alert
	for _, t := range r.Targets {
		if t.Error != "" {
			alerts = append(alerts, alert{target: t.Name, check: report.GateTarget, level: "error", text: t.Name + " gave no result. " + t.Error})
		}
		for _, c := range t.Checks {
			if level := levelOf(c); level != "" && (t.Error == "" || c.Result != report.Unmeasured) {
				alerts = append(alerts, alert{target: t.Name, check: c.ID, level: level, text: checkSentence(t, c)})
			}
		}
	}
	return alerts
}

func checkSentence(t report.Target, c report.Check) string {
	return join(fmt.Sprintf("%s %s: %s.", t.Name, c.ID, c.Describe()), closed(c.Reason), listed(t, c), fixStep(c.Remedy))
}

// closed ends a reason such as "EPERM" with a full stop, for more to follow.
func closed(reason string) string {
	if reason == "" {
		return ""
	}
	return strings.TrimSuffix(reason, ".") + "."
}

// levelOf returns how grave a check is, or nothing if it is no alert.
func levelOf(c report.Check) string {
	severity := catalog.SeverityOf(c)
	if severity == catalog.NotKnown && catalog.Informational(c.ID) {
		return ""
	}
	return map[catalog.Severity]string{catalog.NotKnown: "note", catalog.Inherent: "note", catalog.Bad: "warning", catalog.Grave: "error"}[severity]
}

func ruleFor(id string) sarifRule {
	e, known := EntryFor(report.ID(id))
	if !known {
		e = catalog.Entry{What: "A check that this sandgauge does not know.", Remedy: "Upgrade sandgauge."}
	}
	var help []string
	for _, part := range explanation(e) {
		help = append(help, part[0]+": "+part[1])
	}
	family, _, _ := strings.Cut(id, "/")
	const mostRunes = 1000 // GitHub takes 1,024 in a description
	return sarifRule{
		ID: id, Short: message(fmt.Sprintf("Sandbox isolation: %.200s", id)), Full: message(fmt.Sprintf("%.*s", mostRunes, join(e.What, e.Why))),
		Help:       sarifText{Text: strings.Join(help, "\n"), Markdown: explanationMarkdown(e)},
		Properties: map[string]any{"tags": slices.Compact([]string{"security", family})},
	}
}

// location is where the target is defined, else the policy's rule. An alert
// without one is not shown, so the last resort is a file that may not exist.
func (a alert) location(opt Options) sarifLocation {
	var at Location
	if opt.Locate != nil && (a.target != "" || opt.PolicyPath == "") {
		at = opt.Locate(a.target)
	}
	if at.Path == "" {
		at = Location{cmp.Or(opt.PolicyPath, "sandgauge.yaml"), 1}
		if opt.PolicyPath != "" {
			at.Line = max(a.line, 1)
		}
	}
	uri := url.URL{Path: at.Path}
	if strings.HasPrefix(at.Path, "/") {
		uri.Scheme = "file"
	}
	var l sarifLocation
	l.Physical.Artifact.URI, l.Physical.Region = uri.String(), sarifRegion{at.Line, 1, at.Line, 2}
	return l
}
