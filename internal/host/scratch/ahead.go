package scratch

import (
	"io"
	"os"
)

// Source opens a file's content, and gives its size.
type Source = func() (io.Reader, int64, error)

// unnamed is a file that Write need only give a name. Write closes it.
type unnamed struct{ *os.File }

// WriteAhead begins to write a file before there is a folder for it. The source that it
// returns gives that file to its first caller. The file has no name until Write gives it
// one, so a run that does not use it leaves nothing.
func WriteAhead(open Source) Source {
	var size int64
	written := make(chan *os.File, 1)
	go func() {
		defer close(written)
		if content, n, err := open(); err == nil {
			size = n
			written <- writeUnnamed(content)
		}
	}()
	return func() (io.Reader, int64, error) {
		if f := <-written; f != nil {
			return unnamed{f}, size, nil
		}
		return open()
	}
}
