package e2b

import (
	"encoding/binary"
	"strings"
	"testing"
)

func frame(flags byte, text string) string {
	return string(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(text)))) + text
}

var (
	output = frame(0, `{"event":{"start":{"pid":7}}}`) + frame(0, `{"event":{"data":{"stdout":"YQ=="}}}`) +
		frame(0, `{"event":{"data":{"stderr":"IQ=="}}}`) + frame(0, `{"event":{"keepalive":{}}}`) + frame(0, `{"event":{"data":{"stdout":"YmM="}}}`)
	end   = frame(0, `{"event":{"end":{"exited":true,"status":"exit status 0"}}}`)
	whole = output + end + frame(endOfStream, `{}`)
)

func TestStreamCutAtAnyByteIsAnError(t *testing.T) {
	if got, err := readStream([]byte(whole)); got != "abc!" || err != nil {
		t.Fatalf("got %q, %v", got, err)
	}
	for cut := range len(whole) {
		if got, err := readStream([]byte(whole[:cut])); err == nil {
			t.Errorf("cut at %d, it gave %q", cut, got)
		}
	}
}

func TestBadStreams(t *testing.T) {
	for stream, want := range map[string]string{
		output + frame(endOfStream, `{}`): "cut short",
		output + end + frame(endOfStream, `{"error":{"code":"internal","message":"oops"}}`): "internal: oops",
		frame(1, `{}`) + whole:                                "damaged",
		frame(0, `{"event":{"data":{"stdout":"*"}}}`) + whole: "damaged",
		"\x00\xff\xff\xff\xff{}":                              "cut short",
	} {
		if _, err := readStream([]byte(stream)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", stream, err, want)
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add([]byte(whole))
	f.Add([]byte(output))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if got, err := readStream(stream); len(got) > len(stream) || err != nil && got != "" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
