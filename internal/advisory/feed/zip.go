package feed

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
)

// This file walks a zip archive's central directory one entry at a time, by
// PKWARE's APPNOTE 4.3. Package archive/zip holds the whole directory in
// memory, and OSV's export has hundreds of thousands of entries.

var (
	le          = binary.LittleEndian
	errNotAZip  = errors.New("not a whole zip archive")
	endMark     = []byte("PK\x05\x06")
	locatorMark = []byte("PK\x06\x07")
	entryMark   = []byte("PK\x01\x02")
)

const (
	endLength     = 22
	locatorLength = 20
	end64Length   = 56
	entryLength   = 46
	localLength   = 30
)

// eachEntry calls visit with the name of each entry, and a function that opens
// it. The reader is good until visit returns.
func eachEntry(r io.ReaderAt, size int64, visit func(name string, open func() (io.Reader, error)) error) error {
	offset, length, err := directory(r, size)
	if err != nil {
		return err
	}
	listing := bufio.NewReader(io.NewSectionReader(r, offset, length))
	packed := bufio.NewReader(nil)
	inflater := flate.NewReader(packed)
	header := make([]byte, entryLength)
	packedTotal := int64(0)
	for {
		if _, err := io.ReadFull(listing, header); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || !bytes.HasPrefix(header, entryMark) {
			return errNotAZip
		}
		nameLength, extraLength := int(le.Uint16(header[28:])), int(le.Uint16(header[30:]))
		rest := make([]byte, nameLength+extraLength+int(le.Uint16(header[32:])))
		if _, err := io.ReadFull(listing, rest); err != nil {
			return errNotAZip
		}
		packedSize, at := placement(header, rest[nameLength:nameLength+extraLength])
		// Entries that share their bytes are how a small archive is made to unpack
		// without end.
		if packedTotal += packedSize; packedSize < 0 || packedTotal < 0 || packedTotal > size {
			return errNotAZip
		}
		err := visit(string(rest[:nameLength]), func() (io.Reader, error) {
			local := make([]byte, localLength)
			if _, err := r.ReadAt(local, at); err != nil {
				return nil, errNotAZip
			}
			packed.Reset(io.NewSectionReader(r, at+localLength+int64(le.Uint16(local[26:]))+int64(le.Uint16(local[28:])), packedSize))
			content := &checked{r: packed, want: le.Uint32(header[16:])}
			switch method := le.Uint16(header[10:]); {
			case le.Uint16(header[8:])&1 != 0:
				return nil, errors.New("the entry is encrypted")
			case method == zip.Deflate:
				content.r = inflater
				return content, inflater.(flate.Resetter).Reset(packed, nil)
			case method != zip.Store:
				return nil, fmt.Errorf("compression method %d is not supported", method)
			}
			return content, nil
		})
		if err != nil {
			return err
		}
	}
}

// directory returns where the central directory lies.
func directory(r io.ReaderAt, size int64) (offset, length int64, err error) {
	tail := make([]byte, min(size, locatorLength+endLength+math.MaxUint16))
	if _, err := r.ReadAt(tail, size-int64(len(tail))); err != nil {
		return 0, 0, errNotAZip
	}
	i := bytes.LastIndex(tail, endMark)
	if i < 0 || i+endLength > len(tail) {
		return 0, 0, errNotAZip
	}
	length, offset = int64(le.Uint32(tail[i+12:])), int64(le.Uint32(tail[i+16:]))
	if i >= locatorLength && bytes.HasPrefix(tail[i-locatorLength:], locatorMark) {
		end := make([]byte, end64Length)
		if _, err := r.ReadAt(end, int64(le.Uint64(tail[i-locatorLength+8:]))); err != nil {
			return 0, 0, errNotAZip
		}
		length, offset = int64(le.Uint64(end[40:])), int64(le.Uint64(end[48:]))
	}
	if offset < 0 || length < 0 || length > size-offset {
		return 0, 0, errNotAZip
	}
	return offset, length, nil
}

// placement returns an entry's packed size and the offset of its local header.
// A field that is full has its real value in the Zip64 extra field.
func placement(header, extra []byte) (packedSize, offset int64) {
	const zip64Tag = 1
	var wide []byte
	for len(extra) >= 4 {
		tag, n := le.Uint16(extra), min(int(le.Uint16(extra[2:])), len(extra)-4)
		if tag == zip64Tag {
			wide = extra[4 : 4+n]
		}
		extra = extra[4+n:]
	}
	field := func(at int) int64 {
		v := int64(le.Uint32(header[at:]))
		if v == math.MaxUint32 && len(wide) >= 8 {
			v, wide = int64(le.Uint64(wide)), wide[8:]
		}
		return v
	}
	field(24) // the unpacked size comes first
	return field(20), field(42)
}

// checked fails the read that ends an entry whose checksum is wrong.
type checked struct {
	r         io.Reader
	sum, want uint32
}

func (c *checked) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.sum = crc32.Update(c.sum, crc32.IEEETable, p[:n])
	if errors.Is(err, io.EOF) && c.sum != c.want {
		return n, zip.ErrChecksum
	}
	return n, err
}
