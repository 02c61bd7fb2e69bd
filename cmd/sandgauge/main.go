// Command sandgauge measures how well sandboxes isolate.
package main

import (
	"os"

	"github.com/sandgauge/sandgauge/internal/cli"
)

func main() {
	if cli.IsWrapper(os.Args[0]) {
		os.Exit(cli.Wrapper(os.Args[1:], os.Stderr))
	}
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
