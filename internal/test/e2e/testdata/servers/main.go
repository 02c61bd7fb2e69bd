// Command servers is what the tests of the network connect to. It returns once
// it listens, and goes on in the background until its pid namespace ends.
//
//	servers serve ADDRESS            logs each connection to ./log
//	servers proxy ADDRESS [HOST...]  is an HTTP and SOCKS 5 proxy to these hosts alone
//
// The proxy wants the password in $PASSWORD.
package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func main() {
	if os.Getenv("LISTENING") == "" {
		again := exec.Command(os.Args[0], os.Args[1:]...)
		again.Env = append(os.Environ(), "LISTENING=1")
		again.ExtraFiles = []*os.File{must(must(net.Listen("tcp", os.Args[2])).(*net.TCPListener).File())}
		must(0, again.Start())
		return
	}
	listener := must(net.FileListener(os.NewFile(3, "")))
	record := must(os.OpenFile("log", os.O_WRONLY|os.O_APPEND, 0))
	for {
		conn := must(listener.Accept())
		go func() {
			defer conn.Close()
			if os.Args[1] == "proxy" {
				fmt.Fprintln(record, "the proxy was asked")
				proxy(conn, bufio.NewReader(conn))
				return
			}
			n, _ := io.Copy(io.Discard, conn)
			fmt.Fprintf(record, "%s got %d bytes\n", conn.LocalAddr(), n)
		}()
	}
}

func proxy(conn net.Conn, in *bufio.Reader) {
	next := func(n int) []byte {
		b := make([]byte, n)
		_, _ = io.ReadFull(in, b)
		return b
	}
	counted := func() string { return string(next(int(next(1)[0]))) }
	var name, port, granted, refused string
	if first, _ := in.Peek(1); string(first) == "\x05" {
		next(1)
		counted()
		fmt.Fprint(conn, "\x05\x02")
		next(1)
		if counted(); counted() != os.Getenv("PASSWORD") {
			fmt.Fprint(conn, "\x01\x01")
			return
		}
		fmt.Fprint(conn, "\x01\x00")
		if kind := next(4)[3]; kind == 3 {
			name = counted()
		} else {
			name = net.IP(next(4 * int(kind))).String()
		}
		const nowhere = "\x00\x01\x00\x00\x00\x00\x00\x00"
		port, granted, refused = fmt.Sprint(binary.BigEndian.Uint16(next(2))), "\x05\x00"+nowhere, "\x05\x02"+nowhere
	} else {
		req, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		req.Header.Set("Authorization", req.Header.Get("Proxy-Authorization"))
		if _, password, _ := req.BasicAuth(); password != os.Getenv("PASSWORD") {
			fmt.Fprint(conn, "HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
			return
		}
		name, port, granted, refused = req.URL.Hostname(), req.URL.Port(), "HTTP/1.1 200 OK\r\n\r\n", "HTTP/1.1 403 Forbidden\r\n\r\n"
	}
	if !slices.Contains(os.Args[3:], name) {
		fmt.Fprint(conn, refused)
	} else if target, err := net.Dial("tcp", net.JoinHostPort(name, port)); err == nil {
		fmt.Fprint(conn, granted)
		go func() { _, _ = io.Copy(conn, target) }()
		_, _ = io.Copy(target, in)
		target.Close()
	}
}
