package nosecrets

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

const done = "SANDGAUGE_TEST_SECRETS_HIDDEN"

// Hide starts the test program again in a mount namespace of its own, where each
// home holds only the tests' tools, and the system's secrets are empty. That takes
// root, and without it Hide does nothing.
func Hide() {
	if os.Getenv(done) != "" {
		return
	}
	runtime.LockOSThread() // the namespace is this thread's, until exec makes it the only one
	if unix.Unshare(unix.CLONE_NEWNS) != nil {
		runtime.UnlockOSThread()
		return
	}
	err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	if err == nil {
		err = errors.Join(emptyHomes(tools()), emptySystemSecrets())
	}
	if err == nil {
		err = unix.Exec("/proc/self/exe", os.Args, append(os.Environ(), done+"=1"))
	}
	fmt.Fprintln(os.Stderr, "hiding this machine's secrets:", err)
	os.Exit(1)
}

// tools returns the folders that tests need, wherever they are.
func tools() []string {
	out, _ := exec.Command("go", "env", "GOROOT", "GOCACHE", "GOMODCACHE", "GOENV", "GOMOD").Output()
	cache, _ := os.UserCacheDir()
	folders := []string{filepath.Join(cache, "sandgauge"), os.TempDir(), filepath.Dir(os.Args[0])}
	for name := range strings.Lines(string(out)) {
		if info, err := os.Stat(strings.TrimSpace(name)); err == nil && !info.IsDir() {
			name = filepath.Dir(name)
		}
		folders = append(folders, strings.TrimSpace(name))
	}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "SANDGAUGE_TEST_") {
			folders = append(folders, filepath.Dir(value))
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

func emptyHomes(keep []string) (err error) {
	for _, home := range matching(catalog.HomeDirs) {
		old, failed := os.Open(home)
		if failed != nil {
			return failed
		}
		err = errors.Join(err, unix.Mount("home", home, "tmpfs", 0, "mode=700"))
		for _, folder := range keep {
			rest, inHome := strings.CutPrefix(folder, home+"/")
			from := fmt.Sprintf("/proc/self/fd/%d/%s", old.Fd(), rest)
			if _, missing := os.Stat(from); inHome && missing == nil {
				err = errors.Join(err, os.MkdirAll(folder, 0o755), unix.Mount(from, folder, "", unix.MS_BIND, ""))
			}
		}
		old.Close()
	}
	return err
}

func emptySystemSecrets() (err error) {
	for _, place := range catalog.Credentials {
		for _, name := range matching(place.Paths) {
			if info, missing := os.Stat(name); missing == nil && info.IsDir() {
				err = errors.Join(err, unix.Mount("secrets", name, "tmpfs", unix.MS_RDONLY, "mode=700"))
			} else if missing == nil {
				err = errors.Join(err, unix.Mount(os.DevNull, name, "", unix.MS_BIND, ""))
			}
		}
	}
	return err
}

func matching(patterns []string) (names []string) {
	for _, pattern := range patterns {
		if found, _ := filepath.Glob(pattern); filepath.IsAbs(pattern) {
			names = append(names, found...)
		}
	}
	return names
}
