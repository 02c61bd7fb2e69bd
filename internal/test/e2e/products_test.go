package e2e

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver/product/standin"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

func productShell(t *testing.T) *shell {
	t.Helper()
	s := newShell(t)
	s.env = append(s.env, "E2B_API_KEY="+standin.Key, "DAYTONA_API_KEY="+standin.Key)
	return s
}

func started(s *standin.Server) *standin.Server {
	s.Start()
	return s
}

func TestProductsOnTheirOwnHost(t *testing.T) {
	t.Parallel()
	s, e2b, arrakis, daytona := productShell(t), standin.E2B(t), started(standin.Arrakis(t)), started(standin.Daytona(t))
	e2b.StartTLS()
	writeFile(t, s.dir+"/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: e2b.Certificate().Raw})))
	writeFile(t, s.dir+"/sandgauge.yaml", "targets:\n"+
		"  a: {driver: e2b, url: '"+e2b.URL+"', sandbox-url: '"+e2b.URL+"', ca: ca.pem, image: base}\n"+
		"  b: {driver: arrakis, url: '"+arrakis.URL+"/'}\n"+
		"  c: {driver: daytona, url: '"+daytona.URL+"/api'}\n")

	if r := s.run("audit", "--dry-run", "a", "b", "c"); r.code != 0 || !r.says("DELETE "+arrakis.URL+"/v1/vms/sandgauge-") {
		t.Error(r)
	}
	if r := s.run("audit", "--dry-run"); r.says("POST") {
		t.Errorf("a product was discovered: %v", r)
	}
	if n := len(e2b.Exchanges()) + len(arrakis.Exchanges()) + len(daytona.Exchanges()); n > 0 {
		t.Errorf("a dry run sent %d requests", n)
	}

	doc := s.report(0, "audit", "a", "b", "c")
	for _, target := range doc.Targets {
		expect(t, target, "engine/name=bubblewrap", "engine/kernel=host", "leak/meminfo-total=leak", "leak/uptime=leak",
			"leak/hostname-cmd=virtualized", "exposure/host-root=closed", "layer/no-new-privs=applied")
		if c := target.Checks.Get("layer/seccomp"); target.StandIn == (target.Driver == "arrakis") || c.Result != report.Applied && !strings.Contains(c.Reason, "not tried") {
			t.Errorf("%s: stand-in: %v; seccomp: %+v", target.Name, target.StandIn, c)
		}
		if os.Geteuid() == 0 {
			expect(t, target, "surface/syscalls-light=measured")
		}
	}
	if text, _ := json.Marshal(doc); strings.Contains(string(text), "127.0.0.1") {
		t.Error("the report holds a server's address")
	}
	if left := slices.Concat(e2b.Live(), arrakis.Live(), daytona.Live()); len(left) > 0 {
		t.Errorf("left: %v", left)
	}
	if r := s.run("audit", "e2b", "--url", e2b.URL, "--sandbox-url", e2b.URL); r.code != 3 || !r.says("--ca") {
		t.Errorf("an unknown authority: %v", r)
	}
}

// A pid namespace hides the sandbox, which is still reached at 127.0.0.1.
func TestProductsFromElsewhere(t *testing.T) {
	t.Parallel()
	s, arrakis, daytona := productShell(t).needNamespaces(), started(standin.Arrakis(t)), started(standin.Daytona(t))
	path := filepath.Join(s.dir, "host.json")
	if r := s.run("readings", "--output", path); r.code != 0 {
		t.Fatal(r)
	}
	saved, _ := os.ReadFile(path)
	if st, err := os.Stat(path); err != nil || st.Mode().Perm() != 0o600 {
		t.Errorf("the file's mode: %v, %v", st.Mode(), err)
	}
	s.prefix = []string{"unshare", "--user", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"}
	auditWith := func(kind string, server *standin.Server, change func(*evidence.HostFile)) report.Target {
		var file evidence.HostFile
		if err := json.Unmarshal(saved, &file); err != nil {
			t.Fatal(err)
		}
		change(&file)
		text, _ := json.Marshal(file)
		target := s.audit(kind, "--url", server.URL, "--readings", writeFile(t, path, string(text)))
		expect(t, target, "layer/seccomp=unmeasured", "exposure/host-root=unmeasured", "engine/class=unmeasured")
		return target
	}
	otherBoot := func(f *evidence.HostFile) {
		id, _ := f.Readings.Get(catalog.BootIDStep)
		id.Items[0].Data = []byte("another boot\n")
	}

	expect(t, s.audit("daytona", "--url", daytona.URL), "leak/hostname-cmd=unmeasured", "leak/meminfo-total=leak", "layer/seccomp=unmeasured")
	expect(t, auditWith("daytona", daytona, func(*evidence.HostFile) {}),
		"leak/hostname-cmd=virtualized", "leak/meminfo-total=leak", "leak/uptime=leak", "leak/loadavg=leak|unmeasured")
	expect(t, auditWith("daytona", daytona, func(f *evidence.HostFile) { f.Taken = f.Taken.Add(-time.Hour) }),
		"leak/hostname-cmd=virtualized", "leak/uptime=leak|unmeasured")
	expect(t, auditWith("daytona", daytona, func(f *evidence.HostFile) { f.Taken = f.Taken.Add(-25 * time.Hour) }),
		"leak/hostname-cmd=unmeasured", "leak/meminfo-total=leak")
	expect(t, auditWith("daytona", daytona, otherBoot), "leak/hostname-cmd=unmeasured", "leak/boot-id=unmeasured")
	expect(t, auditWith("arrakis", arrakis, otherBoot), "leak/hostname-cmd=virtualized", "leak/loadavg=unmeasured", "leak/meminfo-total=leak")
}

func TestNextRunDeletesTheVMOfAKilledOne(t *testing.T) {
	t.Parallel()
	s, server := productShell(t), started(standin.Arrakis(t))
	made := make(chan struct{})
	tell := sync.OnceFunc(func() { close(made) })
	server.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/cmd") {
			next.ServeHTTP(w, r)
			return
		}
		tell()
		w.Header().Set("Retry-After", "60")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	cmd := s.command("audit", "--quick", "arrakis", "--url", server.URL)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	select {
	case <-made:
	case <-time.After(time.Minute):
	}
	_ = cmd.Process.Kill()
	if _ = cmd.Wait(); len(server.Live()) != 1 {
		t.Fatalf("the killed run left %v", server.Live())
	}
	if s.run("audit", "--quick", "--", "true"); len(server.Live()) != 0 {
		t.Errorf("the next run left %v", server.Live())
	}
}

func TestProductUsage(t *testing.T) {
	t.Parallel()
	s, server := newShell(t), started(standin.Daytona(t))
	url, notes := server.URL, writeFile(t, s.dir+"/notes.txt", "{}")
	for want, args := range map[string][]string{
		"give --url":            {"daytona"},
		"which must be named":   {"--url", url},
		"one product at a time": {"daytona", "arrakis", "--url", url},
		"--sandbox-url":         {"e2b", "--url", url},
		"has the form":          {"arrakis", "--url", server.Listener.Addr().String()},
		"no user or password":   {"arrakis", "--url", strings.Replace(url, "//", "//me:hunter2@", 1)},
		"nothing after":         {"arrakis", "--url", url + "/v1/vms#x"},
		"no certificate":        {"daytona", "--url", url, "--ca", notes},
		"not a host's readings": {"daytona", "--url", url, "--readings", notes},
	} {
		if r := s.run(append([]string{"audit"}, args...)...); r.code != 2 || !r.says(want) || r.says("hunter2") {
			t.Errorf("%q: want exit 2 and %q, got %v", args, want, r)
		}
	}
	if r := s.run("audit", "daytona", "--url", url); r.code != 3 || !r.says("set DAYTONA_API_KEY") || len(server.Exchanges()) > 0 {
		t.Errorf("with no key: %v", r)
	}
	s.env = append(s.env, "DAYTONA_API_KEY=a-wrong-key")
	r := s.run("audit", "daytona", "--url", url, "--show-values", "--evidence", "raw.json")
	if raw, _ := os.ReadFile(s.dir + "/raw.json"); r.code != 3 || !r.says("401") || r.says("a-wrong-key") || strings.Contains(string(raw), "a-wrong-key") {
		t.Errorf("with a wrong key: %v", r)
	}
}
