package standin

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// E2B returns a stand-in for the control API, the proxy and envd, at one address.
func E2B(t testing.TB) *Server {
	t.Helper()
	s := e2b{newServer(t)}
	for route, handler := range map[string]http.HandlerFunc{
		"POST /sandboxes": s.post, "POST /v2/sandboxes": s.post, "GET /v2/sandboxes": s.list,
		"GET /sandboxes/{id}": s.get, "DELETE /sandboxes/{id}": s.delete,
	} {
		s.mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			if key := r.Header.Get("X-API-Key"); key != Key {
				e2bError(w, http.StatusUnauthorized, "Invalid API key "+key)
			} else {
				handler(w, r)
			}
		})
	}
	s.mux.HandleFunc("POST /files", s.proxied(s.upload))
	s.mux.HandleFunc("POST /process.Process/Start", s.proxied(s.start))
	s.mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	return s.Server
}

type e2b struct{ *Server }

func e2bError(w http.ResponseWriter, status int, message string) {
	answer(w, status, object{"code": status, "message": message})
}

func (s e2b) post(w http.ResponseWriter, r *http.Request) {
	body := struct {
		TemplateID string
		Timeout    int
		Secure     bool
		Metadata   map[string]string
	}{Timeout: 15}
	v2 := strings.HasPrefix(r.URL.Path, "/v2/")
	if v2 {
		body.Timeout = 300
	}
	switch err := json.NewDecoder(r.Body).Decode(&body); {
	case err != nil || r.Header.Get("Content-Type") != "application/json" || body.TemplateID == "":
		e2bError(w, http.StatusBadRequest, "the body is not a new sandbox")
		return
	case body.Timeout <= 0 || body.Timeout > 3600:
		e2bError(w, http.StatusBadRequest, "the timeout is out of range")
		return
	case body.TemplateID != "base":
		e2bError(w, http.StatusBadRequest, "template '"+body.TemplateID+"' not found")
		return
	}
	lifetime := time.Duration(body.Timeout) * time.Second
	b := &box{template: body.TemplateID, labels: body.Metadata, expires: time.Now().Add(lifetime)}
	if body.Secure || v2 {
		b.token = "token-" + rand.Text()
	}
	if err := s.create(strings.ToLower(rand.Text()[:20]), b); err != nil {
		e2bError(w, http.StatusInternalServerError, err.Error())
		return
	}
	time.AfterFunc(lifetime, func() { s.destroy(b.id) })
	made := object{"sandboxID": b.id, "templateID": b.template, "clientID": "node", "envdVersion": "0.6.13", "domain": nil}
	if b.token != "" {
		made["envdAccessToken"] = b.token
	}
	answer(w, http.StatusCreated, made)
}

func e2bDetail(b *box) object {
	return object{
		"sandboxID": b.id, "templateID": b.template, "clientID": "node", "envdVersion": "0.6.13", "state": "running",
		"startedAt": b.made, "endAt": b.expires, "cpuCount": 2, "memoryMB": 512, "diskSizeMB": 1024, "metadata": b.labels,
	}
}

func (s e2b) list(w http.ResponseWriter, r *http.Request) {
	filter, err := url.ParseQuery(r.URL.Query().Get("metadata"))
	if err != nil {
		e2bError(w, http.StatusBadRequest, "the metadata is malformed")
		return
	}
	wanted, found := map[string]string{}, []object{}
	for key := range filter {
		wanted[key] = filter.Get(key)
	}
	for _, b := range s.all() {
		if holds(b.labels, wanted) {
			found = append(found, e2bDetail(b))
		}
	}
	answer(w, http.StatusOK, found)
}

func (s e2b) get(w http.ResponseWriter, r *http.Request) {
	if b := s.box(r.PathValue("id")); b != nil {
		answer(w, http.StatusOK, e2bDetail(b))
	} else {
		e2bError(w, http.StatusNotFound, "the sandbox does not exist")
	}
}

func (s e2b) delete(w http.ResponseWriter, r *http.Request) {
	switch id := r.PathValue("id"); {
	case !regexp.MustCompile(`^[a-z0-9]+$`).MatchString(id):
		e2bError(w, http.StatusBadRequest, "the id is malformed")
	case s.destroy(id):
		w.WriteHeader(http.StatusNoContent)
	default:
		e2bError(w, http.StatusNotFound, "the sandbox does not exist")
	}
}

func (s e2b) proxied(handler func(http.ResponseWriter, *http.Request, *box)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var id, port string
		if host := (&url.URL{Host: r.Host}).Hostname(); host == "localhost" || net.ParseIP(host) != nil || strings.HasPrefix(host, "sandbox.") {
			id, port = r.Header.Get("E2b-Sandbox-Id"), r.Header.Get("E2b-Sandbox-Port")
		} else if m := regexp.MustCompile(`^(\d+)-([a-z0-9]+)\.`).FindStringSubmatch(host); m != nil {
			port, id = m[1], m[2]
		}
		switch b := s.box(id); {
		case id == "" || port == "":
			http.Error(w, "the request names no sandbox", http.StatusBadRequest)
		case b == nil || port != "49983":
			answer(w, http.StatusBadGateway, object{"sandboxId": id, "message": "The sandbox was not found", "code": 502})
		case b.Agent != nil:
			b.Agent.ServeHTTP(w, r)
		case b.token != "" && r.Header.Get("X-Access-Token") != b.token:
			e2bError(w, http.StatusUnauthorized, "the access token is wrong")
		case !slices.Contains([]string{"", "user", "root"}, r.URL.Query().Get("username")):
			e2bError(w, http.StatusUnauthorized, "there is no such user")
		default:
			handler(w, r, b)
		}
	}
}

func (s e2b) upload(w http.ResponseWriter, r *http.Request, b *box) {
	file, content := r.URL.Query().Get("path"), io.Reader(r.Body)
	if r.Header.Get("Content-Type") != "application/octet-stream" {
		part, _, err := r.FormFile("file")
		if err != nil {
			e2bError(w, http.StatusBadRequest, err.Error())
			return
		}
		content = part
	}
	if !path.IsAbs(file) {
		file = path.Join("/home/user", file)
	}
	if _, err := b.write(file, content, true); err != nil {
		e2bError(w, http.StatusInternalServerError, err.Error())
		return
	}
	answer(w, http.StatusOK, []object{{"name": path.Base(file), "path": file, "type": "file"}})
}

func (s e2b) start(w http.ResponseWriter, r *http.Request, b *box) {
	const contentType, endOfStream = "application/connect+json", 2
	if r.Header.Get("Content-Type") != contentType {
		w.WriteHeader(http.StatusUnsupportedMediaType)
		return
	}
	w.Header().Set("Content-Type", contentType)
	frame := func(flags byte, message object) {
		text, _ := json.Marshal(message)
		_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(text))), text...))
	}
	event := func(kind string, fields object) { frame(0, object{"event": object{kind: fields}}) }

	var start struct {
		Process struct {
			Cmd, Cwd string
			Args     []string
		}
	}
	body, _ := io.ReadAll(r.Body)
	if len(body) < 5 || body[0] != 0 || int(binary.BigEndian.Uint32(body[1:])) != len(body)-5 ||
		json.Unmarshal(body[5:], &start) != nil || start.Process.Cmd == "" {
		frame(endOfStream, object{"error": object{"code": "invalid_argument", "message": "the request is not one frame with a process"}})
		return
	}
	p := start.Process
	if _, err := b.root.Stat("./" + p.Cwd); err != nil {
		frame(endOfStream, object{"error": object{"code": "invalid_argument", "message": "the working folder does not exist"}})
		return
	}
	event("start", object{"pid": 100 + b.commands.Load()})
	o, err := b.run(commandLine(cmp.Or(p.Cwd, "/home/user"), append([]string{p.Cmd}, p.Args...)...), false)
	if err != nil {
		return // the stream just stops
	}
	event("keepalive", object{})
	// The size is no multiple of 3, so that each chunk has its own padding.
	for name, output := range map[string][]byte{"stdout": o.stdout, "stderr": o.stderr} {
		for chunk := range slices.Chunk(output, 32<<10) {
			event("data", object{name: chunk})
		}
	}
	end := object{"exited": true, "status": fmt.Sprint("exit status ", o.code)}
	if o.code != 0 { // zero values are left out
		end["exitCode"], end["error"] = o.code, end["status"]
	}
	event("end", end)
	frame(endOfStream, object{})
}
