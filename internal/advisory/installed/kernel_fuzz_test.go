package installed

import (
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A fix counts only if the changelog names it, whatever the kernel's files hold.
func FuzzKernelFiles(f *testing.F) {
	f.Add("CONFIG_IO_URING=y\n# CONFIG_BPF_SYSCALL is not set\n")
	f.Add("kernel/crypto/af_alg.ko.xz: kernel/a.ko\ninstall af-alg /bin/false\n")
	f.Add("linux (6.1.9-1) bookworm; urgency=high\n\n  * Fix it (CVE-2026-1000)\n")
	f.Fuzz(func(t *testing.T, text string) {
		s := system{root: t.TempDir()}
		var zipped strings.Builder
		w := gzip.NewWriter(&zipped)
		fmt.Fprint(w, text)
		w.Close()
		for name, content := range map[string]string{
			"proc/sys/kernel/osrelease": "6.1.0-1-amd64", "proc/sys/kernel/version": "#1 SMP Debian 6.1.9-1 (2026-01-01)",
			"proc/modules": text, "boot/config-6.1.0-1-amd64": text, "etc/modprobe.d/a.conf": text, "etc/os-release": text,
			"lib/modules/6.1.0-1-amd64/modules.dep": text, "lib/modules/6.1.0-1-amd64/modules.builtin": text,
			"usr/share/doc/linux-image-6.1.0-1-amd64/changelog.gz": zipped.String(),
		} {
			if err := errors.Join(os.MkdirAll(filepath.Dir(s.path(name)), 0o755), os.WriteFile(s.path(name), []byte(content), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		for _, id := range strings.Fields(s.kernel().StableFixes) {
			if !strings.Contains(text, id) {
				t.Errorf("%s is not in the changelog", id)
			}
		}
	})
}
