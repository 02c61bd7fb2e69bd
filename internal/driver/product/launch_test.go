package product_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/driver/arrakis"
	"github.com/sandgauge/sandgauge/internal/driver/daytona"
	"github.com/sandgauge/sandgauge/internal/driver/e2b"
	"github.com/sandgauge/sandgauge/internal/driver/product"
	"github.com/sandgauge/sandgauge/internal/driver/product/standin"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
)

func TestMain(m *testing.M) {
	os.Setenv(e2b.KeyVariable, standin.Key)
	os.Setenv(daytona.KeyVariable, standin.Key)
	os.Setenv("SANDGAUGE_NO_KVM", "1")
	os.Exit(m.Run())
}

// rig is a driver and its stand-in.
type rig struct {
	*standin.Server
	t        *testing.T
	kind     string
	server   product.Server
	warnings []string
}

var products = map[string]struct {
	standIn func(testing.TB) *standin.Server
	driver  func(product.Server) (product.Driver, error)
}{"e2b": {standin.E2B, e2b.New}, "arrakis": {standin.Arrakis, arrakis.New}, "daytona": {standin.Daytona, daytona.New}}

func newRig(t *testing.T, kind string) *rig {
	t.Helper()
	if testing.Short() {
		t.Skip("launches the probe")
	}
	r := &rig{Server: products[kind].standIn(t), t: t, kind: kind}
	r.Start()
	r.server.URL, _ = product.ParseURL(r.URL)
	if kind == "e2b" {
		r.server.SandboxURL = r.server.URL
	}
	return r
}

func eachProduct(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	for kind := range products {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, kind))
		})
	}
}

func (r *rig) launch(ctx context.Context) evidence.Target {
	r.t.Helper()
	d, err := products[r.kind].driver(r.server)
	if err != nil {
		r.t.Fatal(err)
	}
	d.Warn = func(w string) { r.warnings = append(r.warnings, w) }
	ev := audit.Run(ctx, []audit.Target{{Name: r.kind, Kind: r.kind, Driver: d, Remote: &audit.Remote{}}}, audit.Options{Quick: true})[0]
	if all, _ := json.Marshal([]any{ev, r.warnings}); bytes.Contains(all, []byte(standin.Key)) {
		r.t.Error("the key is in the evidence or a warning")
	}
	return ev
}

// succeeds wants a whole result, the probe found on this host, and nothing left.
func (r *rig) succeeds() {
	r.t.Helper()
	ev := r.launch(r.t.Context())
	if ev.Failure != nil || len(ev.Processes) == 0 || ev.Processes[0].Role != evidence.Workload || ev.HostUnproven {
		r.t.Errorf("failure: %v; %d processes: %s", ev.Failure, len(ev.Processes), ev.Unseen)
	}
	r.clean()
}

func (r *rig) fails(want string) {
	r.t.Helper()
	if f := r.launch(r.t.Context()).Failure; f == nil || !strings.Contains(f.Error(), want) {
		r.t.Errorf("got the failure %v, want %q", f, want)
	}
}

func (r *rig) clean() {
	r.t.Helper()
	if left := r.Live(); len(left) > 0 || len(r.warnings) > 0 {
		r.t.Errorf("left: %v; warnings: %q", left, r.warnings)
	}
}

func isCreate(r *http.Request) bool {
	return r.Method == http.MethodPost && slices.Contains([]string{"/sandboxes", "/v1/vms", "/api/sandbox"}, r.URL.Path)
}

func isDelete(r *http.Request) bool { return r.Method == http.MethodDelete }

func runs(verb string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		return len(body) < 1000 && bytes.Contains(body, []byte("agent.sh "+verb))
	}
}

// on applies a fault to the first requests that match, and counts all that do.
func (r *rig) on(matches func(*http.Request) bool, times int32, fault standin.Fault) *atomic.Int32 {
	var seen atomic.Int32
	r.Inject(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if matches(req) && seen.Add(1) <= times {
			fault(w, req, next)
		} else {
			next.ServeHTTP(w, req)
		}
	})
	return &seen
}

const always = 1 << 30

// refuse repeats the request's headers, and so any key.
func refuse(status int, retryAfter string) standin.Fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"message": "no: %s %s"}`, r.Header.Get("X-Api-Key"), r.Header.Get("Authorization"))
	}
}

func TestBusyServerIsWaitedFor(t *testing.T) {
	eachProduct(t, func(t *testing.T, r *rig) {
		var times []time.Time
		r.on(func(req *http.Request) bool {
			if isCreate(req) {
				times = append(times, time.Now())
			}
			return isCreate(req)
		}, 1, refuse(http.StatusTooManyRequests, "1"))
		if r.succeeds(); len(times) != 2 || times[1].Sub(times[0]) < time.Second {
			t.Errorf("the creates came at %v", times)
		}
	})
}

func TestRefusedCreateIsNotRepeated(t *testing.T) {
	eachProduct(t, func(t *testing.T, r *rig) {
		for want, fault := range map[string]standin.Fault{
			"401 Unauthorized": refuse(http.StatusUnauthorized, ""), "503 Service": refuse(http.StatusServiceUnavailable, ""),
			"a wait of 1h0m0s": refuse(http.StatusTooManyRequests, "3600"),
		} {
			creates := r.on(isCreate, always, fault)
			if r.fails(want); creates.Load() != 1 {
				t.Errorf("%s: %d creates", want, creates.Load())
			}
			r.clean()
		}
	})
}

func TestCreateWhoseAnswerIsLostIsCleanedUp(t *testing.T) {
	eachProduct(t, func(t *testing.T, r *rig) {
		creates := r.on(isCreate, always, func(_ http.ResponseWriter, req *http.Request, next http.Handler) {
			next.ServeHTTP(httptest.NewRecorder(), req)
			panic(http.ErrAbortHandler)
		})
		if r.fails("no answer came"); creates.Load() != 1 {
			t.Errorf("%d creates", creates.Load())
		}
		r.clean()
	})
}

func TestCreateThatMayYetHappenIsReported(t *testing.T) {
	eachProduct(t, func(t *testing.T, r *rig) {
		r.on(isCreate, always, refuse(http.StatusGatewayTimeout, ""))
		if r.fails("504"); len(r.warnings) != 1 || !strings.Contains(r.warnings[0], "sandgauge-") {
			t.Errorf("warnings: %q", r.warnings)
		}
	})
}

func TestSlowCreateOutlastsAnInterruption(t *testing.T) {
	eachProduct(t, func(t *testing.T, r *rig) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		r.on(isCreate, always, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			interrupt()
			time.Sleep(300 * time.Millisecond)
			next.ServeHTTP(w, req)
		})
		ev := r.launch(ctx)
		if ev.Failure == nil || !slices.ContainsFunc(r.Exchanges(), func(e standin.Exchange) bool { return isDelete(e.Request) }) {
			t.Errorf("want a failure and a delete, got %v", ev.Failure)
		}
		r.clean()
	})
}

// Every other answer is spoilt after the server has acted, so each step of the
// launch is done twice.
func TestCutAnswersAndServerErrorsAreRetried(t *testing.T) {
	eachProduct(t, func(_ *testing.T, r *rig) {
		var mu sync.Mutex
		spoil, random := false, rand.New(rand.NewPCG(1, 2))
		r.on(func(req *http.Request) bool { return !isCreate(req) }, always, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			mu.Lock()
			defer mu.Unlock()
			if spoil = !spoil; !spoil {
				next.ServeHTTP(w, req)
				return
			}
			whole := httptest.NewRecorder()
			next.ServeHTTP(whole, req)
			if body := bytes.TrimSpace(whole.Body.Bytes()); whole.Code != http.StatusOK || random.IntN(3) == 0 {
				w.WriteHeader(http.StatusBadGateway)
			} else {
				_, _ = w.Write(body[:random.IntN(len(body))])
			}
		})
		r.succeeds()
	})
}

func TestServerThatKeepsFailing(t *testing.T) {
	eachProduct(t, func(_ *testing.T, r *rig) {
		r.on(runs("read"), always, refuse(http.StatusInternalServerError, ""))
		r.fails("500 Internal Server Error")
		r.clean()
	})
}

func TestSandboxThatExpiresMidRun(t *testing.T) {
	eachProduct(t, func(_ *testing.T, r *rig) {
		r.on(runs("send"), 1, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			r.Expire()
			next.ServeHTTP(w, req)
		})
		r.fails("it expired")
		r.clean()
	})
}

func TestFailedDeleteNamesTheSandbox(t *testing.T) {
	eachProduct(t, func(t *testing.T, r *rig) {
		r.on(isDelete, always, refuse(http.StatusForbidden, ""))
		ev, left := r.launch(t.Context()), r.Live()
		if ev.Failure != nil || len(left) != 1 {
			t.Fatalf("failure: %v; left: %v", ev.Failure, left)
		}
		for _, told := range [][]string{ev.Notes, r.warnings} {
			if len(told) != 1 || !strings.Contains(told[0], left[0]) {
				t.Errorf("%q does not name %s", told, left[0])
			}
		}
	})
}

func TestDamagedUploadIsNotRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, "e2b")
	r.on(func(req *http.Request) bool { return strings.HasSuffix(req.URL.RawQuery, "probe.txt") }, always,
		func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			body, _ := io.ReadAll(req.Body)
			req.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte("AAAAAAAA"), []byte("AAAABAAA"), 1)))
			next.ServeHTTP(w, req)
		})
	r.fails("damaged on its way")
	r.clean()
}

func TestRedirectIsNeverFollowed(t *testing.T) {
	eachProduct(t, func(t *testing.T, r *rig) {
		other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
		defer other.Close()
		r.on(isCreate, always, func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
			http.Redirect(w, req, other.URL, http.StatusTemporaryRedirect)
		})
		r.fails("redirect")
	})
}

// alter replaces text in every answer.
func (r *rig) alter(old, with string) {
	r.Inject(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		whole := httptest.NewRecorder()
		next.ServeHTTP(whole, req)
		w.WriteHeader(whole.Code)
		_, _ = io.WriteString(w, strings.ReplaceAll(whole.Body.String(), old, with))
	})
}

func TestDaytonaKeyGoesOnlyWhereTheUserSaid(t *testing.T) {
	t.Parallel()
	r := newRig(t, "daytona")
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the key went to the server's choice of host") }))
	defer other.Close()
	r.alter(r.URL, strings.Replace(other.URL, "127.0.0.1", "localhost", 1))
	r.fails("--sandbox-url")
	r.server.SandboxURL = r.server.URL.JoinPath("toolbox")
	r.succeeds()
}

func TestDaytonaDashboardIsNotTheAPI(t *testing.T) {
	t.Parallel()
	r := newRig(t, "daytona")
	r.server.URL = r.server.URL.JoinPath("dashboard")
	r.fails("web page")
	r.clean()
}

func TestDaytonaStartThatFailsIsCleanedUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, "daytona")
	r.server.Image = standin.BrokenSnapshot
	r.fails("failed to start: no such image")
	r.clean()
}

func TestDaytonaDeletionThatEndsInAnError(t *testing.T) {
	t.Parallel()
	r := newRig(t, "daytona")
	var id string
	r.on(func(req *http.Request) bool {
		if isDelete(req) {
			id = r.Live()[0]
		}
		return req.URL.Query().Get("includeErroredDeleted") == "true"
	}, always, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		fmt.Fprintf(w, `{"items": [{"id": %q, "state": "error", "errorReason": "the runner is down"}]}`, id)
	})
	if r.launch(t.Context()); len(r.warnings) != 1 || !strings.Contains(r.warnings[0], "the runner is down") {
		t.Errorf("warnings: %q", r.warnings)
	}
}

func TestE2BByHostNameOnANewerServer(t *testing.T) {
	t.Parallel()
	r := newRig(t, "e2b")
	r.server.URL, _ = product.ParseURL(strings.Replace(r.URL, "127.0.0.1", "api.e2b.localhost", 1))
	r.server.SandboxURL = nil
	r.on(isCreate, always, refuse(http.StatusNotFound, ""))
	r.succeeds()
	for _, e := range r.Exchanges() {
		if toAgent, hasKey := strings.HasPrefix(e.Request.Host, "49983-"), e.Request.Header.Get("X-Api-Key") != ""; toAgent == hasKey {
			t.Errorf("%s%s: has the API key: %v", e.Request.Host, e.Request.URL.Path, hasKey)
		}
	}
}

func TestE2BProxyUnderAnyName(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"sandbox.e2b.localhost", "node1.localhost"} {
		r := newRig(t, "e2b")
		r.server.SandboxURL, _ = product.ParseURL(strings.Replace(r.URL, "127.0.0.1", name, 1))
		r.succeeds()
	}
}

func TestArrakisNeverDeletesWhatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	r := newRig(t, "arrakis")
	const ours = "sandgauge-aaaaaaaaaaaaaaaa"
	d, _ := arrakis.New(r.server)
	if err := d.New(ours).Create(t.Context(), 0); err != nil {
		t.Fatal(err)
	}
	asked := len(r.Exchanges())
	for _, name := range []string{"", ".", "..", "/", "?", "#", " ", "%2e%2e", "snapshots", "production", ours + "/..", ours + "\n", "../" + ours} {
		if err := arrakis.Remove(t.Context(), r.server, name); err == nil || len(r.Exchanges()) != asked {
			t.Errorf("for the name %q: %v, after %d requests", name, err, len(r.Exchanges())-asked)
		}
	}
	twin := d.New(ours)
	if err := twin.Create(t.Context(), 0); err == nil || twin.Remove(t.Context()) != nil || len(r.Live()) != 1 {
		t.Errorf("a VM that was there before was adopted or deleted: %v, %v", err, r.Live())
	}
	r.on(isDelete, always, func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		http.Redirect(w, req, "/v1/vms", http.StatusPermanentRedirect)
	})
	if err := arrakis.Remove(t.Context(), r.server, ours); err == nil || len(r.Live()) != 1 {
		t.Errorf("a redirect to the collection was followed: %v", err)
	}
}

func TestDeleteIsConfirmed(t *testing.T) {
	eachProduct(t, func(t *testing.T, r *rig) {
		d, _ := products[r.kind].driver(r.server)
		box := d.New("sandgauge-aaaaaaaaaaaaaaaa")
		if err := box.Create(t.Context(), time.Minute); err != nil {
			t.Fatal(err)
		}
		r.on(isDelete, always, func(http.ResponseWriter, *http.Request, http.Handler) {})
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		if err := box.Remove(ctx); err == nil {
			t.Error("a delete that did nothing was believed")
		}
	})
}

func TestLaunch(t *testing.T) { eachProduct(t, func(_ *testing.T, r *rig) { r.succeeds() }) }
