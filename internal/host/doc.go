// Package host reads processes, threads, cgroups and settings from the host's
// /proc and /sys. It changes nothing.
//
// It builds on any system. Where there is no Linux /proc, it finds nothing.
package host
