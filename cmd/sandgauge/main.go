// Command sandgauge measures how well sandboxes isolate.
package main

import (
	"os"

	"github.com/sandgauge/sandgauge/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
