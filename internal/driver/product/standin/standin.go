// Package standin serves the APIs of e2b, arrakis and daytona on loopback, for
// tests. Each stand-in refuses what the real server refuses, and runs commands
// for real, under bubblewrap, unless it is given a Backend.
package standin

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"
)

// Key is the API key that the stand-ins accept.
const Key = "e2b_0123456789abcdef0123456789abcdef01234567"

// Server is one product's stand-in.
type Server struct {
	*httptest.Server
	t   testing.TB
	mux *http.ServeMux
	// backend is nil for bubblewrap.
	backend Backend

	mu        sync.Mutex
	boxes     map[string]*box
	exchanges []Exchange
	fault     Fault
}

// Fault stands before a stand-in, and may answer in its place or alter its answer.
type Fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Exchange is a request that reached the product itself, and its answer.
type Exchange struct {
	Request *http.Request
	Body    []byte
	Answer  *httptest.ResponseRecorder
}

// newServer skips the test unless a sandbox can be made. The caller adds routes,
// and its own caller starts the server, with or without TLS.
func newServer(t testing.TB) *Server {
	t.Helper()
	if err := trial(); err != nil {
		t.Skipf("bubblewrap cannot make a sandbox here: %v", err)
	}
	s := &Server{t: t, mux: http.NewServeMux(), boxes: map[string]*box{}}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		fault := s.fault
		s.mu.Unlock()
		if fault == nil {
			s.serve(w, r)
		} else {
			fault(w, r, http.HandlerFunc(s.serve))
		}
	}))
	t.Cleanup(func() {
		s.Expire()
		s.Close()
	})
	return s
}

var trial = sync.OnceValue(func() error {
	return exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true").Run()
})

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short body is then refused as malformed
	r.Body = io.NopCloser(bytes.NewReader(body))
	answer := httptest.NewRecorder()
	s.mux.ServeHTTP(answer, r)
	s.mu.Lock()
	s.exchanges = append(s.exchanges, Exchange{r.Clone(r.Context()), body, answer}) // the server still uses r
	s.mu.Unlock()
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes())
}

// Inject puts a fault before the stand-in, or takes it away.
func (s *Server) Inject(f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = f
}

// Exchanges returns all that the product has been asked.
func (s *Server) Exchanges() []Exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.exchanges)
}

// Live returns the ids of the sandboxes that exist.
func (s *Server) Live() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.boxes))
}

// Expire ends every sandbox.
func (s *Server) Expire() {
	for _, id := range s.Live() {
		s.destroy(id)
	}
}

func (s *Server) create(id string, b *box) (err error) {
	if b.made = time.Now(); s.backend != nil {
		b.Real, err = s.backend(id, b.template, b.token)
	} else {
		b.Stop, err = b.stop, b.start(s.t.TempDir())
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	b.id, s.boxes[id] = id, b
	return nil
}

func (s *Server) box(id string) *box {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.boxes[id]
}

func (s *Server) all() []*box {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.boxes))
}

func (s *Server) destroy(id string) bool {
	s.mu.Lock()
	b := s.boxes[id]
	delete(s.boxes, id)
	s.mu.Unlock()
	if b != nil {
		b.Stop()
	}
	return b != nil
}

type object = map[string]any

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// holds reports whether labels has every pair of wanted.
func holds(labels, wanted map[string]string) bool {
	for key, value := range wanted {
		if labels[key] != value {
			return false
		}
	}
	return true
}
