package product

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
)

// StatusUnsent is the status of a request that never reached the API.
const StatusUnsent = -1

// bare returns an error's text without the addresses that Go adds to it.
func bare(err error) string {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.Err
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "it is for another name"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err.Error()
	}
	if u, ok := errors.AsType[*url.Error](err); ok {
		return u.Err.Error()
	}
	return err.Error()
}

// message returns the explanation in an error's body, in any product's shape.
func message(body []byte) string {
	var e struct {
		Message any
		Errors  []string
		Error   struct{ Message string }
	}
	_ = json.Unmarshal(body, &e) // a field of another type leaves the rest filled in
	if e.Message != nil {
		return fmt.Sprint(e.Message)
	}
	return cmp.Or(e.Error.Message, strings.Join(e.Errors, "; "))
}

// Status returns the HTTP status behind an error of Do, or 0.
func Status(err error) int {
	if r, ok := errors.AsType[*driver.Refusal](err); ok {
		return r.Status
	}
	return 0
}

// NotFound reports whether the API itself said that a thing is not there. A
// proxy's 404 proves nothing.
func NotFound(err error) bool {
	r, ok := errors.AsType[*driver.Refusal](err)
	return ok && r.Status == http.StatusNotFound && r.Explained
}

// TurnedAway reports whether a request failed without the server's acting on it.
func TurnedAway(err error) bool {
	status := Status(err)
	return status == StatusUnsent || status >= 300 && status < 500
}

// Unanswered reports whether a request failed while the server may still be at
// work on it. A gateway gives up without the server's knowing.
func Unanswered(err error) bool {
	status := Status(err)
	return err != nil && (status == 0 || status == http.StatusBadGateway || status == http.StatusGatewayTimeout)
}
