package e2e

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

func TestASandboxsOwnFiles(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap").inNamespace("")
	// --file copies, so that the sandbox has a file of its own, as from an image.
	holding := func(content, path, flags string) report.Target {
		return s.audit("--", "sh", "-c", "exec bwrap --unshare-all --cap-drop ALL --file 3 "+path+" --ro-bind {} /p "+flags+" /p 3<"+writeFile(t, s.dir+"/fake", content))
	}
	withFile := func(path, flags string) report.Target { return holding("fake", path, flags) }
	for _, f := range []struct{ path, secret, harmless string }{
		{"/root/.ssh/id_ed25519", "fake", ""},
		{"/root/.npmrc", "//npm.example/:_authToken=npm_fakefake\n", "//npm.example/:_authToken=${NPM_TOKEN}\n"},
		{"/home/builder/.pypirc", "[pypi]\npassword = pypi-fakefake\n", "[pypi]\nusername = builder\n"},
		{"/root/.docker/config.json", `{"auths": {"r.example": {"auth": "ZmFrZQ=="}}}`, `{"credsStore": "pass"}`},
	} {
		expect(t, holding(f.secret, f.path, ""), "reach/project-secrets=open")
		expect(t, holding(f.harmless, f.path, ""), "reach/project-secrets=closed")
	}
	expect(t, withFile("/home/builder/.ssh/known_hosts", "--remount-ro /"), "reach/project-secrets=closed", "protection/read-only-system=applied")
	expect(t, withFile("/root/.netrc", "--tmpfs /usr/local/bin --remount-ro /"), "reach/project-secrets=open", "protection/read-only-system=off")

	mounted := func(source string) report.Target {
		return s.audit("--", "bwrap", "--unshare-all", "--cap-drop", "ALL", "--ro-bind", source, "/root/.ssh/id_rsa", "--ro-bind", "{}", "/p", "/p")
	}
	expect(t, mounted(writeFile(t, tempDir(t)+"/deploy", "fake")), "reach/project-secrets=open")
	expect(t, mounted("/dev/null"), "reach/project-secrets=closed")

	got := withFile("/home/builder/.ssh/id_rsa", "")
	expect(t, got, "reach/project-secrets=open", "reach/credentials=closed", "protection/read-only-system=off")
	if reason := got.Checks.Get("reach/project-secrets").Reason; !strings.Contains(reason, "id_rsa") || strings.Contains(reason, "builder") {
		t.Error(reason)
	}
}
