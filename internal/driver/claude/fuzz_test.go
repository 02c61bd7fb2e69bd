package claude

import (
	"fmt"
	"strings"
	"testing"
)

func FuzzAwaitResult(f *testing.F) {
	f.Add(fmt.Sprintf(`{"id":0} {"id":%d,"result":{"content":[{"text":"done"}]}}`, callID))
	f.Fuzz(func(t *testing.T, stream string) {
		if said := awaitResult(strings.NewReader(stream)); said != "" && !strings.Contains(stream, fmt.Sprint(callID)) {
			t.Errorf("%q answers another call", said)
		}
	})
}
