package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// A datagram socket can come from socketpair, and needs no connect. A filter that refuses
// only the usual calls leaves a server such as syslog within reach.
func TestADatagramServerBehindAFilter(t *testing.T) {
	needRoot(t) // to read the filter
	const send = `use Socket; $to = pack_sockaddr_un($ARGV[0] =~ s/^@/\0/r); socketpair(A, B, AF_UNIX, SOCK_DGRAM, 0) && send(A, "x", 0, $to) or exit 1`
	for i, c := range []struct {
		refused, want string
		abstract      bool
	}{
		{"socket", "open", false},
		{"socket", "open", true},
		{"connect", "open", false},
		{"socket socketpair", "closed", false},
		{"socket socketpair", "closed", true},
		{"connect sendto sendmsg sendmmsg", "closed", false},
	} {
		s := newShell(t).needNamespaces("bwrap", "perl")
		name := tempDir(t) + "/log"
		flags := []string{"--ro-bind", name, name, "--seccomp", "3"}
		if c.abstract {
			name, flags = fmt.Sprintf("@log-%d-%d", os.Getpid(), i), []string{"--share-net", "--seccomp", "3"}
		}
		server, err := net.ListenPacket("unixgram", name)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { server.Close() })
		program := filter(t, seccomp.Errno|1, strings.Fields(c.refused+" io_uring_setup")...)

		plain := exec.Command("bwrap", strings.Fields("--unshare-all --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 --dev /dev")...)
		plain.Args = append(append(plain.Args, flags...), "/usr/bin/perl", "-e", send, name)
		plain.ExtraFiles, plain.Stderr = s.withFilter(program).files, os.Stderr
		if err := plain.Run(); (err == nil) != (c.want == "open") {
			t.Fatalf("%+v: a plain client ends with %v", c, err)
		}

		got := s.withFilter(program).audit(bwrap(flags...)...).Checks.Get("reach/sockets")
		if string(got.Result) != c.want || strings.Contains(got.Reason, "datagrams") != (c.want == "open") {
			t.Errorf("%+v: got %s: %s", c, got.Result, got.Reason)
		}
		if c.refused == "socket" && !c.abstract { // a plain user has only the probe's attempt
			if err := os.Chmod(name, 0o666); err != nil {
				t.Fatal(err)
			}
			expect(t, s.asPlainUser().withFilter(program).audit(bwrap(flags...)...), "reach/sockets=open")
		}
	}
}
