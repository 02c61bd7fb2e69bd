package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// A frame is one line:
//
//	@sandgauge NONCE SEQUENCE CRC32 JSON
//
// Lines survive what lies between the probe and the host: serial ports that
// add carriage returns, and launchers and kernels that add their own text.

// MaxStream is the most output, of any kind, that one launch may produce.
const MaxStream = 16 << 20

// maxNoise is how much of the text between frames is kept, from its end.
const maxNoise = 4 << 10

// ErrFlood reports more output than MaxStream.
var ErrFlood = fmt.Errorf("the launcher printed more than %d MiB", MaxStream>>20)

func prefix(nonce string) []byte { return []byte("@sandgauge " + nonce + " ") }

func header(sequence int, body []byte) []byte {
	return fmt.Appendf(nil, "%06d %08x ", sequence, crc32.ChecksumIEEE(body))
}

// Encoder writes frames.
type Encoder struct {
	w        io.Writer
	prefix   []byte
	sequence int
}

// NewEncoder returns an Encoder for the launch with the given nonce.
func NewEncoder(w io.Writer, nonce string) *Encoder {
	return &Encoder{w: w, prefix: prefix(nonce)}
}

// Encode writes one record.
func (e *Encoder) Encode(r Record) error {
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	_, err = e.w.Write(bytes.Join([][]byte{e.prefix, header(e.sequence, body), body, {'\n'}}, nil))
	e.sequence++
	return err
}

// Decoder picks frames out of the untrusted output that is written to it.
// After the first damaged or missing frame it accepts no more.
type Decoder struct {
	prefix   []byte
	deliver  func(Record)
	line     []byte
	noise    []byte
	total    int
	sequence int
	ended    bool
	err      error
}

// NewDecoder returns a Decoder that hands each record to deliver.
func NewDecoder(nonce string, deliver func(Record)) *Decoder {
	return &Decoder{prefix: prefix(nonce), deliver: deliver}
}

// Write implements io.Writer. It fails once the stream is beyond repair.
func (d *Decoder) Write(p []byte) (int, error) {
	if d.total += len(p); d.total > MaxStream && d.err == nil && !d.ended {
		d.err = ErrFlood
	}
	for rest := p; d.err == nil && !d.ended && len(rest) > 0; {
		var part []byte
		var whole bool
		part, rest, whole = bytes.Cut(rest, []byte{'\n'})
		d.line = append(d.line, part...)
		if whole {
			d.err = d.take(bytes.TrimRight(d.line, "\r"))
			d.line = d.line[:0]
		}
	}
	if d.err != nil {
		return 0, d.err
	}
	return len(p), nil
}

func (d *Decoder) take(line []byte) error {
	before, frame, found := bytes.Cut(line, d.prefix)
	if len(before) > 0 {
		d.noise = append(append(d.noise, before[max(0, len(before)-maxNoise):]...), '\n')
		d.noise = d.noise[max(0, len(d.noise)-maxNoise):]
	}
	if !found {
		return nil
	}
	var r Record
	n := len(header(0, nil))
	if len(frame) < n || !bytes.Equal(frame[:n], header(d.sequence, frame[n:])) ||
		json.Unmarshal(frame[n:], &r) != nil || (r.Op == Start) != (d.sequence == 0) {
		return fmt.Errorf("record %d of the probe's output is damaged or missing", d.sequence)
	}
	d.sequence++
	d.ended = r.Op == End
	d.deliver(r)
	return nil
}

// Errors for a stream that holds less than a whole result.
var (
	ErrNoStart = errors.New("the probe never reported")
	ErrNoEnd   = errors.New("the probe's output was cut short")
)

// Err returns nil only if every record from the start to the end arrived.
func (d *Decoder) Err() error {
	switch {
	case d.err != nil:
		return d.err
	case d.ended:
		return nil
	case d.sequence == 0 && !bytes.Contains(d.line, d.prefix):
		return ErrNoStart
	}
	return ErrNoEnd
}

// Noise returns the end of the output that was not a frame.
func (d *Decoder) Noise() []byte {
	unfinished, _, _ := bytes.Cut(d.line, d.prefix[:1])
	return append(bytes.Clone(d.noise), unfinished[max(0, len(unfinished)-maxNoise):]...)
}
