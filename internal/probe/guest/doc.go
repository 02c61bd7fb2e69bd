// Package guest executes a plan: inside the sandbox as the probe, and on the
// host for the reads alone. It judges nothing.
//
// It opens, reads and closes. It writes no kernel setting, creates no VM,
// connects to no socket and sends no packet. It needs no shell, libc, /proc,
// arguments or writable directory.
package guest
