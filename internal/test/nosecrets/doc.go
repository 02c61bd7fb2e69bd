// Package nosecrets keeps tests that audit away from the real secrets of the
// machine on which they run.
package nosecrets
