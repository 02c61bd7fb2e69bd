package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
)

// Defaults for a Config.
const (
	DefaultImage           = "localhost/sandgauge:latest"
	DefaultReaderNamespace = "sandgauge-reader"
	// DefaultTimeout leaves a node the time to pull the image.
	DefaultTimeout = 3 * time.Minute
)

// cleanUpLimit bounds the removal of a session's Jobs and pods.
const cleanUpLimit = time.Minute

// Config is what all of a session's pods share.
type Config struct {
	Namespace string
	// ReaderNamespace is empty if the user did not choose to have a reader.
	ReaderNamespace string
	Image           string
	Pull            bool
	// Template is the user's pod. The zero one asks for nothing.
	Template Template
	Timeout  time.Duration
}

func (c Config) namespaces() []string {
	if c.ReaderNamespace == "" || c.ReaderNamespace == c.Namespace {
		return []string{c.Namespace}
	}
	return []string{c.Namespace, c.ReaderNamespace}
}

// Session makes Jobs, follows them, and removes them.
type Session struct {
	Config
	api API
	// id labels all that the session makes.
	id string
	// sighted ends, with the cause, when the pods can no longer be followed.
	sighted context.Context
	blind   context.CancelCauseFunc
	watches sync.WaitGroup

	mu   sync.Mutex
	made int
	// used holds the namespaces in which a Job may have been made.
	used map[string]bool
	// jobs holds those that are not settled, and pods those that exist.
	jobs map[string]*job
	pods map[string]bool
}

// Open starts a session, which must be closed.
func Open(ctx context.Context, api API, c Config) *Session {
	s := &Session{
		Config: c, api: api, id: strings.ToLower(rand.Text()[:10]),
		used: map[string]bool{}, jobs: map[string]*job{}, pods: map[string]bool{},
	}
	// The watches outlive an interrupt, to see the pods go.
	s.sighted, s.blind = context.WithCancelCause(context.WithoutCancel(ctx))
	for _, namespace := range c.namespaces() {
		base := "/api/v1/namespaces/" + namespace
		s.watches.Go(func() {
			s.watch(s.sighted, base+"/pods?labelSelector="+url.QueryEscape(runLabel+"="+s.id), s.seePod)
		})
		s.watches.Go(func() { s.watch(s.sighted, base+"/events?fieldSelector=type%3DWarning", s.seeWarning) })
	}
	if account := c.Template.account; account != "" {
		// Unless the account is seen to forbid it, the user's pod gets a token.
		var found struct{ AutomountServiceAccountToken *bool }
		ctx, cancel := context.WithTimeout(ctx, c.Timeout)
		defer cancel()
		if get(ctx, api, "/api/v1/namespaces/"+c.Namespace+"/serviceaccounts/"+account, &found) == nil && found.AutomountServiceAccountToken != nil {
			s.Template.token = *found.AutomountServiceAccountToken
		}
	}
	return s
}

// Close removes the session's Jobs, and waits for their pods to be gone.
func (s *Session) Close() (err error) {
	defer s.watches.Wait()
	defer s.blind(nil)
	ctx, cancel := context.WithTimeout(context.Background(), cleanUpLimit)
	defer cancel()
	for namespace := range s.used {
		err = cmp.Or(err, s.remove(ctx, namespace, runLabel+"="+s.id))
	}
	for ; err == nil && s.sighted.Err() == nil; time.Sleep(20 * time.Millisecond) {
		s.mu.Lock()
		left := len(s.pods)
		if s.mu.Unlock(); left == 0 {
			break
		} else if ctx.Err() != nil {
			err = fmt.Errorf("%d of its pods are still there", left)
		}
	}
	if err != nil {
		return fmt.Errorf("what carries the label %s=%s is left for the cluster to remove: %w", runLabel, s.id, err)
	}
	return nil
}

func jobsPath(namespace string) string { return "/apis/batch/v1/namespaces/" + namespace + "/jobs" }

// remove deletes Jobs by label. The API's default would orphan their pods.
func (s *Session) remove(ctx context.Context, namespace, selector string) error {
	return s.api.Delete(ctx, jobsPath(namespace)+"?propagationPolicy=Background&labelSelector="+url.QueryEscape(selector))
}

// run makes a Job, and returns when its pod runs. node, if set, is where.
func (s *Session) run(ctx context.Context, p pod, node string) (*job, error) {
	if err := cmp.Or(context.Cause(s.sighted), ctx.Err()); err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.made++
	j := &job{name: fmt.Sprintf("sandgauge-%s-%d", s.id, s.made), namespace: p.namespace, container: p.container, settled: make(chan struct{})}
	s.jobs[j.name] = j
	s.mu.Unlock()

	manifest, _ := json.Marshal(p.job(j.name, s.id, node)) // it was decoded from JSON
	err := s.api.Create(ctx, jobsPath(p.namespace)+"?fieldValidation=Strict", manifest)
	// Only the server's own refusal proves that there is no Job.
	refused := err != nil && regexp.MustCompile(`\((Forbidden|NotFound|BadRequest|Unauthorized)\)| is invalid|was refused`).MatchString(err.Error())
	if err == nil {
		select {
		case <-j.settled:
		case <-ctx.Done():
		case <-s.sighted.Done():
		}
	}

	s.mu.Lock()
	if !refused {
		s.used[p.namespace] = true
	}
	switch {
	case s.jobs[j.name] == nil:
	case err != nil:
		s.settle(j, &evidence.Failure{Cause: "the Job could not be made", Output: err.Error(), Advice: "--dry-run prints the rights and the namespace that are needed."})
	case s.sighted.Err() != nil:
		s.settle(j, &evidence.Failure{Cause: "the pod could not be followed", Output: context.Cause(s.sighted).Error()})
	default:
		s.settle(j, &evidence.Failure{Cause: "the pod did not start", Output: j.warning})
	}
	s.mu.Unlock()
	if j.failure == nil {
		return j, nil
	}
	if err == nil && ctx.Err() == nil { // its controller would go on trying
		_ = s.remove(ctx, p.namespace, jobLabel+"="+j.name) // Close tries again
	}
	return nil, s.anonymous(j.failure, cmp.Or(j.pod.Spec.NodeName, node))
}

// anonymous takes out of a failure what differs from pod to pod, so that nodes
// which fail alike are told of together.
func (s *Session) anonymous(f *evidence.Failure, node string) *evidence.Failure {
	f.Output = regexp.MustCompile(`sandgauge-`+s.id+`-\d+(-\w{5})?|\b[0-9a-f]{64}\b|\b[0-9a-f]{8}-[0-9a-f-]{27}\b`).ReplaceAllString(f.Output, "...")
	if node != "" {
		f.Output = regexp.MustCompile(`\b`+regexp.QuoteMeta(node)+`\b`).ReplaceAllString(f.Output, "...")
	}
	return f
}

// explained adds to an error what a stream's other end said as it closed.
func explained(err, said error) error {
	if _, whole := errors.AsType[*evidence.Failure](err); err == nil || said == nil || whole {
		return err
	}
	return &evidence.Failure{Cause: err.Error(), Output: said.Error()}
}
