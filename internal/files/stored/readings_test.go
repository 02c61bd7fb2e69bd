package stored

import (
	"strings"
	"testing"
)

const someReadings = `{"kind":"host-readings","schema":1,"taken":"2026-01-02T03:04:05Z","readings":[{"op":"facts"}]}`

func TestReadingsThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"": "empty", someReadings[:40]: "cut short", `{"schema":1}`: "not a host's readings",
		strings.Replace(someReadings, `"schema":1`, `"schema":2`, 1): "upgrade sandgauge",
		strings.Replace(someReadings, `"taken"`, `"other"`, 1):       "their date",
	} {
		if _, err := parseReadings([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzReadings(f *testing.F) {
	f.Add([]byte(someReadings))
	f.Add([]byte("null"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := parseReadings(data); err == nil && len(file.Readings) == 0 {
			t.Error("a file without readings was accepted")
		}
	})
}
