//go:build !linux

package scratch

func usable(string) error { return nil }

func unmountBelow(string) error { return nil }

func removeCgroups(string) error { return nil }

// AdoptOrphans does nothing: only Linux has subreapers.
func AdoptOrphans() (endAll func()) { return func() {} }
