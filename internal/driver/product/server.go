package product

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/text/plaintext"
)

// Server is the user's account of a product's installation.
type Server struct {
	// URL is the API's address, and SandboxURL, if set, that of the proxy in
	// front of the sandboxes.
	URL, SandboxURL *url.URL
	// Roots is nil for the system's authorities.
	Roots *x509.CertPool
	// Image is the template, snapshot or root file system, or empty for the
	// product's own.
	Image string
}

// ParseURL reads an address. Its errors do not repeat it, as it may hold a
// password.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, errors.New("an address has the form https://HOST[:PORT][/PATH], or the same with http")
	case u.User != nil:
		return nil, errors.New("an address takes no user or password; a key comes from the environment")
	case u.RawQuery != "" || u.ForceQuery || u.Fragment != "":
		return nil, errors.New("an address takes nothing after ? or #")
	}
	u.Host, u.Path, u.RawPath = strings.ToLower(u.Host), strings.TrimRight(u.Path, "/"), ""
	return u, nil
}

// InClear reports whether what is sent to u crosses a network unencrypted.
func InClear(u *url.URL) bool {
	name := u.Hostname()
	return u.Scheme == "http" && !net.ParseIP(name).IsLoopback() && !strings.HasSuffix("."+name, ".localhost")
}

// maxAuthorities bounds a file of certificates.
const maxAuthorities = 4 << 20

// Authorities returns the system's certificate authorities and those in a file.
func Authorities(path string) (*x509.CertPool, error) {
	pem, err := userfile.Read(path, maxAuthorities)
	if err != nil {
		return nil, err
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(plaintext.Clean(pem)) {
		return nil, fmt.Errorf("%s: it holds no certificate in PEM form", path)
	}
	return pool, nil
}

// Key returns the API key in an environment variable.
func Key(variable string) (string, error) {
	key := strings.TrimSpace(os.Getenv(variable))
	switch {
	case key == "":
		return "", fmt.Errorf("there is no API key; set %s, and under sudo add --preserve-env=%[1]s", variable)
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", fmt.Errorf("%s holds a space or a character that no key has", variable)
	}
	return key, nil
}

// BlameKey names the variable in the error of a key that was refused.
func BlameKey(err error, variable string) error {
	if r, ok := errors.AsType[*driver.Refusal](err); ok && (r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden) {
		r.Cause += " to the key in " + variable
	}
	return err
}
