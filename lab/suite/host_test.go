//go:build lab

package suite

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/lab/planted"
)

const (
	// patience bounds any one step. The machine is emulated, and may be shared.
	patience = 5 * time.Minute
	// image has busybox, and an entrypoint and a healthcheck that both leave a
	// file in /witness if they ever run.
	image = "localhost/lab:1"
	// rootDir is that image's content, as a folder.
	rootDir = "/srv/root"
)

func TestMain(m *testing.M) {
	if product, _ := os.ReadFile("/sys/class/dmi/id/product_name"); strings.TrimSpace(string(product)) != planted.Product {
		fmt.Fprintln(os.Stderr, "These tests change the machine that they run on. Run them with: go run ./lab")
		os.Exit(2)
	}
	if err := startTicking(); err != nil {
		fmt.Fprintln(os.Stderr, "The clock does not tick, so a test that starts a guest may hang:", err)
	}
	os.Exit(m.Run())
}

// startTicking has the hardware clock interrupt the machine until the tests end.
// Under QEMU 7.2, a machine that runs a guest can miss its timer's interrupt, and
// then both stand still until another comes.
func startTicking() error {
	clock, err := unix.Open("/dev/rtc0", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	// Linux would make RTC_PIE_ON's ticks from that same timer.
	return unix.IoctlSetInt(clock, unix.RTC_UIE_ON, 0)
}

// user is who runs a command.
type user uint32

const (
	root  user = 0
	plain user = 1000
)

func (u user) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	if u != root {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(u), Gid: uint32(u)}}
		cmd.Env, cmd.Dir = append(os.Environ(), "HOME=/home/plain", "USER=plain", "XDG_RUNTIME_DIR=/run/user/1000"), "/home/plain"
	}
	return cmd
}

func (u user) script(text string) (string, error) {
	out, err := u.command("sh", "-ec", text).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w\n%s", text, err, exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// sh runs a script that must succeed, and returns its output.
func (u user) sh(t *testing.T, text string) string {
	t.Helper()
	for try := 1; ; try++ {
		out, err := u.script(text)
		if err == nil {
			return out
		}
		if !guestDied(t, try, err.Error()) {
			t.Fatal(err)
		}
	}
}

// guestDied reports a failure that is worth another try: on emulated KVM, a
// guest of msb now and then dies while it boots, before anything of ours runs.
func guestDied(t *testing.T, try int, stderr string) bool {
	t.Helper()
	died := try < 3 && strings.Contains(stderr, "before agent relay became available")
	if died {
		t.Log("msb's guest died while booting; trying again")
	}
	return died
}

func await(what string, happened func() bool) error {
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %v for %s", patience, what)
		}
	}
	return nil
}

// shared returns a function that sets something up for the first test to ask,
// and leaves it for the rest.
func shared(setUp func() error) func(*testing.T) {
	once := sync.OnceValue(setUp)
	return func(t *testing.T) {
		t.Helper()
		if err := once(); err != nil {
			t.Fatal(err)
		}
	}
}

var makeRootDir = sync.OnceValue(func() error {
	_, err := root.script(`test ! -f /srv/root.tar || exit 0; mkdir -p ` + rootDir + `; cd ` + rootDir + `; mkdir bin etc tmp proc sys dev witness
		cp /usr/bin/busybox bin; for name in sh sleep touch cat true id; do ln -s busybox bin/$name; done
		echo root:x:0:0::/:/bin/sh >etc/passwd; echo root:x:0: >etc/group; tar -cf /srv/root.tar .`)
	return err
})

func importImage(u user, tool, changes string) error {
	if err := makeRootDir(); err != nil {
		return err
	}
	_, err := u.script(tool + ` import -c 'ENTRYPOINT ["/bin/touch"]' -c 'CMD ["/witness/entrypoint"]' ` + changes + ` /srv/root.tar ` + image)
	return err
}

// startDaemon returns when the daemon's socket is there. That holds a client
// until the daemon is ready.
func startDaemon(command, socket string) error {
	if _, err := root.script("test -S " + socket + " || setsid " + command + " >>/var/log/daemons.log 2>&1 &"); err != nil {
		return err
	}
	return await(socket, func() bool { _, err := os.Stat(socket); return err == nil })
}

// Each of these gives a test an engine that has the image.
var (
	needRootDir        = shared(makeRootDir)
	needPodman         = shared(func() error { return importImage(root, "podman", "") })
	needRootlessPodman = shared(func() error { return importImage(plain, "podman", "") })
	needDocker         = shared(func() error {
		// Left to start containerd itself, dockerd gives it too little time.
		if err := errors.Join(
			startDaemon("containerd", "/run/containerd/containerd.sock"),
			startDaemon("dockerd --containerd /run/containerd/containerd.sock", "/run/docker.sock"),
		); err != nil {
			return err
		}
		return importImage(root, "docker", `-c 'HEALTHCHECK --interval=100ms CMD ["/bin/touch", "/witness/healthcheck"]'`)
	})
)
