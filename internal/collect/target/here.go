package target

import (
	"cmp"
	"errors"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/files/config"
)

// here returns the sandbox in which sandgauge runs. The probe is simply our child.
func (req Request) here() ([]audit.Target, error) {
	if len(req.Names)+len(req.Line) > 0 || req.Like != "" {
		return nil, errors.New("--here audits the sandbox that this command runs in, and goes with no other target")
	}
	t, err := req.build(config.Target{Name: cmp.Or(req.Name, "here"), Launch: []string{command.Placeholder}})
	t.Kind, t.Arguments, t.Named, t.Public = "here", "--here", true, nil
	t.FromInside()
	if goos != "linux" {
		t.Unavailable = absent{errors.New("--here works only in a Linux sandbox")}
	}
	return []audit.Target{t}, err
}
