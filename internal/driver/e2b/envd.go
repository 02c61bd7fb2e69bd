package e2b

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver/product"
)

const (
	envdPort   = "49983"
	startRoute = "/process.Process/Start"
	// endOfStream flags the last frame of the Connect protocol.
	endOfStream = 2
	frameHeader = 5
)

func (s *sandbox) envdURL(id string) string {
	if s.SandboxURL != nil {
		return s.SandboxURL.String()
	}
	return s.URL.Scheme + "://" + envdPort + "-" + id + strings.TrimPrefix(s.URL.Host, "api")
}

// envd sends a request to the agent, which never gets the API key.
func (s *sandbox) envd(ctx context.Context, r product.Request) error {
	r.Method, r.URL = http.MethodPost, s.envdURL(s.SandboxID)+r.URL
	r.Header.Set("E2b-Sandbox-Id", s.SandboxID)
	r.Header.Set("E2b-Sandbox-Port", envdPort)
	if s.EnvdAccessToken != "" {
		r.Header.Set("X-Access-Token", s.EnvdAccessToken)
	}
	if !s.routeByHost {
		err := s.client.Do(ctx, r)
		if s.SandboxURL == nil || product.Status(err) != http.StatusBadRequest || net.ParseIP(s.SandboxURL.Hostname()) != nil {
			return err
		}
	}
	// The proxy reads those headers only if it is called by an IP address, as
	// localhost or as sandbox.DOMAIN. Otherwise the Host header must name the sandbox.
	s.routeByHost = true
	r.Header.Set("Host", envdPort+"-"+s.SandboxID+"."+s.SandboxURL.Host)
	return s.client.Do(ctx, r)
}

// user is empty for the template's default user, which envd knows from 0.4 on.
func (s *sandbox) user() string {
	var major, minor int
	if _, err := fmt.Sscanf(s.EnvdVersion, "%d.%d", &major, &minor); err == nil && major == 0 && minor < 4 {
		return "user"
	}
	return ""
}

func (s *sandbox) Upload(ctx context.Context, file, text string) error {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, _ := form.CreateFormFile("file", path.Base(file)) // a buffer takes every write
	_, _ = io.WriteString(part, text)
	form.Close()
	query := url.Values{"path": {file}}
	if user := s.user(); user != "" {
		query.Set("username", user)
	}
	return s.envd(ctx, product.Request{
		Doing: "uploading to the sandbox", URL: "/files?" + query.Encode(), Header: http.Header{},
		Body: body.Bytes(), Type: form.FormDataContentType(), Read: product.Into(&[]struct{}{}),
	})
}

func (s *sandbox) Exec(ctx context.Context, command string) (output string, err error) {
	start, _ := json.Marshal(map[string]any{"process": map[string]any{"cmd": "/bin/sh", "args": []string{"-c", command}}, "stdin": false})
	header := http.Header{"Connect-Protocol-Version": {"1"}}
	if user := s.user(); user != "" {
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":")))
	}
	err = s.envd(ctx, product.Request{
		Doing: "running a command in the sandbox", URL: startRoute, Header: header, Type: "application/connect+json",
		Body: append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(start))), start...),
		Read: func(stream []byte) (err error) { output, err = readStream(stream); return err },
	})
	return output, err
}

var errCut = errors.New("the stream was cut short")

// readStream returns a process's output, and then its error output. A stream is
// whole only with the process's end event and the protocol's last frame.
func readStream(stream []byte) (string, error) {
	var stdout, stderr []byte
	ended := false
	for len(stream) >= frameHeader {
		flags, size := stream[0], binary.BigEndian.Uint32(stream[1:])
		if stream = stream[frameHeader:]; uint64(size) > uint64(len(stream)) {
			break
		}
		var frame struct {
			Event struct {
				Data struct{ Stdout, Stderr []byte }
				End  *struct{}
			}
			Error *struct{ Code, Message string }
		}
		if flags&^endOfStream != 0 || json.Unmarshal(stream[:size], &frame) != nil {
			return "", errors.New("a frame of the stream is damaged")
		}
		switch stream = stream[size:]; {
		case flags != endOfStream:
			stdout, stderr = append(stdout, frame.Event.Data.Stdout...), append(stderr, frame.Event.Data.Stderr...)
			ended = ended || frame.Event.End != nil
		case frame.Error != nil:
			return "", fmt.Errorf("%s: %s", frame.Error.Code, frame.Error.Message)
		case !ended:
			return "", errCut
		default:
			return string(stdout) + string(stderr), nil
		}
	}
	return "", errCut
}
