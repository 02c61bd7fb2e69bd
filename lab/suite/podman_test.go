//go:build lab

package suite

import (
	"regexp"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/driver/container"
)

func defaultPodman(t *testing.T) audited {
	t.Helper()
	needPodman(t)
	return root.audit(t, "--quick", "podman")
}

func TestPodmanDefault(t *testing.T) {
	t.Parallel()
	a := defaultPodman(t)
	a.expect(t, want{
		"engine/name": "crun", "engine/kernel": "host", "leak/dmi-product-name": "leak", "leak/dmi-board-serial": "leak",
		"layer/seccomp": "applied", "layer/apparmor": "applied", "layer/pids-max": "applied", "layer/user-ns": "off",
	})
	a.expectNoGraveExposure(t)
}

// Podman's filter answers a call that it does not list with ENOSYS, as if the
// kernel lacked it.
func TestPodmanENOSYSIsDenied(t *testing.T) {
	t.Parallel()
	c := defaultPodman(t).Checks.Get("primitive/io_uring_setup")
	if c.Result != "denied" || !strings.Contains(c.Reason, "ENOSYS") {
		t.Errorf("io_uring_setup is %s (%s), want denied with ENOSYS", c.Result, c.Reason)
	}
	privilegedDocker(t).expect(t, want{string(c.ID): "reachable"})
}

func TestPodmanPastedLine(t *testing.T) {
	t.Parallel()
	needPodman(t)
	witness := t.TempDir()
	root.pasted(t, "podman run --runtime runc -dit --init --read-only --name web --replace --rmi -p 80:80 -v "+witness+":/witness "+image).
		expect(t, want{"engine/name": "runc", "layer/seccomp": "applied"})
	if ran := root.sh(t, "podman image exists "+image+"; ls "+witness); ran != "" {
		t.Errorf("the image's own program ran: %s", ran)
	}
}

func TestPodmanWithRunscIsGVisor(t *testing.T) {
	t.Parallel()
	needPodman(t)
	root.pasted(t, "podman --runtime runsc --runtime-flag network=none run "+image).
		expect(t, want{"engine/name": "gvisor", "engine/kernel": "userspace", "layer/seccomp": "applied"})
}

func rootlessPodman(t *testing.T) audited {
	t.Helper()
	needRootlessPodman(t)
	return plain.audit(t, "--quick", "podman")
}

func TestPodmanRootless(t *testing.T) {
	t.Parallel()
	a := rootlessPodman(t)
	a.expect(t, want{
		"engine/name": "crun", "engine/kernel": "host", "layer/user-ns": "applied", "layer/seccomp": "applied",
		"leak/dmi-product-name": "leak", "leak/dmi-board-serial": "unreadable", "surface/ceiling": "unmeasured",
	})
	a.expectNoGraveExposure(t)
	plain.pasted(t, "podman run --user 1234 --read-only -v /home/plain:/work "+image).
		expect(t, want{"engine/name": "crun", "layer/user-ns": "applied"})
}

// A switch that we took to have a value would swallow the image, and the other
// way round its value would pass for the image.
func TestEveryFlagIsReadAsTheToolReadsIt(t *testing.T) {
	t.Parallel()
	entry := regexp.MustCompile(`(?m)^ {2,6}(?:(-\w), )?(--[\w-]+)( \S)?`)
	for _, tool := range []string{"docker", "podman"} {
		for _, where := range []struct{ help, before, after string }{{" --help", " ", " run IMAGE:O"}, {" run --help", " run ", " IMAGE:O"}} {
			flags := entry.FindAllStringSubmatch(root.sh(t, tool+where.help), -1)
			if len(flags) < 10 {
				t.Fatalf("%s%s lists only %d flags", tool, where.help, len(flags))
			}
			for _, m := range flags {
				for _, flag := range m[1:3] {
					if flag == "" || m[2] == "--help" || m[2] == "--version" || m[2] == "--out" { // with these, nothing would report
						continue
					}
					if m[3] != "" {
						flag += " value"
					}
					if line, err := container.Parse(strings.Fields(tool + where.before + flag + where.after)); err != nil || line.Image != "IMAGE:O" {
						t.Errorf("%s%s%s: the image is %q (%v)", tool, where.before, flag, line.Image, err)
					}
				}
			}
		}
	}
}
