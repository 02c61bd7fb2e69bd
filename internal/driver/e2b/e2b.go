// Package e2b speaks to a self-hosted E2B: its control API, and envd, the agent
// in each sandbox.
package e2b

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver/product"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/host"
)

// KeyVariable holds the API key.
const KeyVariable = "E2B_API_KEY"

// tag is the metadata by which a sandbox is found if its id was lost.
const tag = "sandgauge"

// New returns the driver for a server.
func New(server product.Server) (product.Driver, error) {
	if server.SandboxURL == nil && !strings.HasPrefix(server.URL.Host, "api.") {
		return product.Driver{}, errors.New("give the sandbox proxy's address with --sandbox-url, such as http://localhost:3002; " +
			"it follows from --url only if that is https://api.DOMAIN")
	}
	layers := product.InUnitOf("the orchestrator", "firecracker")
	layers[tighten.Pids] = product.Redeploy("A pids.max on the cgroup /e2b, to which each VMM is moved,")
	return product.Driver{Layers: layers, New: func(name string) product.Sandbox {
		return &sandbox{Server: server, client: product.NewClient(server.Roots), name: name}
	}}, nil
}

type sandbox struct {
	product.Server
	client    *product.Client
	name, key string
	// created is the error of the create, and asked is set once that was tried.
	created error
	asked   bool
	// routeByHost is set once the proxy has refused to route by headers.
	routeByHost bool
	record
}

// record is what the API says of a sandbox. Its "domain" is not read: tokens go
// only where the user's own addresses lead.
type record struct {
	SandboxID       string            `json:"sandboxID"`
	EnvdVersion     string            `json:"envdVersion"`
	EnvdAccessToken string            `json:"envdAccessToken"`
	State           string            `json:"state"`
	Metadata        map[string]string `json:"metadata"`
}

// validID also keeps an id from changing the host or the path that it goes into.
func validID(id string) bool { return regexp.MustCompile(`^[a-z0-9]{1,56}$`).MatchString(id) }

func (s *sandbox) api(ctx context.Context, r product.Request) error {
	r.URL, r.Header = s.URL.String()+r.URL, http.Header{"X-Api-Key": {s.key}}
	return product.BlameKey(s.client.Do(ctx, r), KeyVariable)
}

func (s *sandbox) Create(ctx context.Context, lifetime time.Duration) (err error) {
	if s.key, err = product.Key(KeyVariable); err != nil {
		return err
	}
	s.client.Hide(s.key)
	// Without a timeout it would last 15 s, and without secure, anyone who knew
	// its id could use it.
	body := map[string]any{
		"templateID": cmp.Or(s.Image, "base"), "timeout": int(lifetime.Seconds()), "secure": true,
		"metadata": map[string]string{tag: s.name},
	}
	create := product.Request{
		Doing: "creating the sandbox", Method: http.MethodPost, URL: "/sandboxes", JSON: body, Makes: true,
		Read: func(answer []byte) error {
			var r record
			if err := product.Into(&r)(answer); err != nil {
				return err
			}
			if s.client.Hide(r.EnvdAccessToken); !validID(r.SandboxID) {
				return errors.New("it holds no valid sandbox id")
			}
			s.record = r
			return nil
		},
	}
	s.asked, s.created = true, s.api(ctx, create)
	if status := product.Status(s.created); status == http.StatusNotFound || status == http.StatusMethodNotAllowed {
		// Newer servers create at this path, and always secure the sandbox.
		delete(body, "secure")
		create.URL = "/v2/sandboxes"
		if err := s.api(ctx, create); !product.TurnedAway(err) || !product.NotFound(s.created) {
			s.created = err
		}
	}
	return s.created
}

func (s *sandbox) get(ctx context.Context) (r record, exists bool, err error) {
	err = s.api(ctx, product.Request{Doing: "looking up the sandbox", Method: http.MethodGet, URL: "/sandboxes/" + s.SandboxID, Read: product.Into(&r)})
	if product.NotFound(err) {
		return r, false, nil
	}
	return r, true, err
}

func (s *sandbox) Running(ctx context.Context) (bool, error) {
	r, exists, err := s.get(ctx)
	return exists && r.State != "paused", err
}

// recoverID looks for the sandbox of a create that failed. It checks the tag
// itself, in case a server ignores the filter.
func (s *sandbox) recoverID(ctx context.Context) error {
	var list []record
	err := s.api(ctx, product.Request{
		Doing: "looking for the sandbox", Method: http.MethodGet, Read: product.Into(&list),
		URL: "/v2/sandboxes?metadata=" + url.QueryEscape(tag+"="+s.name),
	})
	for _, r := range list {
		if r.Metadata[tag] == s.name && validID(r.SandboxID) {
			s.SandboxID = r.SandboxID
			return nil
		}
	}
	if err == nil && product.Unanswered(s.created) {
		return product.ErrUnsettled
	}
	return err
}

func (s *sandbox) Remove(ctx context.Context) error {
	if !s.asked || product.TurnedAway(s.created) {
		return nil
	}
	if s.SandboxID == "" {
		if err := s.recoverID(ctx); s.SandboxID == "" {
			return err
		}
	}
	err := s.api(ctx, product.Request{Doing: "deleting the sandbox", Method: http.MethodDelete, URL: "/sandboxes/" + s.SandboxID})
	if err != nil && !product.NotFound(err) {
		return err
	}
	return product.Await(ctx, "the server still lists it", func() (bool, error) {
		_, exists, err := s.get(ctx)
		return !exists, err
	})
}

func (s *sandbox) Quote(text string) string { return s.client.Quote(text) }

func (s *sandbox) ID() string { return cmp.Or(s.SandboxID, "with the metadata "+tag+"="+s.name) }

func (s *sandbox) Owns(t host.Task) bool {
	return strings.HasPrefix(path.Base(product.SocketOf(t, "firecracker", "--api-sock")), "fc-"+s.SandboxID+"-")
}

func (s *sandbox) Plan() [][]string {
	return [][]string{
		{http.MethodPost, s.URL.String() + "/sandboxes"},
		{http.MethodPost, s.envdURL("ID") + "/files"},
		{http.MethodPost, s.envdURL("ID") + startRoute},
		{http.MethodDelete, s.URL.String() + "/sandboxes/ID"},
	}
}
