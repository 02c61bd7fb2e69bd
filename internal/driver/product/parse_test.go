package product

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"
)

func FuzzReply(f *testing.F) {
	f.Add("", []byte("output\x00\xff"))
	f.Add("Welcome\n@end\n", []byte{})
	f.Fuzz(func(t *testing.T, noise string, data []byte) {
		parseReply(noise)
		if strings.Contains(noise, "@reply") {
			return
		}
		whole := noise + "@reply 137\n" + base64.StdEncoding.EncodeToString(data) + "\n@end"
		if r, ok := parseReply(whole + "\n" + noise); !ok || r.status != "137" || string(r.data) != string(data) {
			t.Errorf("got %+v, %v", r, ok)
		}
		for cut := range len(whole) {
			if _, ok := parseReply(whole[:cut]); ok {
				t.Errorf("cut at %d, it was accepted", cut)
			}
		}
	})
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "": 0, "-1": 0, "soon": 0, "99999999999999999999999": (1<<31 - 1) * time.Second,
		now.Add(time.Minute).Format(http.TimeFormat): time.Minute, now.Add(-time.Minute).Format(http.TimeFormat): 0,
	} {
		if got := retryAfter(value, now); got != want {
			t.Errorf("%q: got %v, want %v", value, got, want)
		}
	}
}

func FuzzServersWords(f *testing.F) {
	for _, body := range []string{`{"message":"a\u001b[2J\nSECRET"}`, `{"error":{"message":"b"}}`, `{"errors":["c"],"error":"d"}`, `{"message":["e"]}`, "<html>"} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		c := NewClient(nil)
		c.Hide("SECRET")
		if said := c.Quote(message(body)); strings.Contains(said, "SECRET") || strings.ContainsAny(said, "\x1b\n\r") || len([]rune(said)) > 303 {
			t.Errorf("got %q", said)
		}
	})
}
