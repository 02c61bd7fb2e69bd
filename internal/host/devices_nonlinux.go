//go:build !linux

package host

import "github.com/sandgauge/sandgauge/internal/format/wire"

func makeable(int) ([]wire.Item, string) { return nil, "devices are read only on Linux" }
