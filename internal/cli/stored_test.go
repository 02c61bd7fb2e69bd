package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sandgauge/sandgauge/internal/collect/target"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/files/stored"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// These open what users stored with an earlier release. A failure means that a
// change needs a migration: the samples stay as they are.

// sampleDay is when the sets were written.
const sampleDay = " --as-of 2026-12-25"

// storedSamples returns a desk that holds a copy of the first set.
func storedSamples(t *testing.T) desk {
	t.Helper()
	return storedSet(t, "1")
}

// eachSet runs a test on a copy of each set.
func eachSet(t *testing.T, test func(t *testing.T, d desk)) {
	t.Helper()
	for _, set := range []string{"1", "2"} {
		t.Run(set, func(t *testing.T) { test(t, storedSet(t, set)) })
	}
}

func storedSet(t *testing.T, set string) desk {
	t.Helper()
	from, _ := filepath.Abs("testdata/stored/" + set)
	d := newDesk(t)
	if err := os.CopyFS(".", os.DirFS(from)); err != nil {
		t.Fatal(err)
	}
	return d
}

func (d desk) read(name string) []byte {
	d.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		d.Fatal(err)
	}
	return data
}

// lost returns the places at which now lacks a value of was, or has another.
func lost(at string, was, now any) (places []string) {
	switch was := was.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for key, value := range was {
			places = append(places, lost(at+"."+key, value, now[key])...)
		}
	case []any:
		now, _ := now.([]any)
		if len(now) != len(was) {
			return []string{fmt.Sprintf("%s had %d items, and has %d", at, len(was), len(now))}
		}
		for i := range was {
			places = append(places, lost(fmt.Sprintf("%s[%d]", at, i), was[i], now[i])...)
		}
	default:
		if was != now {
			return []string{fmt.Sprintf("%s was %v, and is %v", at, was, now)}
		}
	}
	return places
}

// expectWhole wants every value of a JSON file in what was read from it.
func (d desk) expectWhole(name string, read any) {
	d.Helper()
	written, err := json.Marshal(read)
	if err != nil {
		d.Fatal(err)
	}
	var trees [2]any
	for i, text := range [][]byte{d.read(name), written} {
		dec := json.NewDecoder(bytes.NewReader(text))
		dec.UseNumber() // an inode number does not fit a float
		if err := dec.Decode(&trees[i]); err != nil {
			d.Fatal(err)
		}
	}
	for _, place := range lost(name, trees[0], trees[1]) {
		d.Error(place)
	}
}

func (d desk) document(name string) stored.Document {
	d.Helper()
	doc, err := stored.Parse(name, d.read(name))
	if err != nil {
		d.Fatal(err)
	}
	return doc
}

func TestLossIsNoticed(t *testing.T) {
	was := map[string]any{"a": []any{1, 2}, "b": "x", "c": true}
	if places := lost("", was, map[string]any{"a": []any{1, 3}, "c": true, "new": 1}); len(places) != 2 {
		t.Error(places)
	}
}

func TestStoredReportsOpenWhole(t *testing.T) {
	eachSet(t, func(_ *testing.T, d desk) {
		hardened, _ := filepath.Glob("harden.json") // the first set has none
		for _, name := range append(hardened, "report.json", "baseline.json", "inspect.json") {
			d.expectWhole(name, json.RawMessage(d.run("report --format json "+name, 0)))
			for _, format := range formatNames() {
				d.run("report "+name+" --output out --format "+format, 0)
			}
		}
		d.run("diff baseline.json baseline.json"+sampleDay, 0, "No change.")
	})
}

func TestStoredEvidenceOpensWhole(t *testing.T) {
	eachSet(t, func(t *testing.T, d desk) {
		d.expectWhole("evidence.json", d.document("evidence.json").Evidence)

		// It is still judged as it was. The database moves on, and the matrix with it.
		d.run("report evidence.json --format json --output again.json"+sampleDay, 0)
		again := d.document("again.json").Report
		for i, target := range d.document("report.json").Report.Targets {
			for _, family := range []string{"engine", "primitive", "surface", "exposure", "leak", "layer", "reach", "grant", "limit", "protection"} {
				for _, was := range target.Checks.Family(report.Family(family)) {
					if now := again.Targets[i].Checks.Get(was.ID); now.Result != was.Result || now.Value != was.Value {
						t.Errorf("%s: %+v became %+v", target.Name, was, now)
					}
				}
			}
		}
	})
}

func TestStoredReadingsOpenWhole(t *testing.T) {
	eachSet(t, func(t *testing.T, d desk) {
		readings, err := stored.LoadReadings("readings.json")
		if err != nil {
			t.Fatal(err)
		}
		d.expectWhole("readings.json", readings)
	})
}

func TestStoredPolicyGivesTheSameVerdict(t *testing.T) {
	eachSet(t, func(t *testing.T, d desk) {
		d.run("check report.json --policy policy.yaml --baseline baseline.json --format json --output again.json"+sampleDay, exitGate)
		verdicts := func(name string) (all []string) {
			for _, r := range d.document(name).Report.Gate.Requirements {
				all = append(all, fmt.Sprintln(r.Target, r.Check, r.Status, r.Origin, r.Line))
			}
			return all
		}
		// A pattern may come to match more checks.
		now := verdicts("again.json")
		for _, was := range verdicts("report.json") {
			if !slices.Contains(now, was) {
				t.Errorf("no longer: %s", was)
			}
		}
	})
}

func TestStoredConfigOpensWhole(t *testing.T) {
	storedSamples(t)
	c, _, err := config.Load("sandgauge.yaml", target.Drivers())
	if err != nil {
		t.Fatal(err)
	}
	want := []config.Target{
		{Name: "line", Launch: strings.Fields("bwrap --unshare-all --ro-bind {} /p --proc /proc /p"), Timeout: 90 * time.Second},
		{Name: "list", Launch: []string{"unshare", "--user", "{}"}},
		{Name: "patched", Driver: "runc", Path: "/opt/runc", Flags: []string{"--debug"}, Patch: "/etc/agent/patch.json"},
		{Name: "guest", Driver: "qemu", Kernel: "/boot/guest", Flags: []string{"-sandbox", "on"}},
		{Name: "jailed", Driver: "firecracker", Jailer: strings.Fields("jailer --uid 123 --gid 100")},
		{Name: "container", Driver: "docker", Image: "agent:1", Runtime: "runsc", Flags: []string{"--cap-drop=ALL"}},
		{Name: "pod", Driver: "kubernetes", RuntimeClass: "gvisor", Namespace: "agents", Manifest: "/etc/agent/pod.yaml", Container: "agent"},
		{Name: "product", Driver: "daytona", Product: config.Product{
			URL: "https://daytona.example/api", SandboxURL: "https://proxy.daytona.example/toolbox", CA: "/etc/agent/ca.pem", Readings: "/etc/agent/node.json",
		}},
	}
	if diff := cmp.Diff(want, c.Targets); diff != "" {
		t.Error(diff)
	}
}

func TestStoredDatabaseOpensWhole(t *testing.T) {
	d := storedSamples(t)
	db, err := upstream.Decode(d.read("db.json"))
	if err != nil {
		t.Fatal(err)
	}
	d.expectWhole("db.json", db)

	// It holds advisories.yaml, which must also still be read on its own.
	for variable, file := range map[string]string{databaseVariable: "db.json", advisoriesVariable: "advisories.yaml"} {
		t.Setenv(variable, file)
		d.run("engine crun@1.29 bubblewrap@0.8.1"+sampleDay, 0, "CVE-2026-99901", "SAMPLE-2")
		if out := d.run("engine runc@1.1.5"+sampleDay, 0); strings.Contains(out, "CVE-2024-45310") {
			t.Errorf("%s: the withdrawn advisory is back", file)
		}
		t.Setenv(variable, "")
	}
}

func TestStoredPlacesAndEndpointsOpenWhole(t *testing.T) {
	storedSet(t, "2")
	c, _, err := config.Load("sandgauge.yaml", target.Drivers())
	if err != nil {
		t.Fatal(err)
	}
	want := []config.Target{
		{Name: "agent", Driver: "compose", Files: []string{"/srv/app/compose.yaml"}, Service: "agent"},
		{
			Name: "tight", Dial: []string{"[::1]:9"},
			Launch: strings.Fields("bwrap --unshare-all --cap-drop ALL --new-session --ro-bind {} /p --proc /proc --remount-ro /proc --remount-ro / /p"),
		},
		{Name: "dev", Driver: "devcontainer", Files: []string{"/srv/app/.devcontainer.json"}},
		{Name: "twin", Driver: "docker", Like: "web"},
		{Name: "coder", Driver: "codex", Flags: []string{"-P", ":workspace"}},
	}
	if diff := cmp.Diff(want, c.Targets); diff != "" {
		t.Error(diff)
	}
	p := c.Places
	got := slices.Concat(c.Dial, p.Credentials[0].Paths, p.ProjectSecrets[0].Paths, p.StartupFiles[0].Paths, p.ProjectHooks[0].Paths, p.Sockets[0].Paths, p.Sockets[1].Paths)
	if strings.Join(got, " ") != "127.0.0.1:9 ~/.acme ./conf/secret.ini /etc/acme/start.d ./.acme/hooks /run/acme.sock @acme-keys" {
		t.Error(got)
	}
}

func TestStoredKernelAdvisoriesOpenWhole(t *testing.T) {
	d := storedSet(t, "2")
	db, err := upstream.Decode(d.read("db.json"))
	if err != nil {
		t.Fatal(err)
	}
	d.expectWhole("db.json", db)
	for variable, file := range map[string]string{databaseVariable: "db.json", advisoriesVariable: "advisories.yaml"} {
		t.Setenv(variable, file)
		d.run("report evidence.json --format json --output again.json"+sampleDay, 0)
		was, now := d.document("report.json").Report.Targets[0].Checks, d.document("again.json").Report.Targets[0].Checks
		for _, id := range []report.ID{"kernel-cve/CVE-2026-99902", "stack-cve/SAMPLE-3"} {
			if got := now.Get(id).Result; got != was.Get(id).Result || got == report.Unmeasured {
				t.Errorf("%s: %s is %s", file, id, got)
			}
		}
		t.Setenv(variable, "")
	}
}

func TestStoredAuditFromInsideOpensWhole(t *testing.T) {
	d := storedSet(t, "2")
	d.expectWhole("here-evidence.json", d.document("here-evidence.json").Evidence)
	d.expectWhole("here.json", json.RawMessage(d.run("report --format json here.json", 0)))
	d.run("report here-evidence.json --format json --output again.json --as-of 2026-12-30", 0)
	was, now := d.document("here.json").Report.Targets[0].Checks, d.document("again.json").Report.Targets[0].Checks
	for _, id := range []report.ID{"reach/credentials", "reach/project-secrets", "reach/environment"} {
		if got := now.Get(id); got.Result != report.Open || len(got.Items) != len(was.Get(id).Items) {
			t.Errorf("%+v became %+v", was.Get(id), got)
		}
	}
}
