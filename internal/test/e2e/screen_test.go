package e2e

import (
	"strings"
	"testing"
)

func TestAFailureIsToldOnce(t *testing.T) {
	s := newShell(t)
	writeFile(t, s.dir+"/start", "#!/bin/sh\necho 'no such flavour' >&2; exit 7\n")
	const audit = `chmod +x start; "$PROGRAM" audit --quick --policy starter:minimal `
	r := s.script(audit+"-- ./start 2>&1", "PROGRAM="+s.program)
	if text := strings.Join(strings.Fields(r.stdout), " "); r.code != 3 || strings.Count(text, "exit status 7") != 1 || strings.Count(text, "no such flavour") != 1 {
		t.Errorf("on one stream: %v", r)
	}
	// A report that goes elsewhere may be shared, and holds none of the launcher's words.
	r = s.script(audit+"-- ./start", "PROGRAM="+s.program)
	if !strings.Contains(r.stdout, "exit status 7") || strings.Contains(r.stdout, "flavour") || !strings.Contains(r.stderr, "no such flavour") {
		t.Errorf("on two: %v", r)
	}
}
