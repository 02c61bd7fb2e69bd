package audit

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
)

// Dialing says what a target's first launch tries to connect to. With the zero
// value, no packet is sent.
type Dialing struct {
	// Host has us listen on the host's own addresses, for the probe to try.
	Host bool
	// Endpoints are HOST:PORT, each.
	Endpoints []string
}

const (
	// dialLimit is shorter than the probe's, so that a slow server reads as down
	// before it reads as blocked.
	dialLimit = 2 * time.Second
	// maxResolved bounds the addresses of one name, and maxOwn those of the host.
	maxResolved, maxOwn = 4, 64
)

// prepareDials tries each endpoint from the host, and adds the step that has the
// probe try them. What it returns closes the listener, if there is one.
func (l *launch) prepareDials(ctx context.Context) (stop func(), err error) {
	stop = func() {}
	if l.dryRun != nil {
		return stop, nil
	}
	dials := make([]evidence.Dial, len(l.target.Dial.Endpoints))
	var all sync.WaitGroup
	for i, endpoint := range l.target.Dial.Endpoints {
		all.Go(func() { dials[i] = tryEndpoint(ctx, endpoint) })
	}
	all.Wait()
	l.evidence.Dials = dials
	if l.target.Dial.Host {
		if l.greeter, err = greet(ctx); err != nil {
			return stop, fmt.Errorf("--dial-host could not listen: %w", err)
		}
		stop = func() { l.greeter.Close() }
		l.addOwnDials()
	}
	for _, d := range l.evidence.Dials {
		l.plan.Dials = append(l.plan.Dials, d.Dial)
	}
	if len(l.plan.Dials) > 0 {
		l.plan.Steps = append(l.plan.Steps, wire.Step{Op: wire.Connect})
	}
	return stop, nil
}

// tryEndpoint makes one connection, and sends nothing.
func tryEndpoint(ctx context.Context, endpoint string) evidence.Dial {
	d := evidence.Dial{Dial: wire.Dial{Target: endpoint}, Down: "its name does not resolve"}
	name, port, _ := net.SplitHostPort(endpoint)
	lookup, cancel := context.WithTimeout(ctx, 3*dialLimit)
	defer cancel()
	ips, _ := net.DefaultResolver.LookupNetIP(lookup, "ip", name)
	for _, ip := range ips[:min(len(ips), maxResolved)] {
		address := net.JoinHostPort(ip.Unmap().String(), port)
		if address != endpoint {
			d.Addresses = append(d.Addresses, address)
		}
		if d.Down == "" {
			continue
		}
		if conn, err := (&net.Dialer{Timeout: dialLimit}).DialContext(ctx, "tcp", address); err == nil {
			d.Down = ""
			conn.Close()
		} else if d.Down = rawfile.ErrnoName(err); d.Down == "EIO" {
			d.Down = "no answer"
		}
	}
	return d
}

// greeter listens on all of the host's addresses. It sends a random word to
// whoever connects, as a page so that an HTTP proxy passes it on, and reads
// nothing into what it is sent.
type greeter struct {
	net.Listener
	greeting string
}

func greet(ctx context.Context) (*greeter, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", ":0")
	if err != nil {
		return nil, err
	}
	g := &greeter{listener, rand.Text()[:16]}
	go func() {
		// Anyone who can reach the host can connect, so only so many are served at once.
		for slots := make(chan struct{}, maxOwn/4); ; {
			slots <- struct{}{}
			conn, err := g.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { conn.Close(); <-slots }()
				_ = conn.SetDeadline(time.Now().Add(dialLimit))
				fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n", len(g.greeting)+1, g.greeting)
				_, _ = io.CopyN(io.Discard, conn, 1<<16) // closing over an unread request would reset the answer
			}()
		}
	}()
	return g, nil
}

// addOwnDials adds to the evidence, and returns, the greeter at each address
// of the host that it lacks. A runtime may make its bridge only at the launch.
func (l *launch) addOwnDials() (added []wire.Dial) {
	if l.greeter == nil {
		return nil
	}
	port := strconv.Itoa(l.greeter.Addr().(*net.TCPAddr).Port)
	own := []wire.Dial{{Target: "localhost:" + port, Addresses: []string{"127.0.0.1:" + port}}}
	addresses, _ := net.InterfaceAddrs() // a gateway that is not tried is not taken for closed
	for _, a := range addresses {
		if p, err := netip.ParsePrefix(a.String()); err == nil && (p.Addr().IsGlobalUnicast() || p.Addr().Is4() != p.Addr().IsLoopback()) {
			own = append(own, wire.Dial{Target: net.JoinHostPort(p.Addr().String(), port)})
		}
	}
	for _, d := range own[:min(len(own), maxOwn)] {
		if !slices.ContainsFunc(l.evidence.Dials, func(known evidence.Dial) bool { return known.Target == d.Target }) {
			d.Greeting = l.greeter.greeting
			added, l.evidence.Dials = append(added, d), append(l.evidence.Dials, evidence.Dial{Dial: d})
		}
	}
	return added
}
