package update

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/sandgauge/sandgauge/internal/text/retryafter"
)

const (
	attempts       = 5
	requestTimeout = 2 * time.Minute
	maxResponse    = 64 << 20
	// maxWait is the longest that a service may make an update wait. GitHub's
	// hourly limit is reported instead.
	maxWait = 5 * time.Minute
)

// service is one API, with its own credential and pace.
type service struct {
	name string
	base *url.URL
	// header goes with every request, and secret only where it is safe.
	header, secret http.Header
	// secretName is the variable that raises the rate limit.
	secretName string
	// perWindow requests are allowed in each window; 0 is no limit.
	perWindow int
	window    time.Duration
	sent      []time.Time
	// throttled is how long to wait after a 403 that gives no time. It is 0
	// where a 403 means only "forbidden".
	throttled time.Duration
	notBefore time.Time

	clock    Clock
	progress func(string)
}

// Clock lets tests wait without waiting.
type Clock interface {
	Now() time.Time
	Sleep(context.Context, time.Duration) error
}

type realClock struct{}

func (realClock) Now() time.Time { return time.Now() }

func (realClock) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// owns reports whether u is on the service's own origin.
func (s *service) owns(u *url.URL) bool { return u.Scheme == s.base.Scheme && u.Host == s.base.Host }

// private reports whether a secret sent to u cannot be overheard.
func private(u *url.URL) bool {
	return u.Scheme == "https" || u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}

// fetch returns the body and header of a 200 response, retrying what may pass.
// A request with a body is a POST.
func (s *service) fetch(ctx context.Context, u *url.URL, body []byte) ([]byte, http.Header, error) {
	var failure error
	for attempt := range attempts {
		if err := s.pace(ctx); err != nil {
			return nil, nil, errors.Join(failure, err)
		}
		resp, err := s.send(ctx, u, body)
		wait := time.Second << attempt
		switch {
		case ctx.Err() != nil:
			return nil, nil, ctx.Err()
		case errors.Is(err, errTooLarge):
			return nil, nil, err
		case err != nil:
			failure = err
		case resp.status == http.StatusOK:
			s.notBefore = s.toldTime(resp.header)
			return resp.body, resp.header, nil
		default:
			failure = fmt.Errorf("%s answered %d %s", u.Host, resp.status, http.StatusText(resp.status))
			told := s.toldTime(resp.header)
			limited := resp.status == http.StatusTooManyRequests || resp.status == http.StatusForbidden && (s.throttled > 0 || !told.IsZero())
			if !limited && resp.status < http.StatusInternalServerError {
				if resp.status == http.StatusNotFound {
					failure = fmt.Errorf("%s answered 404 %w", u.Host, errNotFound)
				}
				if len(s.secret) > 0 {
					failure = fmt.Errorf("%w; check %s", failure, s.secretName)
				}
				return nil, nil, failure
			}
			if !told.IsZero() {
				wait = told.Sub(s.clock.Now())
			} else if limited {
				wait = max(wait, s.throttled)
			}
		}
		s.notBefore = s.clock.Now().Add(wait)
	}
	return nil, nil, fmt.Errorf("%w (%d attempts)", failure, attempts)
}

// toldTime returns the time before which the service asked not to be called.
func (s *service) toldTime(h http.Header) time.Time {
	if wait, ok := retryafter.Parse(h.Get("Retry-After"), s.clock.Now()); ok {
		return s.clock.Now().Add(wait)
	}
	if reset, err := strconv.ParseInt(h.Get("X-Ratelimit-Reset"), 10, 64); err == nil && h.Get("X-Ratelimit-Remaining") == "0" {
		return time.Unix(reset, 0)
	}
	return time.Time{}
}

// pace waits until the next request is allowed.
func (s *service) pace(ctx context.Context) error {
	if n := len(s.sent); s.perWindow > 0 && n >= s.perWindow {
		if free := s.sent[n-s.perWindow].Add(s.window); free.After(s.notBefore) {
			s.notBefore = free
		}
	}
	wait := s.notBefore.Sub(s.clock.Now())
	if wait > maxWait {
		err := fmt.Errorf("rate-limited until %s", s.notBefore.UTC().Format("15:04 MST"))
		if len(s.secret) == 0 && s.secretName != "" {
			err = fmt.Errorf("%w; %s raises the limit", err, s.secretName)
		}
		return err
	}
	if wait > 0 {
		s.progress(fmt.Sprintf("waiting %s for %s", wait.Round(time.Second), s.name))
		if err := s.clock.Sleep(ctx, wait); err != nil {
			return err
		}
	}
	s.sent = append(s.sent, s.clock.Now())
	return nil
}

var errNotFound = errors.New(http.StatusText(http.StatusNotFound))

var errTooLarge = fmt.Errorf("the response is larger than the limit of %d MiB", maxResponse>>20)

type response struct {
	status int
	header http.Header
	body   []byte
}

func (s *service) send(ctx context.Context, u *url.URL, body []byte) (response, error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return response{}, err
	}
	maps.Copy(req.Header, s.header)
	if private(u) {
		maps.Copy(req.Header, s.secret)
	}
	// The default transport honours HTTPS_PROXY and NO_PROXY. It would carry a
	// header that it does not know as a secret across a redirect.
	client := http.Client{Timeout: requestTimeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if !s.owns(next.URL) || len(via) > 10 {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	resp, err := client.Do(req)
	if err != nil {
		return response{}, errors.Unwrap(err) // without the address, which may hold a password
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxResponse+1))
	if len(data) > maxResponse {
		return response{}, errTooLarge
	}
	return response{resp.StatusCode, resp.Header, data}, err
}
