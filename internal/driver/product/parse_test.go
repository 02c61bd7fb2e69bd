package product

import (
	"encoding/base64"
	"strings"
	"testing"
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
