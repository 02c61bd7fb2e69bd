// Command gen writes the JSON Schemas into the folder that it is given.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/sandgauge/sandgauge/internal/cli/schema"
)

func main() {
	files, err := schema.Files()
	if err != nil {
		log.Fatal(err)
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), data, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
