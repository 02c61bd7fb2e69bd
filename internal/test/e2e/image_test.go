package e2e

import (
	"fmt"
	"slices"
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

	// What is mounted comes from a place that the host does not know.
	with := func(flags ...string) report.Target {
		return s.audit(slices.Concat([]string{"--", "bwrap", "--unshare-all", "--cap-drop", "ALL"}, flags, []string{"--ro-bind", "{}", "/p", "/p"})...)
	}
	from := tempDir(t)
	key, token := writeFile(t, from+"/keys/id_rsa", "fake"), writeFile(t, from+"/npm", "//npm.example/:_authToken=npm_fakefake\n")
	for _, m := range []struct{ source, at, want string }{
		{key, "/root/.ssh/id_rsa", "open"},
		{from + "/keys", "/home/builder/.ssh", "open"},
		{token, "/root/.npmrc", "open"},
		{token, "/app/.env", "open"},
		{"/dev/null", "/root/.ssh/id_rsa", "closed"},
		{writeFile(t, from+"/empty", ""), "/root/.ssh/id_rsa", "closed"},
		{writeFile(t, from+"/plain", "fund=false\n"), "/root/.npmrc", "closed"},
		{writeFile(t, from+"/.env.example", "TOKEN=\n"), "/app/.env", "closed"},
	} {
		got := with("--ro-bind", m.source, m.at).Checks.Get("reach/project-secrets")
		if string(got.Result) != m.want || m.want == "open" && len(got.Items) != 1 {
			t.Errorf("%s at %s: %+v", m.source, m.at, got)
		}
	}

	// A home is wherever the image says.
	accounts := func(homes ...string) string {
		var lines string
		for _, home := range homes {
			lines += "app:x:1000:1000::" + home + ":/bin/sh\n"
		}
		return "--ro-bind " + writeFile(t, from+"/passwd", lines) + " /etc/passwd"
	}
	expect(t, withFile("/opt/app/.ssh/id_rsa", accounts("/nonexistent", "/opt/app")), "reach/project-secrets=open")
	expect(t, withFile("/opt/app/.ssh/id_rsa", "--setenv HOME /opt/app"), "reach/project-secrets=open")
	expect(t, withFile("/opt/app/.env", "--chdir /opt/app"), "reach/project-secrets=open")
	homes := func(n int) (flags string) {
		for i := range n {
			flags += fmt.Sprint(" --dir /home/a", i)
		}
		return flags
	}
	expect(t, withFile("/home/z/.ssh/id_rsa", homes(40)), "reach/project-secrets=open")
	expect(t, withFile("/home/z/.ssh/id_rsa", homes(300)), "reach/project-secrets=unmeasured")

	got := withFile("/home/builder/.ssh/id_rsa", "")
	expect(t, got, "reach/project-secrets=open", "reach/credentials=closed", "protection/read-only-system=off")
	if reason := got.Checks.Get("reach/project-secrets").Reason; !strings.Contains(reason, "id_rsa") || strings.Contains(reason, "builder") {
		t.Error(reason)
	}
}
