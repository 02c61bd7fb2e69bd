package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func checkout(t *testing.T) string {
	t.Helper()
	top, err := filepath.Abs("../../..")
	if err != nil {
		t.Fatal(err)
	}
	return top
}

// script runs bash in the shell's folder. It has the caller's Go settings, so
// that it builds from the same caches.
func (s *shell) script(text string, env ...string) result {
	s.t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.Command("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", text)
	cmd.Env = slices.Concat(os.Environ(), []string{"SANDGAUGE_NO_KVM=1", "XDG_DATA_HOME=" + s.dir}, env)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		s.t.Fatal(err)
	}
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

const auditsThere = "audit --quick bwrap --policy starter:minimal"

func TestInstallFromARelease(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap", "git", "dpkg", "man")
	r := s.script(`
		for out in dist again; do go run -C "$TOP" ./tools/release -version 9.8.7-rc.1 -platforms "linux/$ARCH" -out "$PWD/$out"; done
		cmp dist/SHA256SUMS again/SHA256SUMS
		(cd dist && sha256sum --check --strict SHA256SUMS)

		tar -xzf dist/*.tar.gz
		sandgauge_9.8.7-rc.1_linux_$ARCH/sandgauge --version
		sandgauge_*/sandgauge `+auditsThere+`
		grep -q cobra sandgauge_*/THIRD-PARTY-LICENSES

		mkdir -p root/var/lib/dpkg
		PATH=$PATH:/usr/sbin:/sbin dpkg --root="$PWD/root" --log=/dev/null --force-not-root --install dist/*.deb
		test -z "$(dpkg --root="$PWD/root" --verify sandgauge)"
		dpkg-deb --field dist/*.deb Version
		root/usr/bin/sandgauge `+auditsThere+`
		bash -n root/usr/share/bash-completion/completions/sandgauge
		test -s root/usr/share/zsh/vendor-completions/_sandgauge -a -s root/usr/share/fish/vendor_completions.d/sandgauge.fish
		man --warnings -l root/usr/share/man/man1/sandgauge.1.gz 2>warnings
		test ! -s warnings`, "TOP="+checkout(t), "ARCH="+runtime.GOARCH)
	if r.code != 0 || strings.Count(r.stdout, "Gate passed.") != 2 {
		t.Fatal(r)
	}
	for _, want := range []string{"sandgauge 9.8.7-rc.1", "9.8.7~rc.1", "sandgauge diff OLD NEW", "--baseline REPORT", "EXIT STATUS"} {
		if !r.says(want) {
			t.Errorf("%q is missing", want)
		}
	}
}

func readYAML(t *testing.T, name string, into any) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(checkout(t), name))
	if err == nil {
		err = yaml.Unmarshal(data, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// exampleConfig returns the example's sandgauge.yaml, and one that is worse.
func exampleConfig(t *testing.T) (good, worse string) {
	t.Helper()
	data, err := os.ReadFile(checkout(t) + "/examples/sandgauge.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data), strings.Replace(string(data), "--unshare-all", "--unshare-all --share-net", 1)
}

func TestExampleWorkflowsPassActionlint(t *testing.T) {
	need(t, "actionlint", "git")
	// As a local action, its metadata and the inputs given to it are checked too.
	r := newShell(t).script(`
		git init --quiet
		mkdir -p .github/workflows action
		cp "$TOP/action.yml" action/
		for file in "$TOP"/examples/github-*.yml; do
			sed 's|sandgauge/sandgauge@main|./action|' "$file" >".github/workflows/${file##*/}"
		done
		grep -q ./action .github/workflows/github-pull-request.yml
		actionlint
		actionlint "$TOP"/examples/github-*.yml`, "TOP="+checkout(t))
	if r.code != 0 {
		t.Error(r)
	}
}

func TestGitLabExample(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap", "git")
	var jobs map[string]struct{ Script []string }
	readYAML(t, "examples/gitlab-ci.yml", &jobs)
	good, worse := exampleConfig(t)
	writeFile(t, s.dir+"/sandgauge.yaml", good)
	tree := s.script("git init --quiet; git add sandgauge.yaml; git write-tree")
	for config, code := range map[string]int{good: 0, worse: 1} {
		writeFile(t, s.dir+"/sandgauge.yaml", config)
		r := s.script(strings.Join(jobs["sandgauge"].Script, "\n"), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"),
			"CI_PROJECT_DIR="+s.dir, "CI_MERGE_REQUEST_DIFF_BASE_SHA="+strings.TrimSpace(tree.stdout))
		if junit, _ := os.ReadFile(s.dir + "/report.xml"); r.code != code || !r.says("the baseline base.json") || strings.Contains(string(junit), "<failure") != (code == 1) {
			t.Errorf("want exit %d, got %v", code, r)
		}
	}
}
