package userfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// No output may replace an input: a failing report saved over its baseline would
// pass the next time. A command reserves its outputs before it reads anything,
// and every read is held against them, so a new kind of input needs no code.

type output struct {
	flag string
	// file is nil if there is none yet, and the folder and the name then stand for it.
	file, folder fs.FileInfo
	name         string
	// conflict is set once it has turned out to be an input.
	conflict error
}

var reserved struct {
	sync.Mutex
	outputs []*output
}

// Reserve declares the output that a flag names. Until release is called, reading
// that file is an error, and so is writing it after such an attempt.
func Reserve(flag, path string) (release func(), err error) {
	o := &output{flag: flag, name: filepath.Base(path)}
	o.file, _ = os.Stat(path)
	o.folder, _ = os.Stat(filepath.Dir(path))
	switch {
	case o.file != nil && o.file.IsDir():
		return nil, fmt.Errorf("%s: %s is a folder", flag, path)
	case o.folder == nil || !o.folder.IsDir():
		return nil, fmt.Errorf("%s: there is no folder %s", flag, filepath.Dir(path))
	case o.file != nil && !o.file.Mode().IsRegular(): // a device or a pipe loses nothing
		return func() {}, nil
	}
	reserved.Lock()
	defer reserved.Unlock()
	for _, other := range reserved.outputs {
		if os.SameFile(o.file, other.file) || os.SameFile(o.folder, other.folder) && o.name == other.name {
			return nil, fmt.Errorf("%s and %s name the same file", other.flag, flag)
		}
	}
	reserved.outputs = append(reserved.outputs, o)
	return func() {
		reserved.Lock()
		defer reserved.Unlock()
		reserved.outputs = slices.DeleteFunc(reserved.outputs, func(other *output) bool { return other == o })
	}, nil
}

// Spare returns an error if an output would replace one of the paths. It is for
// inputs that another program or a library opens.
func Spare(paths ...string) error {
	for _, path := range paths {
		if st, err := os.Stat(path); err == nil {
			if err := noteInput(path, st); err != nil {
				return err
			}
		}
	}
	return nil
}

func noteInput(name string, file fs.FileInfo) error {
	reserved.Lock()
	defer reserved.Unlock()
	for _, o := range reserved.outputs {
		if os.SameFile(o.file, file) {
			o.conflict = fmt.Errorf("%s would replace %s, which this command reads", o.flag, name)
			return o.conflict
		}
	}
	return nil
}

func conflict(file fs.FileInfo) error {
	reserved.Lock()
	defer reserved.Unlock()
	for _, o := range reserved.outputs {
		if os.SameFile(o.file, file) {
			return o.conflict
		}
	}
	return nil
}
