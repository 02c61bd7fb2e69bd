package stored

import (
	"errors"
	"fmt"

	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/text/plaintext"
)

// MaxReadings is the largest file of a host's readings that is read.
const MaxReadings = 32 << 20

// LoadReadings reads a file that "sandgauge readings" wrote.
func LoadReadings(path string) (*evidence.HostFile, error) {
	data, err := userfile.Read(path, MaxReadings)
	if err != nil {
		return nil, err
	}
	file, err := parseReadings(plaintext.Clean(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func parseReadings(data []byte) (*evidence.HostFile, error) {
	var head struct {
		Kind   string `json:"kind"`
		Schema int    `json:"schema"`
	}
	switch err := decode(data, &head); {
	case len(data) == 0:
		return nil, errors.New("the file is empty")
	case err != nil:
		return nil, err
	case head.Kind != evidence.HostKind || head.Schema < 1:
		return nil, errors.New("these are not a host's readings; save them there with sandgauge readings --output FILE")
	case head.Schema > evidence.HostSchema:
		return nil, fmt.Errorf("it has schema %d, and this sandgauge reads up to %d; upgrade sandgauge", head.Schema, evidence.HostSchema)
	}
	var file evidence.HostFile
	if err := decode(data, &file); err != nil {
		return nil, err
	}
	if len(file.Readings) == 0 || file.Taken.IsZero() {
		return nil, errors.New("it lacks its readings or their date")
	}
	return &file, nil
}
