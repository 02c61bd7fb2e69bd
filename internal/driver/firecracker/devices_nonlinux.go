//go:build !linux

package firecracker

func allowsDevices(string) bool { return false }
