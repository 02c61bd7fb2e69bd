// Package layering holds only the tests of the architecture: which package may
// import which, and which may touch the world outside the process.
package layering
