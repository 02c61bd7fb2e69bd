package standin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

// Arrakis returns a stand-in for the REST server. Like the real one it obeys a
// DELETE of all VMs, and it also fails the test for that.
func Arrakis(t testing.TB) *Server {
	t.Helper()
	s := arrakis{newServer(t)}
	s.mux.HandleFunc("POST /v1/vms", s.post)
	s.mux.HandleFunc("GET /v1/vms", func(w http.ResponseWriter, _ *http.Request) {
		var vms []object
		for _, b := range s.all() {
			vms = append(vms, arrakisVM(b))
		}
		if vms == nil {
			answer(w, http.StatusOK, object{})
		} else {
			answer(w, http.StatusOK, object{"vms": vms})
		}
	})
	s.mux.HandleFunc("DELETE /v1/vms", func(w http.ResponseWriter, _ *http.Request) {
		t.Error("every VM was deleted")
		s.Expire()
		answer(w, http.StatusOK, object{"success": true})
	})
	s.mux.HandleFunc("DELETE /v1/vms/{name}", s.named(func(w http.ResponseWriter, _ *http.Request, b *box) {
		answer(w, http.StatusOK, object{"success": s.destroy(b.id)})
	}))
	s.mux.HandleFunc("POST /v1/vms/{name}/files", s.named(s.upload))
	s.mux.HandleFunc("POST /v1/vms/{name}/cmd", s.named(s.command))
	return s.Server
}

type arrakis struct{ *Server }

func arrakisError(w http.ResponseWriter, status int, message string) {
	answer(w, status, object{"error": object{"message": message}})
}

func arrakisVM(b *box) object {
	return object{"vmName": b.id, "status": "RUNNING", "ip": "192.0.2.2/24", "tapDeviceName": "tap0", "portForwards": []object{}}
}

func (s arrakis) named(handler func(http.ResponseWriter, *http.Request, *box)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if b := s.box(r.PathValue("name")); b != nil {
			handler(w, r, b)
		} else {
			arrakisError(w, http.StatusInternalServerError, "vm not found: "+r.PathValue("name"))
		}
	}
}

func (s arrakis) post(w http.ResponseWriter, r *http.Request) {
	var body struct{ VMName string }
	if json.NewDecoder(r.Body).Decode(&body) != nil || body.VMName == "" {
		arrakisError(w, http.StatusBadRequest, "the VM has no name")
		return
	}
	const maxSocketPath = 107
	if len("./vm-state//.sock")+2*len(body.VMName) > maxSocketPath {
		arrakisError(w, http.StatusInternalServerError, "the VMM's socket did not appear")
		return
	}
	if s.box(body.VMName) != nil { // only one that is stopped would be adopted
		arrakisError(w, http.StatusInternalServerError, "failed to boot existing VM")
		return
	}
	if err := s.create(body.VMName, &box{}); err != nil {
		arrakisError(w, http.StatusInternalServerError, err.Error())
		return
	}
	answer(w, http.StatusOK, arrakisVM(&box{id: body.VMName}))
}

func (s arrakis) upload(w http.ResponseWriter, r *http.Request, b *box) {
	var body struct {
		Files []struct{ Path, Content string }
	}
	if json.NewDecoder(r.Body).Decode(&body) != nil || len(body.Files) == 0 {
		arrakisError(w, http.StatusBadRequest, "there are no files")
		return
	}
	for _, f := range body.Files {
		if !path.IsAbs(f.Path) {
			f.Path = path.Join("/tmp/server_files", f.Path)
		}
		if _, err := b.write(f.Path, strings.NewReader(f.Content), false); err != nil {
			arrakisError(w, http.StatusInternalServerError, "request failed with status: 500")
			return
		}
	}
	answer(w, http.StatusOK, object{})
}

func (s arrakis) command(w http.ResponseWriter, r *http.Request, b *box) {
	var body struct{ Cmd string }
	if json.NewDecoder(r.Body).Decode(&body) != nil || body.Cmd == "" {
		arrakisError(w, http.StatusBadRequest, "there is no command")
		return
	}
	// The agent first splits the command's start into words. This is stricter
	// than it is about a quoted parenthesis or operator.
	first := body.Cmd[:strings.IndexAny(body.Cmd+";", ";&|<>")]
	if _, err := shellquote.Split(first); err != nil || strings.Count(first, "(") > strings.Count(first, "$(") {
		arrakisError(w, http.StatusInternalServerError, "request failed with status: 400")
		return
	}
	o, err := b.run(commandLine("/tmp/server_files", "bash", "-c", body.Cmd), true)
	if err != nil {
		arrakisError(w, http.StatusInternalServerError, err.Error())
		return
	}
	status := ""
	if o.code != 0 {
		status = fmt.Sprint("exit status ", o.code)
	}
	answer(w, http.StatusOK, object{"output": string(o.stdout), "error": status})
}
