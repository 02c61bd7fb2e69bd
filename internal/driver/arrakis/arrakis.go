// Package arrakis speaks to the REST server of Arrakis, which runs each sandbox
// under Cloud Hypervisor.
package arrakis

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver/product"
	"github.com/sandgauge/sandgauge/internal/host"
)

// New returns the driver for a server.
func New(server product.Server) (product.Driver, error) {
	return product.Driver{
		New:    func(name string) product.Sandbox { return newVM(server, name) },
		Layers: product.InUnitOf("arrakis-restserver", "cloud-hypervisor"),
	}, nil
}

// Remove deletes a VM that a killed run of sandgauge has left.
func Remove(ctx context.Context, server product.Server, name string) error {
	v := newVM(server, name)
	v.asked = true
	return v.Remove(ctx)
}

type vm struct {
	product.Server
	client *product.Client
	name   string
	// created is the error of the create, and asked is set once that was tried.
	created error
	asked   bool
}

func newVM(server product.Server, name string) *vm {
	return &vm{Server: server, client: product.NewClient(server.Roots), name: name}
}

const collection = "/v1/vms"

// send is the only way to the server. A DELETE of the collection destroys every
// VM there, so no caller gives a path: one is built here, and for every method
// but the list's GET and the create's POST it holds a name of sandgauge's own
// form. The client follows no redirect that could shorten it.
func (v *vm) send(ctx context.Context, r product.Request, action string) error {
	if !regexp.MustCompile(`^sandgauge-[a-z2-7]{16}$`).MatchString(v.name) {
		return fmt.Errorf("%q is not the name of a VM that sandgauge made", v.name)
	}
	r.URL = v.URL.String() + collection
	if r.Method != http.MethodGet && (r.Method != http.MethodPost || action != "") {
		r.URL += "/" + v.name + action
	}
	return v.client.Do(ctx, r)
}

// status returns the VM's status from the list. Asked for by name, a missing VM
// is a 500 like any other failure.
func (v *vm) status(ctx context.Context) (status string, listed bool, err error) {
	type entry struct{ VMName, Status string }
	var list struct{ VMs []entry }
	err = v.send(ctx, product.Request{Doing: "listing the VMs", Method: http.MethodGet, Read: product.Into(&list)}, "")
	if i := slices.IndexFunc(list.VMs, func(e entry) bool { return e.VMName == v.name }); i >= 0 {
		return list.VMs[i].Status, true, err
	}
	return "", false, err
}

func (v *vm) Create(ctx context.Context, _ time.Duration) error {
	// Given a name in use, the server would boot that VM, and we would delete it.
	if _, listed, err := v.status(ctx); err != nil {
		return err
	} else if listed {
		return fmt.Errorf("a VM called %s exists already, and was left alone", v.name)
	}
	body := map[string]string{"vmName": v.name}
	if v.Image != "" {
		body["rootfs"] = v.Image
	}
	v.asked, v.created = true, v.send(ctx, product.Request{
		Doing: "creating the VM", Method: http.MethodPost, JSON: body, Makes: true, Read: product.Into(&struct{}{}),
	}, "")
	return v.created
}

func (v *vm) Upload(ctx context.Context, path, text string) error {
	body := map[string]any{"files": []map[string]string{{"path": path, "content": text}}}
	return v.send(ctx, product.Request{Doing: "uploading to the VM", Method: http.MethodPost, JSON: body, Read: product.Into(&struct{}{})}, "/files")
}

func (v *vm) Exec(ctx context.Context, command string) (string, error) {
	var answer struct{ Output, Error string }
	err := v.send(ctx, product.Request{
		Doing: "running a command in the VM", Method: http.MethodPost, Read: product.Into(&answer),
		JSON: map[string]any{"cmd": command, "blocking": true},
	}, "/cmd")
	return answer.Output + answer.Error, err
}

func (v *vm) Running(ctx context.Context) (bool, error) {
	status, _, err := v.status(ctx)
	return status == "RUNNING", err
}

// Remove deletes even after a failed create, which leaves its VMM running.
func (v *vm) Remove(ctx context.Context) error {
	if !v.asked || product.TurnedAway(v.created) {
		return nil
	}
	deleted := v.send(ctx, product.Request{Doing: "deleting the VM", Method: http.MethodDelete}, "")
	switch _, listed, err := v.status(ctx); {
	case err != nil:
		return err
	case listed && deleted != nil:
		return deleted
	case listed:
		return errors.New("the server still lists it")
	case deleted != nil && product.Unanswered(v.created):
		return product.ErrUnsettled
	}
	return nil
}

func (v *vm) Quote(text string) string { return v.client.Quote(text) }

func (v *vm) ID() string { return v.name }

func (v *vm) Owns(t host.Task) bool {
	return strings.HasSuffix(product.SocketOf(t, "cloud-hypervisor", "--api-socket"), "/"+v.name+"/"+v.name+".sock")
}

func (v *vm) Plan() [][]string {
	all := v.URL.String() + collection
	own := all + "/" + v.name
	return [][]string{
		{http.MethodGet, all}, {http.MethodPost, all}, {http.MethodPost, own + "/files"}, {http.MethodPost, own + "/cmd"}, {http.MethodDelete, own},
	}
}
