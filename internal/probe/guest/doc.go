// Package guest executes a plan: inside the sandbox as the probe, and on the
// host for the reads alone. It judges nothing.
//
// It opens, reads and closes. It writes no kernel setting, creates no VM, and
// sends no packet unless its plan has Dials. It needs no shell, libc, /proc,
// arguments or writable directory.
package guest
