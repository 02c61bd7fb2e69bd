// Package control makes a sandbox of bare Linux namespaces, with no engine: the
// reference row of an audit.
package control

// Driver launches the control sandbox.
type Driver struct{}
