// Package daytona speaks to a self-hosted Daytona: its control API, and the
// toolbox, the agent in each sandbox.
package daytona

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/product"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

// KeyVariable holds the API key.
const KeyVariable = "DAYTONA_API_KEY"

const label = "sandgauge"

// New returns the driver for a server.
func New(server product.Server) (product.Driver, error) {
	if server.URL.Path == "" { // the dashboard is there
		server.URL = server.URL.JoinPath("api")
	}
	return product.Driver{Layers: layers, New: func(name string) product.Sandbox {
		return &sandbox{Server: server, client: product.NewClient(server.Roots), name: name}
	}}, nil
}

var layers = map[string]tighten.Obstacle{
	tighten.Seccomp:    privileged("seccomp filter."),
	tighten.AppArmor:   privileged("AppArmor profile."),
	tighten.SELinux:    privileged("SELinux label."),
	tighten.UserNS:     privileged("user namespace."),
	tighten.CapDrop:    privileged("bound on its capabilities."),
	tighten.NoNewPrivs: product.Redeploy(`"no-new-privileges": true in the daemon.json of the runner's Docker`),
	tighten.Pids:       product.Redeploy("A pids_limit on the runner's own container, shared by all its sandboxes,"),
}

func privileged(lack string) tighten.Obstacle {
	const why = "Short of a patch to the runner, or another runtime in its CONTAINER_RUNTIME, a sandbox is privileged, and Docker gives it no "
	return tighten.Obstacle{Result: report.NotExposed, Reason: why + lack}
}

type sandbox struct {
	product.Server
	client                 *product.Client
	name, key, id, toolbox string
	// created is the error of the create, and asked is set once that was tried.
	created error
	asked   bool
}

// record is what the API says of a sandbox.
type record struct {
	ID, State, ErrorReason, ToolboxProxyURL string
	Labels                                  map[string]string
}

// validID also keeps an id from changing the path that it goes into.
func validID(id string) bool { return regexp.MustCompile(`^[0-9a-fA-F-]{36}$`).MatchString(id) }

func (s *sandbox) send(ctx context.Context, base string, r product.Request) error {
	r.URL, r.Header = base+r.URL, http.Header{"Authorization": {"Bearer " + s.key}}
	return product.BlameKey(s.client.Do(ctx, r), KeyVariable)
}

func (s *sandbox) api(ctx context.Context, r product.Request) error {
	return s.send(ctx, s.URL.String(), r)
}

func (s *sandbox) Create(ctx context.Context, lifetime time.Duration) (err error) {
	if s.key, err = product.Key(KeyVariable); err != nil {
		return err
	}
	s.client.Hide(s.key)
	// It stops when idle for so many minutes, and is deleted as it stops.
	body := map[string]any{
		"name": s.name, "labels": map[string]string{label: s.name},
		"autoStopInterval": int(lifetime.Minutes()) + 1, "autoDeleteInterval": 0,
	}
	if s.Image != "" {
		body["snapshot"] = s.Image
	}
	s.asked, s.created = true, s.api(ctx, product.Request{
		Doing: "creating the sandbox", Method: http.MethodPost, URL: "/sandbox", JSON: body, Makes: true,
		Read: func(answer []byte) error {
			var r record
			if err := product.Into(&r)(answer); err != nil {
				return err
			}
			if !validID(r.ID) {
				return errors.New("it holds no valid sandbox id")
			}
			s.id = r.ID
			return nil
		},
	})
	if s.created != nil {
		return s.created
	}

	// The answer's state is the one from before the server waited for the start.
	var r record
	err = product.Await(ctx, "the sandbox did not start", func() (exists bool, err error) {
		r, exists, err = s.get(ctx, s.id)
		if err == nil && (!exists || slices.Contains([]string{"error", "build_failed", "stopped", "destroying"}, r.State)) {
			err = &driver.Refusal{Cause: "the sandbox failed to start", Said: s.client.Quote(cmp.Or(r.ErrorReason, r.State))}
		}
		return r.State == "started", err
	})
	if err != nil {
		return err
	}
	return s.findToolbox(ctx, r.ToolboxProxyURL)
}

func (s *sandbox) get(ctx context.Context, idOrName string) (r record, exists bool, err error) {
	err = s.api(ctx, product.Request{Doing: "looking up the sandbox", Method: http.MethodGet, URL: "/sandbox/" + idOrName, Read: product.Into(&r)})
	if product.NotFound(err) {
		return r, false, nil
	}
	return r, r.State != "destroyed", err
}

func (s *sandbox) Running(ctx context.Context) (bool, error) {
	r, _, err := s.get(ctx, s.id)
	return r.State == "started", err
}

// recoverID looks for the sandbox of a create that failed. Only the label shows
// that one of this name is ours.
func (s *sandbox) recoverID(ctx context.Context) error {
	r, exists, err := s.get(ctx, s.name)
	if r.Labels[label] == s.name && validID(r.ID) {
		s.id = r.ID
	} else if err == nil && !exists && product.Unanswered(s.created) {
		return product.ErrUnsettled
	}
	return err
}

func (s *sandbox) Remove(ctx context.Context) error {
	// A start that fails is a 400, and its record stays.
	if !s.asked || product.TurnedAway(s.created) && product.Status(s.created) != http.StatusBadRequest {
		return nil
	}
	if s.id == "" {
		if err := s.recoverID(ctx); s.id == "" {
			return err
		}
	}
	err := product.Await(ctx, "another change to it never ended", func() (bool, error) {
		err := s.api(ctx, product.Request{Doing: "deleting the sandbox", Method: http.MethodDelete, URL: "/sandbox/" + s.id})
		if status := product.Status(err); status == http.StatusConflict || product.NotFound(err) {
			return status != http.StatusConflict, nil
		}
		return true, err
	})
	if err != nil {
		return err
	}
	// It is renamed at once and destroyed later, so only its id can tell.
	err = product.Await(ctx, "the server still lists it", func() (bool, error) {
		_, exists, err := s.get(ctx, s.id)
		return !exists, err
	})
	if err != nil {
		return err
	}
	return s.destroyedCleanly(ctx)
}

// destroyedCleanly is needed because a deletion that ends in an error is a 404
// too.
func (s *sandbox) destroyedCleanly(ctx context.Context) error {
	labels, _ := json.Marshal(map[string]string{label: s.name})
	var list struct{ Items []record }
	err := s.api(ctx, product.Request{
		Doing: "confirming the deletion", Method: http.MethodGet, Read: product.Into(&list),
		URL: "/sandbox?" + url.Values{"labels": {string(labels)}, "includeErroredDeleted": {"true"}}.Encode(),
	})
	for _, r := range list.Items {
		if r.ID == s.id && r.State == "error" {
			return &driver.Refusal{Cause: "its deletion ended in an error", Said: s.client.Quote(r.ErrorReason)}
		}
	}
	return err
}

func (s *sandbox) Quote(text string) string { return s.client.Quote(text) }

func (s *sandbox) ID() string { return cmp.Or(s.id, s.name) }

func (s *sandbox) Owns(t host.Task) bool { return product.ShimOf(t, s.id) }

func (s *sandbox) Plan() [][]string {
	toolbox := "TOOLBOX"
	if s.SandboxURL != nil {
		toolbox = s.SandboxURL.String()
	}
	return [][]string{
		{http.MethodPost, s.URL.String() + "/sandbox"},
		{http.MethodPost, toolbox + "/ID" + uploadRoute},
		{http.MethodPost, toolbox + "/ID" + executeRoute},
		{http.MethodDelete, s.URL.String() + "/sandbox/ID"},
	}
}
