package daytona

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/product"
)

const (
	uploadRoute  = "/files/bulk-upload"
	executeRoute = "/process/execute"
	// commandLimit is in seconds. Without one, a command has no limit.
	commandLimit = 30
)

// findToolbox settles the address of the toolbox, which is sent the key.
func (s *sandbox) findToolbox(ctx context.Context, offered string) error {
	proxy := s.SandboxURL
	if proxy == nil && offered == "" {
		var answer struct{ URL string }
		if err := s.api(ctx, product.Request{
			Doing: "asking for the toolbox's address", Method: http.MethodGet, URL: "/sandbox/" + s.id + "/toolbox-proxy-url", Read: product.Into(&answer),
		}); err != nil {
			return err
		}
		offered = answer.URL
	}
	if proxy == nil {
		if proxy, _ = product.ParseURL(offered); proxy == nil || !within(proxy, s.URL) {
			return &driver.Refusal{Cause: "the server puts its toolbox on another host than that of --url, or drops https, so the key was not sent there; " +
				"give the toolbox's address with --sandbox-url"}
		}
	}
	s.toolbox = proxy.JoinPath(s.id).String()
	return nil
}

// within reports whether an address is on the API's host or a name below it, and
// as well protected.
func within(offered, api *url.URL) bool {
	return strings.HasSuffix("."+offered.Hostname(), "."+api.Hostname()) && (offered.Scheme == "https" || api.Scheme == "http")
}

func (s *sandbox) Upload(ctx context.Context, file, text string) error {
	// The server streams the body, so the path must come before the file.
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	_ = form.WriteField("files[0].path", file) // a buffer takes every write
	part, _ := form.CreateFormFile("files[0].file", path.Base(file))
	_, _ = io.WriteString(part, text)
	form.Close()
	return s.send(ctx, s.toolbox, product.Request{
		Doing: "uploading to the sandbox", Method: http.MethodPost, URL: uploadRoute, Body: body.Bytes(), Type: form.FormDataContentType(),
		Read: func(answer []byte) error {
			if len(answer) == 0 { // all that the specification promises
				return nil
			}
			var written struct{ Files []struct{ Bytes int } }
			if err := product.Into(&written)(answer); err != nil {
				return err
			}
			if len(written.Files) != 1 || written.Files[0].Bytes != len(text) {
				return errors.New("the file was not written whole")
			}
			return nil
		},
	})
}

// Exec does not read the exit code, which old agents leave out.
func (s *sandbox) Exec(ctx context.Context, command string) (string, error) {
	var answer struct{ Result string }
	err := s.send(ctx, s.toolbox, product.Request{
		Doing: "running a command in the sandbox", Method: http.MethodPost, URL: executeRoute, Read: product.Into(&answer),
		JSON: map[string]any{"command": command, "timeout": commandLimit},
	})
	return answer.Result, err
}
