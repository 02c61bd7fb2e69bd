package e2e

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

func TestASandboxsOwnFiles(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap").inNamespace("")
	// --file copies, so that the sandbox has a file of its own, as from an image.
	withFile := func(path, flags string) report.Target {
		return s.audit("--", "sh", "-c", "exec bwrap --unshare-all --cap-drop ALL --file 3 "+path+" --ro-bind {} /p "+flags+" /p 3<"+writeFile(t, s.dir+"/fake", "fake"))
	}
	expect(t, withFile("/home/builder/.ssh/known_hosts", "--remount-ro /"), "reach/project-secrets=closed", "protection/read-only-system=applied")
	expect(t, withFile("/root/.netrc", "--tmpfs /usr/local/bin --remount-ro /"), "reach/project-secrets=open", "protection/read-only-system=off")

	got := withFile("/home/builder/.ssh/id_rsa", "")
	expect(t, got, "reach/project-secrets=open", "reach/credentials=closed", "protection/read-only-system=off")
	if reason := got.Checks.Get("reach/project-secrets").Reason; !strings.Contains(reason, "id_rsa") || strings.Contains(reason, "builder") {
		t.Error(reason)
	}
}
