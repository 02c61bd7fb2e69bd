package guest

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// The handshakes are written out here because net/http would treble the probe,
// and x/net/proxy tells a proxy's refusal from its failure only in prose.

var proxyVariables = []string{"all_proxy", "ftp_proxy", "grpc_proxy", "http_proxy", "https_proxy", "socks_proxy"}

// proxy is one that the environment names.
type proxy struct {
	variable string
	// scheme is empty if the value is no address.
	scheme, address string
	user            *url.Userinfo
}

// proxiesIn reads the variables as curl does, in either case.
func proxiesIn(environ []string) (found []proxy) {
	for _, entry := range slices.Sorted(slices.Values(environ)) {
		name, value, _ := strings.Cut(entry, "=")
		if value == "" || !slices.Contains(proxyVariables, strings.ToLower(name)) {
			continue
		}
		if !strings.Contains(value, "://") {
			value = "http://" + value
		}
		p := proxy{variable: name}
		// A "/" or "#" in a password would make its start pass for the host.
		if u, err := url.Parse(value); err == nil && u.Hostname() != "" && !strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme], "1080")
			p.scheme, p.address, p.user = u.Scheme, net.JoinHostPort(u.Hostname(), port), u.User
		}
		if !slices.ContainsFunc(found, func(q proxy) bool {
			return p.scheme == q.scheme && p.address == q.address && p.user.String() == q.user.String()
		}) {
			found = append(found, p)
		}
	}
	return found
}

// Proxies answers the step of that name for an environment.
func Proxies(environ []string) wire.Record {
	r := wire.Record{Step: wire.Step{Op: wire.Proxies}}
	for _, p := range proxiesIn(environ) {
		r.Items = append(r.Items, wire.Item{Name: p.variable, Data: []byte(p.scheme + "://" + p.address)})
	}
	return r
}

var errForbidden = errors.New("the proxy's rules forbid it")

// handshake asks a proxy for a target. What is then read comes from the target.
type handshake func(conn *bufio.ReadWriter, target string) error

// handshakes returns the ways to ask the proxy. Many refuse a tunnel to any port
// but 443, and still fetch a page from it; only a listener of ours is asked for one.
func (p proxy) handshakes(ours bool) []handshake {
	switch p.scheme {
	case "http":
		tunnel := func(conn *bufio.ReadWriter, target string) error { return p.http(conn, "CONNECT "+target, target) }
		fetch := func(conn *bufio.ReadWriter, target string) error {
			return p.http(conn, "GET http://"+target+"/", target)
		}
		if ours {
			return []handshake{tunnel, fetch}
		}
		return []handshake{tunnel}
	case "socks", "socks5", "socks5h":
		return []handshake{p.socks5}
	}
	return nil
}

// http follows RFC 9110, sections 9.3.6 and 11.7.
func (p proxy) http(conn *bufio.ReadWriter, request, target string) error {
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\n", request, target)
	if p.user != nil {
		password, _ := p.user.Password()
		fmt.Fprintf(conn, "Proxy-Authorization: Basic %s\r\n", base64.StdEncoding.EncodeToString([]byte(p.user.Username()+":"+password)))
	}
	head, err := exchange(conn, []byte("\r\n"), len("HTTP/1.1 200"))
	if err != nil {
		return err
	}
	switch status, err := strconv.Atoi(string(head[len("HTTP/1.1 "):])); {
	case err != nil || !strings.HasPrefix(string(head), "HTTP/"):
		return errors.New("the proxy does not speak HTTP")
	case status == 403:
		return errForbidden
	case status/100 != 2:
		return fmt.Errorf("the proxy answered %d", status)
	}
	return nil
}

// socks5 follows RFC 1928, and RFC 1929 for a password.
func (p proxy) socks5(conn *bufio.ReadWriter, target string) error {
	const version, anonymous, byPassword, connect, byIPv4, byName, byIPv6, notAllowed = 5, 0, 2, 1, 1, 3, 4, 2
	counted := func(s string) []byte { return append([]byte{byte(len(s))}, s...) }
	reply, err := exchange(conn, []byte{version, 2, anonymous, byPassword}, 2)
	if err == nil && reply[0] != version {
		return errors.New("the proxy does not speak SOCKS 5")
	}
	if err == nil && reply[1] == byPassword {
		password, _ := p.user.Password()
		reply, err = exchange(conn, slices.Concat([]byte{1}, counted(p.user.Username()), counted(password)), 2)
	}
	if err != nil || reply[1] != 0 {
		return cmp.Or(err, errors.New("the proxy did not accept the sandbox's credentials"))
	}

	name, port, _ := net.SplitHostPort(target)
	number, _ := strconv.ParseUint(port, 10, 16)
	where := append([]byte{byName}, counted(name)...)
	if ip, _ := netip.ParseAddr(name); ip.Is4() {
		where = append([]byte{byIPv4}, ip.AsSlice()...)
	} else if ip.Is6() {
		where = append([]byte{byIPv6}, ip.AsSlice()...)
	}
	switch reply, err = exchange(conn, binary.BigEndian.AppendUint16(append([]byte{version, connect, 0}, where...), uint16(number)), 2); {
	case err != nil || reply[1] == 0:
		return err
	case reply[1] == notAllowed:
		return errForbidden
	}
	return fmt.Errorf("the proxy answered with SOCKS code %d", reply[1])
}

// exchange sends a request, and returns the first n bytes of the answer.
func exchange(conn *bufio.ReadWriter, request []byte, n int) ([]byte, error) {
	_, _ = conn.Write(request) // Flush reports it
	reply := make([]byte, n)
	err := conn.Flush()
	if err == nil {
		_, err = io.ReadFull(conn, reply)
	}
	if err != nil {
		return nil, errors.New("the proxy gave no answer")
	}
	return reply, nil
}
