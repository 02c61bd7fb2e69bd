// Package e2e holds the tests that run the built program as a user would,
// against the real engines of the machine. A test that lacks its engine skips.
package e2e
