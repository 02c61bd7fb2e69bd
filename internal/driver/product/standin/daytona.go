package standin

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"
)

// BrokenSnapshot names the snapshot whose sandboxes fail to start.
const BrokenSnapshot = "broken"

// Daytona returns a stand-in for the control API, under /api, and for the proxy
// and the toolbox, under /toolbox.
func Daytona(t testing.TB) *Server {
	t.Helper()
	s := daytona{newServer(t)}
	for route, handler := range map[string]http.HandlerFunc{
		"POST /api/sandbox": s.post, "GET /api/sandbox": s.list,
		"GET /api/sandbox/{id}": s.named(s.get), "DELETE /api/sandbox/{id}": s.named(s.delete),
		"GET /api/sandbox/{id}/toolbox-proxy-url": s.named(func(w http.ResponseWriter, _ *http.Request, _ *box) {
			answer(w, http.StatusOK, object{"url": s.URL + "/toolbox"})
		}),
		"POST /toolbox/{id}/files/bulk-upload": s.started(s.upload), "POST /toolbox/{id}/process/execute": s.started(s.execute),
	} {
		s.mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			if given := r.Header.Get("Authorization"); given != "Bearer "+Key {
				daytonaError(w, http.StatusUnauthorized, "Invalid credentials "+given)
			} else {
				handler(w, r)
			}
		})
	}
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/") || strings.HasPrefix(r.URL.Path, "/toolbox/") {
			daytonaError(w, http.StatusNotFound, "there is no such route")
		} else {
			_, _ = io.WriteString(w, "<!doctype html><title>Dashboard</title>")
		}
	})
	return s.Server
}

type daytona struct{ *Server }

func daytonaError(w http.ResponseWriter, status int, message string) {
	answer(w, status, object{"statusCode": status, "error": http.StatusText(status), "message": message, "timestamp": time.Now()})
}

func daytonaState(b *box) string {
	switch looks := b.looks.Load(); {
	case b.doomedAt.Load() > 0:
		return "destroying"
	case b.template == BrokenSnapshot:
		return "error"
	case looks < 2:
		return []string{"creating", "starting"}[looks]
	}
	return "started"
}

func (s daytona) describe(b *box) object {
	return object{
		"id": b.id, "name": b.name, "organizationId": "org", "user": "daytona", "env": object{}, "labels": b.labels, "public": false,
		"networkBlockAll": false, "target": "local", "cpu": 1, "gpu": 0, "memory": 1, "disk": 3,
		"state": daytonaState(b), "toolboxProxyUrl": s.URL + "/toolbox",
	}
}

// find goes by id, or by name until the sandbox is deleted.
func (s daytona) find(idOrName string) *box {
	for _, b := range s.all() {
		if b.id == idOrName || b.name == idOrName && b.doomedAt.Load() == 0 {
			return b
		}
	}
	return nil
}

func (s daytona) named(handler func(http.ResponseWriter, *http.Request, *box)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if b := s.find(r.PathValue("id")); b != nil {
			handler(w, r, b)
		} else {
			daytonaError(w, http.StatusNotFound, "Sandbox not found")
		}
	}
}

func (s daytona) started(handler func(http.ResponseWriter, *http.Request, *box)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch b := s.box(r.PathValue("id")); {
		case b == nil:
			daytonaError(w, http.StatusNotFound, "Sandbox not found")
		case daytonaState(b) != "started":
			daytonaError(w, http.StatusBadRequest, "the sandbox is not started")
		case b.Agent != nil:
			http.StripPrefix("/toolbox/"+b.id, b.Agent).ServeHTTP(w, r)
		default:
			handler(w, r, b)
		}
	}
}

func (s daytona) post(w http.ResponseWriter, r *http.Request) {
	body := struct {
		Name, Snapshot         string
		Labels                 map[string]string
		CPU, Memory, Disk, GPU int
		BuildInfo              *struct{}
	}{Labels: map[string]string{}}
	switch err := json.NewDecoder(r.Body).Decode(&body); {
	case err != nil:
		daytonaError(w, http.StatusBadRequest, err.Error())
		return
	case body.CPU+body.Memory+body.Disk+body.GPU > 0 && body.BuildInfo == nil:
		daytonaError(w, http.StatusBadRequest, "resources cannot be given with a snapshot")
		return
	case body.Name != "" && s.find(body.Name) != nil:
		daytonaError(w, http.StatusConflict, "the name is in use")
		return
	}
	var u [16]byte
	rand.Read(u[:])
	b := &box{name: body.Name, template: body.Snapshot, labels: body.Labels}
	if err := s.create(fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:]), b); err != nil {
		daytonaError(w, http.StatusInternalServerError, err.Error())
	} else if body.Snapshot == BrokenSnapshot { // with no id, though the record stays
		daytonaError(w, http.StatusBadRequest, "Sandbox failed to start: no such image")
	} else {
		answer(w, http.StatusOK, s.describe(b))
	}
}

func (s daytona) list(w http.ResponseWriter, r *http.Request) {
	var wanted map[string]string
	if text := r.URL.Query().Get("labels"); text != "" && json.Unmarshal([]byte(text), &wanted) != nil {
		daytonaError(w, http.StatusBadRequest, "labels is not a JSON object")
		return
	}
	items := []object{}
	for _, b := range s.all() {
		if holds(b.labels, wanted) {
			items = append(items, s.describe(b))
		}
	}
	answer(w, http.StatusOK, object{"items": items, "nextCursor": nil})
}

func (s daytona) get(w http.ResponseWriter, _ *http.Request, b *box) {
	if looks, doomed := b.looks.Add(1), b.doomedAt.Load(); doomed > 0 && looks > doomed {
		s.destroy(b.id)
		daytonaError(w, http.StatusNotFound, "Sandbox not found")
		return
	}
	answer(w, http.StatusOK, s.describe(b))
}

// delete only marks the sandbox. It goes at the second look-up after that.
func (s daytona) delete(w http.ResponseWriter, _ *http.Request, b *box) {
	if state := daytonaState(b); state != "started" && state != "error" {
		if b.looks.Add(1); state == "destroying" { // time passes
			s.destroy(b.id)
		}
		daytonaError(w, http.StatusConflict, "Sandbox state change in progress")
		return
	}
	b.doomedAt.Store(b.looks.Load() + 1)
	answer(w, http.StatusOK, s.describe(b))
}

func (s daytona) upload(w http.ResponseWriter, r *http.Request, b *box) {
	refuse := func(why string) { answer(w, http.StatusBadRequest, object{"errors": []string{why}}) }
	parts, err := r.MultipartReader()
	if err != nil {
		refuse(err.Error())
		return
	}
	var files []object
	paths := map[string]string{}
	for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
		switch index, field, _ := strings.Cut(part.FormName(), "."); {
		case field == "path":
			text, _ := io.ReadAll(part)
			paths[index] = string(text)
		case field != "file": // ignored, as by the real one
		case paths[index] == "":
			refuse(index + " has no path before its file")
			return
		default:
			n, err := b.write(paths[index], part, true)
			if err != nil {
				refuse(err.Error())
				return
			}
			files = append(files, object{"path": paths[index], "bytes": n})
		}
	}
	answer(w, http.StatusOK, object{"files": files})
}

func (s daytona) execute(w http.ResponseWriter, r *http.Request, b *box) {
	var body struct{ Command string }
	if json.NewDecoder(r.Body).Decode(&body) != nil || strings.TrimSpace(body.Command) == "" {
		daytonaError(w, http.StatusBadRequest, "there is no command")
		return
	}
	// The command is the shell's standard input.
	o, err := b.run("cd /home/user; printf '%s\\n' "+shellquote.Join(body.Command)+" | bash", true)
	if err != nil {
		daytonaError(w, http.StatusBadGateway, err.Error())
		return
	}
	answer(w, http.StatusOK, object{"exitCode": o.code, "result": string(o.stdout)})
}
