// Command gen writes the check reference to the file that it is given.
package main

import (
	"log"
	"os"

	"github.com/sandgauge/sandgauge/internal/render"
)

func main() {
	if err := os.WriteFile(os.Args[1], []byte(render.Reference()), 0o644); err != nil {
		log.Fatal(err)
	}
}
