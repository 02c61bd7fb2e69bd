package product

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/text/retryafter"
)

const (
	// MaxAnswer is the largest body that is read from a server.
	MaxAnswer = 8 << 20
	attempts  = 4
	// settleLimit is how long a request that makes something may go on after it
	// was called off.
	settleLimit = 20 * time.Second
	// attemptLimit ends any other request that hangs, so that it can be sent again.
	attemptLimit = time.Minute
)

// Client sends requests to one product. It follows no redirect, and takes its
// secrets out of whatever the server says.
type Client struct {
	http    *http.Client
	secrets []string
}

// NewClient returns a client that trusts the given authorities, or the
// system's if roots is nil.
func NewClient(roots *x509.CertPool) *Client {
	return &Client{http: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, IdleConnTimeout: 5 * time.Second,
			Proxy: func(r *http.Request) (*url.URL, error) {
				if r.URL.Scheme != "https" { // the proxy would read the key
					return nil, nil
				}
				return http.ProxyFromEnvironment(r)
			},
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				// RFC 6761 makes these loopback, but not every resolver knows.
				if name, port, _ := net.SplitHostPort(address); strings.HasSuffix(name, ".localhost") {
					address = net.JoinHostPort("localhost", port)
				}
				return (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
			},
		},
	}}
}

// Hide keeps a secret out of every error from now on.
func (c *Client) Hide(secret string) {
	if secret != "" {
		c.secrets = append(c.secrets, secret)
	}
}

// Quote returns a server's words as one short line, without any secret.
func (c *Client) Quote(text string) string {
	const maxLength = 300
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, "[hidden]")
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(text, ""), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > maxLength {
		return string(line[:maxLength]) + "..."
	}
	return string(line)
}

// Request is one call of an API.
type Request struct {
	// Doing says what it is for, as in "creating the sandbox".
	Doing       string
	Method, URL string
	Header      http.Header
	// JSON is sent if it is set, and else Body, with the type Type.
	JSON any
	Body []byte
	Type string
	// Makes marks a request that would make a second thing if it were sent
	// twice. It is repeated only after a 429, or if no connection was made.
	// Once sent it may outlast its context, since the server carries on anyway.
	Makes bool
	// Read takes the body of a success. An error means that it was not whole.
	Read func(body []byte) error
}

var errWebPage = errors.New("the answer is a web page; check that the address is that of the API")

// Into returns a Request.Read that decodes JSON.
func Into(v any) func([]byte) error {
	return func(body []byte) error {
		if bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) {
			return errWebPage
		}
		return json.Unmarshal(body, v)
	}
}

// Do sends a request, and sends it again while that is safe and may help. Its
// error is a *driver.Refusal.
func (c *Client) Do(ctx context.Context, r Request) error {
	if r.JSON != nil {
		r.Body, _ = json.Marshal(r.JSON) // callers give only plain values
		r.Type = "application/json"
	}
	for attempt := 1; ; attempt++ {
		refusal, wait, final := c.once(ctx, r)
		if refusal == nil {
			return nil
		}
		untouched := refusal.Status == http.StatusTooManyRequests || refusal.Status == StatusUnsent
		passing := refusal.Status == 0 || refusal.Status >= 500
		if final || attempt == attempts || !untouched && (r.Makes || !passing) {
			return refusal
		}
		if deadline, ok := ctx.Deadline(); ok && wait > 0 && wait > time.Until(deadline) {
			refusal.Cause += fmt.Sprintf(", and asks for a wait of %v, which is more than the time left", wait.Round(time.Second))
			return refusal
		}
		if !pause(ctx, max(wait, 50*time.Millisecond<<attempt)) {
			return refusal
		}
	}
}

// once also returns the wait that the server asks for, and whether the failure
// is one that no retry can fix.
func (c *Client) once(ctx context.Context, r Request) (refusal *driver.Refusal, wait time.Duration, final bool) {
	failed := func(status int, why, said string) *driver.Refusal {
		return &driver.Refusal{Status: status, Cause: r.Doing + " failed: " + why, Said: c.Quote(said)}
	}
	if ctx.Err() != nil {
		return failed(StatusUnsent, "it was called off", ""), 0, true
	}
	ctx, cancel := attemptContext(ctx, r.Makes)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return failed(StatusUnsent, "its address is not valid", ""), 0, true
	}
	maps.Copy(req.Header, r.Header)
	req.Host = r.Header.Get("Host") // which changes neither where it goes nor the certificate's name
	req.Header.Set("User-Agent", "sandgauge")
	if r.Type != "" {
		req.Header.Set("Content-Type", r.Type)
	}

	resp, err := c.http.Do(req)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return failed(StatusUnsent, "the server's certificate was not accepted (--ca names a private authority)", bare(err)), 0, true
	} else if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return failed(StatusUnsent, "the server could not be reached", bare(err)), 0, false
	} else if err != nil {
		return failed(0, "no answer came", bare(err)), 0, false
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, MaxAnswer+1))
	switch code := resp.StatusCode; {
	case len(body) > MaxAnswer:
		return failed(0, fmt.Sprintf("the answer is larger than %d MiB", MaxAnswer>>20), ""), 0, true
	case code/100 == 3:
		return failed(code, "the server redirects, and a redirect is never followed; give the final address", ""), 0, true
	case code/100 != 2:
		said := message(body)
		refusal = failed(code, strings.TrimSpace(fmt.Sprintf("the server answered %d %s", code, http.StatusText(code))), said)
		refusal.Explained = said != ""
		wait, _ = retryafter.Parse(resp.Header.Get("Retry-After"), time.Now())
		return refusal, wait, false
	case err == nil && r.Read != nil:
		err = r.Read(body)
	}
	if errors.Is(err, errWebPage) {
		return failed(StatusUnsent, err.Error(), ""), 0, true
	} else if err != nil {
		return failed(0, "the answer could not be used", bare(err)), 0, false
	}
	return nil, 0, false
}

func attemptContext(ctx context.Context, makes bool) (context.Context, context.CancelFunc) {
	if !makes {
		return context.WithTimeout(ctx, attemptLimit)
	}
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(settleLimit, cancel) })
	return late, func() { stop(); cancel() }
}

// pause waits, and reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Await asks until the answer is yes or an error. If ctx ends first, the error
// says that what was awaited did not come about.
func Await(ctx context.Context, otherwise string, done func() (bool, error)) error {
	for wait := 25 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		ok, err := done()
		if ok && err == nil || err != nil && ctx.Err() == nil {
			return err
		}
		if !pause(ctx, wait) {
			return &driver.Refusal{Cause: otherwise}
		}
	}
}
