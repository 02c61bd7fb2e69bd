package installed

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

const kernelLog = `linux-signed-amd64 (6.12.117+2) trixie-security; urgency=high

  * Sign kernel from linux 6.12.117-2

  * net: a fix that is installed, and not running (CVE-2026-0001)

linux (6.12.117-1) trixie-security; urgency=high

  * New upstream stable update:
    - rtmutex: do not remove the wrong waiter (CVE-2026-0002)
    - Revert "crypto: work in place" (CVE-2026-0003,
      CVE-2026-0004)
    - selftests: add a test for CVE-2026-0005

  * exec: a patch of Debian's own
    (CVE-2026-0006)

linux (6.11.10-1) unstable; urgency=medium

  * An older branch, whose fixes are in the mainline (CVE-2026-0007)
`

func debianHost(t *testing.T) system {
	t.Helper()
	const release = "6.12.117+deb13-amd64"
	var log bytes.Buffer
	zip := gzip.NewWriter(&log)
	fmt.Fprint(zip, kernelLog)
	zip.Close()
	s := system{root: t.TempDir()}
	for name, content := range map[string]string{
		"proc/sys/kernel/osrelease": release + "\n", "proc/sys/kernel/version": "#1 SMP Debian 6.12.117-1 (2026-11-12)\n",
		"proc/sys/kernel/io_uring_disabled": "2\n", "proc/modules": "sctp 1 0 - Live 0x0\n",
		"boot/config-" + release:                      "CONFIG_KEYS=y\nCONFIG_IP_SCTP=m\nCONFIG_RDS=m\nCONFIG_TLS=m\nCONFIG_CRYPTO_USER_API=m\nCONFIG_VSOCKETS=m\nCONFIG_SND=m\n# CONFIG_AF_RXRPC is not set\n",
		"lib/modules/" + release + "/modules.builtin": "kernel/net/packet/af_packet.ko\n",
		"lib/modules/" + release + "/modules.dep":     "kernel/sctp.ko.xz: a\nkernel/rds.ko.xz:\nkernel/tls.ko:\nkernel/af_alg.ko.zst:\nkernel/vsock.ko:\n",
		"etc/modprobe.d/a.conf":                       "install sctp /bin/false\ninstall af-alg /usr/bin/true # no\nblacklist rds\ninstall tls /bin/true; modprobe -i tls\n",
		"etc/modprobe.d/b.conf":                       "", "lib/modprobe.d/b.conf": "install vsock /bin/false\n",
		"usr/share/doc/linux-image-" + release + "/changelog.gz": log.String(),
		"boot/vmlinuz-" + release:                                "", "boot/vmlinuz-6.12.122+deb13-amd64": "", "boot/vmlinuz-6.12.99+deb13-amd64": "", "boot/vmlinuz-6.12.130+deb13-rt-amd64": "",
	} {
		write(t, filepath.Join(s.root, name), content)
	}
	return s
}

func TestRunningKernel(t *testing.T) {
	k := debianHost(t).kernel()
	got := fmt.Sprint(k.Upstream, k.Package.Fixes, k.StableFixes, " ", k.Newer, k.Settings)
	if want := "6.12.117[CVE-2026-0006]CVE-2026-0002 CVE-2026-0003 CVE-2026-0004 6.12.122+deb13-amd64map[kernel.io_uring_disabled:2]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestKernelParts(t *testing.T) {
	s := debianHost(t)
	expect := func(when string, want map[string]report.PartState) {
		t.Helper()
		k := s.kernel()
		for option, state := range want {
			if got := k.Part(option); got != state {
				t.Errorf("%s: %s is %q, want %q", when, option, got, state)
			}
		}
	}
	expect("at first", map[string]report.PartState{
		"KEYS": report.BuiltIn, "AF_RXRPC": report.NotBuilt, "IP_SCTP": report.Loaded, "CRYPTO_USER_API": report.Blocked, "SND": report.Blocked,
		"RDS": report.Loadable, "TLS": report.Loadable, "VSOCKETS": report.Loadable,
	})
	aliases := s.path("lib/modules/6.12.117+deb13-amd64/modules.alias")
	write(t, aliases, "alias net-pf-38 af_alg\n")
	expect("as Debian builds it", map[string]report.PartState{"RDS": report.Blocked})
	write(t, aliases, "alias net-pf-21 rds\nalias net-pf-38 af_alg\n")
	expect("with the alias", map[string]report.PartState{"RDS": report.Loadable})
	write(t, s.path("etc/modprobe.d/rare.conf"), "alias net-pf-21 off\n")
	expect("as Ubuntu sets it", map[string]report.PartState{"RDS": report.Blocked})
	write(t, s.path("proc/sys/kernel/modules_disabled"), "1\n")
	expect("with loading off", map[string]report.PartState{"TLS": report.Blocked, "IP_SCTP": report.Loaded})

	// In a container, modprobe.d is not the host's.
	os.RemoveAll(s.path("lib/modules"))
	expect("with no modules in sight", map[string]report.PartState{"CRYPTO_USER_API": report.Loadable, "SND": report.Loadable})
	os.RemoveAll(s.path("boot"))
	expect("with no configuration either", map[string]report.PartState{"AF_RXRPC": "", "KEYS": "", "IP_SCTP": report.Loaded})
}

func BenchmarkKernel(b *testing.B) {
	for b.Loop() {
		Kernel()
	}
}
