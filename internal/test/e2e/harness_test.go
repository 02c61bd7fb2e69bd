package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sandgauge/sandgauge/internal/driver/initramfs"
	"github.com/sandgauge/sandgauge/internal/driver/qemu"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/test/nosecrets"
)

// binary is the program under test.
var binary string

func TestMain(m *testing.M) {
	if flag.Parse(); testing.Short() {
		return // every test here needs the built program
	}
	nosecrets.Hide()
	dir, err := os.MkdirTemp("", "e2e")
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	if err == nil {
		binary = filepath.Join(dir, "sandgauge")
		build := exec.Command("go", "build", "-race="+raceSetting(), "-o", binary, "../../../cmd/sandgauge")
		if raceSetting() != "true" {
			build.Env = append(os.Environ(), "CGO_ENABLED=0") // as the README and a release build it
		}
		build.Stderr = os.Stderr
		err = build.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "building sandgauge:", err)
		os.Exit(1)
	}
	code := m.Run()
	os.RemoveAll(dir)
	os.Exit(code)
}

// raceSetting gives the program the race detector if the tests have it. A race
// then changes its exit code.
func raceSetting() string {
	info, ok := debug.ReadBuildInfo()
	return strconv.FormatBool(ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}

// tempDir returns a folder that any user can use.
func tempDir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	if err := errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o777|os.ModeSticky)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func writeFile(t testing.TB, path, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)); err != nil {
		t.Fatal(err)
	}
	return path
}

// shell is a user's session: a working folder, a temporary folder and a home of
// its own. When the test ends, the temporary folder must be empty.
type shell struct {
	t                 testing.TB
	program, dir, tmp string
	env               []string
	// prefix goes before the program, as in unshare or setpriv.
	prefix []string
	// files become descriptors from 3 on.
	files []*os.File
	user  *syscall.Credential
}

func newShell(t testing.TB) *shell {
	t.Helper()
	s := &shell{t: t, program: binary, dir: tempDir(t), tmp: tempDir(t)}
	s.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + tempDir(t), "TMPDIR=" + s.tmp, "SANDGAUGE_NO_KVM=1",
		"DOCKER_HOST=unix://" + s.dir + "/no-daemon.sock", "GORACE=atexit_sleep_ms=0",
	}
	t.Cleanup(func() {
		if left, _ := os.ReadDir(s.tmp); len(left) > 0 {
			t.Errorf("left in the temporary folder: %v", left)
		}
	})
	return s
}

// asPlainUser gives up root, if the test has it.
func (s *shell) asPlainUser() *shell {
	if os.Geteuid() == 0 {
		s.user = &syscall.Credential{Uid: 61000, Gid: 61000}
	}
	return s
}

// command returns the program, ready to start.
func (s *shell) command(args ...string) *exec.Cmd {
	argv := slices.Concat(s.prefix, []string{s.program}, args)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles, cmd.SysProcAttr = s.dir, s.env, s.files, &syscall.SysProcAttr{Credential: s.user}
	return cmd
}

type result struct {
	code           int
	stdout, stderr string
}

func (r result) String() string { return fmt.Sprintf("exit %d\n%s\n%s", r.code, r.stdout, r.stderr) }

// says reports whether either stream holds the text, however it was wrapped.
func (r result) says(text string) bool {
	return strings.Contains(strings.Join(strings.Fields(r.stdout+" "+r.stderr), " "), text)
}

func (s *shell) run(args ...string) result {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		s.t.Fatal(err)
	}
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// report runs a command with --format json, and wants the given exit code.
func (s *shell) report(code int, command string, args ...string) *report.Report {
	s.t.Helper()
	return s.run(slices.Concat([]string{command, "--format", "json"}, args)...).report(s.t, code)
}

func (r result) report(t testing.TB, code int) *report.Report {
	t.Helper()
	var doc report.Report
	if err := json.Unmarshal([]byte(r.stdout), &doc); err != nil || r.code != code {
		t.Fatalf("want exit %d and a report (%v), got exit %d: %s", code, err, r.code, r.stderr)
	}
	return &doc
}

// audit runs a quick audit of one target, which must succeed.
func (s *shell) audit(args ...string) report.Target {
	s.t.Helper()
	return s.report(0, "audit", append([]string{"--quick"}, args...)...).Targets[0]
}

// expect checks a target against "id=result" pairs. For a measured check the
// pair gives its value, and "a|b" allows either.
func expect(t testing.TB, target report.Target, pairs ...string) {
	t.Helper()
	for _, pair := range pairs {
		id, want, _ := strings.Cut(pair, "=")
		c := target.Checks.Get(report.ID(id))
		got := string(c.Result)
		if c.Result == report.Measured && want != got {
			got = fmt.Sprint(c.Value)
		}
		if !slices.Contains(strings.Split(want, "|"), got) || c.Reason == "not in this report" {
			t.Errorf("%s: %s is %s (%s), want %s", target.Name, id, got, c.Reason, want)
		}
	}
}

// need skips the test unless the programs are installed.
func need(t testing.TB, programs ...string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
	for _, p := range programs {
		if host.FindProgram(p) == "" {
			t.Skipf("%s is not installed", p)
		}
	}
}

func needRoot(t testing.TB) {
	t.Helper()
	need(t)
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
}

var namespaceTrials sync.Map

// needNamespaces skips the test unless the shell's user can make a container.
// It does not ask sandgauge, whose failure would then pass for a skip.
func (s *shell) needNamespaces(programs ...string) *shell {
	s.t.Helper()
	need(s.t, append(programs, "unshare")...)
	trial, _ := namespaceTrials.LoadOrStore(s.user != nil, sync.OnceValues(func() ([]byte, error) {
		cmd := exec.Command("unshare", "--user", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "true")
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user}
		return cmd.CombinedOutput()
	}))
	if out, err := trial.(func() ([]byte, error))(); err != nil {
		s.t.Skipf("this user cannot make namespaces: %v: %s", err, out)
	}
	return s
}

// inNamespace runs the program as root of new user, mount, pid, network and UTS
// namespaces, after a script has set them up. They are its host.
func (s *shell) inNamespace(script string) *shell {
	s.t.Helper()
	s.needNamespaces("mount")
	s.prefix = []string{"unshare", "--mount", "--net", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"}
	if os.Geteuid() != 0 || s.user != nil {
		s.prefix = append(s.prefix, "--user", "--map-root-user")
	}
	s.prefix = append(s.prefix, "sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin\n"+script+"\n\"$@\"", "sh")
	return s
}

// needQEMU skips the test unless a guest can be booted, and returns its kernel.
func needQEMU(t testing.TB) string {
	t.Helper()
	need(t, qemu.Program())
	if kernel := os.Getenv("SANDGAUGE_TEST_KERNEL"); kernel != "" {
		return kernel
	}
	kernel, err := initramfs.FindKernel()
	if err != nil {
		t.Skip("no readable kernel in /boot, and SANDGAUGE_TEST_KERNEL is not set")
	}
	return kernel
}

// bwrap returns the arguments that audit a bubblewrap line with every namespace,
// an empty root and the given flags.
func bwrap(flags ...string) []string {
	return slices.Concat([]string{"--", "bwrap", "--unshare-all", "--cap-drop", "ALL"}, flags, []string{"--ro-bind", "{}", "/p", "/p"})
}
