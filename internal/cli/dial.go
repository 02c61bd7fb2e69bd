package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// dialFlags are the flags that let an audit send packets. It is the value of --dial.
type dialFlags audit.Dialing

func (d *dialFlags) bind(cmd *cobra.Command) {
	cmd.Flags().Var(d, "dial", "try `HOST:PORT`, which must be out of reach; repeatable")
	cmd.Flags().BoolVar(&d.Host, "dial-host", false, "listen on this host, and try to reach it from inside")
}

func (d *dialFlags) String() string { return strings.Join(d.Endpoints, " ") }
func (*dialFlags) Type() string     { return "stringArray" }

func (d *dialFlags) Set(text string) error {
	endpoint, err := config.Endpoint(text)
	if d.Endpoints = prose.Distinct(append(d.Endpoints, endpoint)); len(d.Endpoints) > config.MaxEndpoints {
		return fmt.Errorf("it takes at most %d endpoints", config.MaxEndpoints)
	}
	return err
}

// addTo adds the flags to what sandgauge.yaml gives each target.
func (d *dialFlags) addTo(targets []audit.Target) {
	for i, t := range targets {
		targets[i].Dial = audit.Dialing{Host: d.Host, Endpoints: prose.Distinct(slices.Concat(t.Dial.Endpoints, d.Endpoints))}
	}
}
