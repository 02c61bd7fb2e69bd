package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/files/userfile"
)

// outputFlags are the flags, of any command, that name a file to replace.
var outputFlags = []string{"evidence", "output"}

// reserveOutputs checks where a command is to write before it does any work, and
// keeps it from replacing a file that it reads.
func (a *app) reserveOutputs(cmd *cobra.Command) error {
	for _, name := range outputFlags {
		if path, _ := cmd.Flags().GetString(name); path != "" && path != "-" {
			release, err := userfile.Reserve("--"+name, path)
			if err != nil {
				return err
			}
			a.reserved = append(a.reserved, release)
		}
	}
	return userfile.Spare(databasePath())
}

func (a *app) releaseOutputs() {
	for _, release := range a.reserved {
		release()
	}
}

// write replaces a file in one step, or writes to standard output.
func (a *app) write(path string, data []byte) error {
	return a.stream(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// stream is write for content that is made as it is written.
func (a *app) stream(path string, content func(io.Writer) error) error {
	buffered := func(w io.Writer) error {
		buffer := bufio.NewWriterSize(w, 64<<10)
		return cmp.Or(content(buffer), buffer.Flush())
	}
	if path != "" && path != "-" {
		return userfile.Stream(path, 0o666, buffered)
	}
	if err := buffered(a.stdout); err != nil {
		return fmt.Errorf("the output could not be written: %w", err)
	}
	return nil
}
