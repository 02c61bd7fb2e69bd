package guest

import (
	"bufio"
	"io"
	"strings"
	"testing"
)

// A password never reaches the record, whatever it holds.
func FuzzProxyPassword(f *testing.F) {
	for _, seed := range []string{"plain", "a/b", "a#b", "a?b", "a@b", "12/3", "%zz", "x://y"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, middle string) {
		for _, scheme := range []string{"http://", "socks5://", ""} {
			for _, item := range Proxies([]string{"https_proxy=" + scheme + "user:secret" + middle + "secret@proxy:3128"}).Items {
				if strings.Contains(string(item.Data), "secret") {
					t.Errorf("%q", item.Data)
				}
			}
		}
	})
}

// Only an answer in the proxy's own protocol counts as a way through.
func FuzzProxyAnswer(f *testing.F) {
	for _, seed := range []string{"HTTP/1.1 200 OK\r\n", "HTTP/1.1 403", "\x05\x00\x05\x00", "\x05\x02\x01\x00\x05\x02", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, answer string) {
		for scheme, start := range map[string]string{"http": "HTTP/", "socks5": "\x05"} {
			for _, shake := range (proxy{scheme: scheme}).handshakes(true) {
				conn := bufio.NewReadWriter(bufio.NewReader(strings.NewReader(answer)), bufio.NewWriter(io.Discard))
				if shake(conn, "db:5432") == nil && !strings.HasPrefix(answer, start) {
					t.Errorf("%s: %q lets through", scheme, answer)
				}
			}
		}
	})
}
