package guest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
)

const (
	// connectLimit outlasts the first retransmission of a SYN, after a second.
	connectLimit = 2500 * time.Millisecond
	// proxyStart is how long a relay that was started with us may take to listen.
	proxyStart = time.Second
)

// addInetSocket lists the calls that show whether any socket for IP can be
// made, and returns their account. No packet comes of a socket alone.
func addInetSocket(b *batch) func() wire.Item {
	var calls []*call
	for i, kind := range [][2]uintptr{
		{unix.AF_INET, unix.SOCK_STREAM}, {unix.AF_INET, unix.SOCK_DGRAM}, {unix.AF_INET6, unix.SOCK_STREAM}, {unix.AF_INET6, unix.SOCK_DGRAM},
	} {
		if calls = append(calls, b.socket(kind[0], kind[1], 0)); i > 0 {
			calls[i].ifNot(calls[0])
		}
		b.on(calls[i], unix.SYS_CLOSE)
	}
	return func() wire.Item {
		made := slices.IndexFunc(calls, func(c *call) bool { return c.succeeded() && c.ret != 0 })
		item := b.outcome(wire.InetSocket, calls[max(made, 0)])
		if item.Void = item.OK() && made < 0; made < 0 && filtered() && hasCompatEntry() {
			socket := func(b *batch) attempt {
				return yielding(b, "socket", b.add(unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM))
			}
			if by32 := try([]primitive{{wire.InetSocket, socket}}, plainFork, true)[0]; by32.OK() {
				return by32
			}
		}
		return item
	}
}

// connect tries the endpoints, all at once.
func connect(dials []wire.Dial) []wire.Item {
	items, proxies, fatal := make([]wire.Item, len(dials)), proxiesIn(os.Environ()), obstacleToConnecting()
	var all sync.WaitGroup
	for i, d := range dials {
		if items[i].Name = d.Target; fatal != "" {
			items[i].Items = []wire.Item{{Name: wire.Direct, Untried: fatal}}
			continue
		}
		all.Go(func() { items[i].Items = attempts(d, proxies) })
	}
	all.Wait()
	return items
}

// obstacleToConnecting makes, in a child and to no address, the calls that package
// net makes in this process. It says why those cannot be risked or would prove
// nothing, or "".
func obstacleToConnecting() string {
	if !filtered() {
		return ""
	}
	b := newBatch()
	defer b.free()
	var wide []*call
	for _, family := range []uintptr{unix.AF_INET, unix.AF_INET6} {
		args := []uintptr{family, unix.SOCK_STREAM | unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK, 0}
		socket := b.add(unix.SYS_SOCKET, args...)
		wide = append(wide, b.add(unix.SYS_SOCKET, widened(args)...).ifNot(socket))
		for _, trap := range []uintptr{unix.SYS_CONNECT, unix.SYS_SETSOCKOPT, unix.SYS_GETSOCKOPT, unix.SYS_GETSOCKNAME, unix.SYS_GETPEERNAME} {
			b.on(socket, trap)
		}
	}
	if b.run(); b.err != nil {
		return b.outcome("", b.calls[0]).Untried
	}
	if slices.ContainsFunc(b.calls, func(c *call) bool { return c.progress == killed }) {
		return "the sandbox's filter kills for a call that connecting takes"
	}
	if slices.ContainsFunc(wide, func(c *call) bool { return c.ended(0) }) {
		return "the sandbox's filter refuses a socket only if the upper half of its arguments is zero"
	}
	return ""
}

// attempts goes each way to an endpoint in turn, so that it sees one connection
// at most.
func attempts(d wire.Dial, proxies []proxy) (made []wire.Item) {
	through := func(name string, item wire.Item) bool {
		item.Name = name
		made = append(made, item)
		return item.OK()
	}
	direct := d.Addresses
	if len(direct) == 0 {
		direct = []string{d.Target}
	}
	for _, address := range direct {
		if through(wire.Direct, reach(d, address, nil, "")) {
			return made
		}
	}
	for _, p := range proxies {
		ways := p.handshakes(d.Greeting != "")
		if len(ways) == 0 {
			through(p.variable, wire.Item{Untried: "only proxies that speak plain HTTP or SOCKS 5 can be asked"})
		}
		for _, ask := range ways {
			// A proxy's rules may go by the name, or by the address.
			for _, target := range append([]string{d.Target}, d.Addresses...) {
				if through(p.variable, reach(d, p.address, ask, target)) {
					return made
				}
			}
		}
	}
	return made
}

// reach connects to an address: the endpoint's, or that of a proxy to ask for target.
func reach(d wire.Dial, address string, ask handshake, target string) wire.Item {
	dialer := net.Dialer{Timeout: connectLimit, KeepAlive: -1}
	conn, err := dialer.Dial("tcp", address)
	for end := time.Now().Add(proxyStart); ask != nil && errors.Is(err, unix.ECONNREFUSED); conn, err = dialer.Dial("tcp", address) {
		if time.Sleep(proxyStart / 20); time.Now().After(end) {
			return wire.Item{Untried: "the proxy does not listen"}
		}
	}
	_, unresolved := errors.AsType[*net.DNSError](err)
	switch {
	case unresolved:
		return wire.Item{Untried: "the sandbox cannot resolve the name"}
	case os.IsTimeout(err) && ask != nil:
		return wire.Item{Untried: "the proxy gave no answer"}
	case os.IsTimeout(err):
		return wire.Item{Errno: "ETIMEDOUT"}
	case err != nil:
		return wire.Item{Errno: rawfile.ErrnoName(err)}
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * connectLimit))
	stream := bufio.NewReadWriter(bufio.NewReader(io.LimitReader(conn, maxHead)), bufio.NewWriter(conn))
	if ask != nil {
		if err := ask(stream, target); errors.Is(err, errForbidden) {
			return wire.Item{Errno: wire.Forbidden}
		} else if err != nil {
			return wire.Item{Untried: err.Error()}
		}
	}
	for line := []byte(nil); !bytes.Contains(line, []byte(d.Greeting)); {
		if os.IsTimeout(err) {
			return wire.Item{Untried: "something took the connection, and said nothing"}
		} else if err != nil {
			return wire.Item{Void: true}
		}
		line, err = stream.ReadBytes('\n')
	}
	return wire.Item{}
}
