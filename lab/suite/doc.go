// Package suite holds the tests that need a whole host: daemons, privileged
// containers, AppArmor and KVM. They carry the build tag "lab", and run only on
// the lab host, through go run ./lab.
package suite
