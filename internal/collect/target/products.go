package target

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/driver/arrakis"
	"github.com/sandgauge/sandgauge/internal/driver/daytona"
	"github.com/sandgauge/sandgauge/internal/driver/e2b"
	"github.com/sandgauge/sandgauge/internal/driver/product"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/files/stored"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// This file sets up the targets that are reached through a product's API.

// productTimeout allows for arrakis, whose create alone can take 70 seconds.
const productTimeout = 3 * time.Minute

// RemoveCommand is the hidden command by which a later run deletes the arrakis
// VM of one that was killed. It takes the address, the CA file and the name.
const RemoveCommand = "remove-arrakis-vm"

var (
	arrakisKeys = []string{"url", "ca", "readings", "image"}
	proxiedKeys = append(slices.Clone(arrakisKeys), "sandbox-url")
)

// Products holds the command line's choices for those targets. They win over the
// file's.
type Products config.Product

// Check returns the error of usage, if any, in the products among the targets.
func (p Products) Check(targets []audit.Target) error {
	products := slices.DeleteFunc(slices.Clone(targets), func(t audit.Target) bool { return t.Remote == nil })
	switch {
	case p != Products{} && len(products) == 0:
		return errors.New("--url, --sandbox-url, --ca and --readings go with the targets e2b, arrakis and daytona, which must be named")
	case p.URL+p.SandboxURL+p.Readings != "" && len(products) > 1: // one's key would go to the other's server
		return errors.New("--url, --sandbox-url and --readings go with one product at a time; for several, use " + config.FileName)
	}
	for _, t := range products {
		if NotInstalled(t) {
			return fmt.Errorf("%s: %w", t.Name, t.Unavailable)
		}
	}
	return nil
}

func setUpE2B(t *audit.Target, spec config.Target, req Request) error {
	t.Remote, t.StandIn = &audit.Remote{OwnKernel: true}, true
	t.Notes = append(t.Notes, "This driver has been tested with the real envd 0.6.13 inside Firecracker 1.14.1 and 1.16.1, but only with a stand-in for the control API and the proxy.")
	return req.useProduct(t, spec, e2b.New)
}

func setUpDaytona(t *audit.Target, spec config.Target, req Request) error {
	t.Remote, t.StandIn = &audit.Remote{}, true
	t.Notes = append(t.Notes, "This driver has been tested with the real runner and daemon of Daytona 0.190.0, but only with a stand-in for the API and the proxy.",
		"Daytona's open source has been unmaintained since June 2026, and gets no more fixes.")
	return req.useProduct(t, spec, daytona.New)
}

func setUpArrakis(t *audit.Target, spec config.Target, req Request) error {
	t.Remote = &audit.Remote{OwnKernel: true}
	t.Notes = append(t.Notes, "This driver has been tested with the real Arrakis of 2025-06-02, on Cloud Hypervisor 44.0.")
	return req.useProduct(t, spec, func(s product.Server) (product.Driver, error) {
		d, err := arrakis.New(s)
		if self, selfErr := os.Executable(); selfErr == nil {
			d.Undo = []string{self, RemoveCommand, s.URL.String(), cmp.Or(req.Products.CA, spec.CA)}
		}
		return d, err
	})
}

func (req Request) useProduct(t *audit.Target, spec config.Target, newDriver func(product.Server) (product.Driver, error)) error {
	flags := req.Products
	given := config.Product{
		URL: cmp.Or(flags.URL, spec.URL), SandboxURL: cmp.Or(flags.SandboxURL, spec.SandboxURL),
		CA: cmp.Or(flags.CA, spec.CA), Readings: cmp.Or(flags.Readings, spec.Readings),
	}
	// A product is never discovered, and has no address but the user's.
	if given.URL == "" || !slices.Contains(req.Names, spec.Name) {
		return absent{errors.New("it needs its server's address; give --url")}
	}
	server, err := Server(given)
	if err == nil && given.Readings != "" {
		t.Remote.Readings, err = stored.LoadReadings(given.Readings)
	}
	if err != nil {
		return badInput{fmt.Errorf("%s: %w", t.Name, err)}
	}
	server.Image = cmp.Or(req.Images.Image, spec.Image)
	d, err := newDriver(server)
	if err != nil {
		return badInput{fmt.Errorf("%s: %w", t.Name, err)}
	}

	name := t.Name
	d.Warn = func(notice string) {
		if req.Notify != nil {
			req.Notify(name + ": " + notice)
		}
	}
	addresses := slices.DeleteFunc([]*url.URL{server.URL, server.SandboxURL}, func(u *url.URL) bool { return u == nil })
	if slices.ContainsFunc(addresses, product.InClear) {
		d.Warn("warning: plain http leaves any key, and the results, open to the network")
	}
	t.Driver, t.Settings, t.Timeout = d, report.SettingsOperator, cmp.Or(t.Timeout, productTimeout)
	return nil
}

// Server reads the addresses and the authorities that the user gave.
func Server(given config.Product) (s product.Server, err error) {
	if s.URL, err = product.ParseURL(given.URL); err != nil {
		return s, fmt.Errorf("its url cannot be used: %w", err)
	}
	if given.SandboxURL != "" {
		if s.SandboxURL, err = product.ParseURL(given.SandboxURL); err != nil {
			return s, fmt.Errorf("its sandbox-url cannot be used: %w", err)
		}
	}
	if given.CA != "" {
		s.Roots, err = product.Authorities(given.CA)
	}
	return s, err
}
