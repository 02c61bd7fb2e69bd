package wire

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var sample = []Record{
	{Step: Step{Op: Start}},
	{Step: Step{Op: Read, Arg: "/proc/version"}, Items: []Item{{Name: "/proc/version", Data: []byte("Linux\n\x00\xff")}}},
	{Step: Step{Op: Primitives}, Items: []Item{{Name: "bpf", Errno: "EPERM"}}},
	{Step: Step{Op: End}},
}

func stream(nonce string, records ...Record) []byte {
	var buf bytes.Buffer
	enc := NewEncoder(&buf, nonce)
	for _, r := range records {
		_ = enc.Encode(r)
	}
	return buf.Bytes()
}

func decode(data []byte, chunk int) ([]Record, *Decoder) {
	var got []Record
	d := NewDecoder("N", func(r Record) { got = append(got, r) })
	for part := range slices.Chunk(data, chunk) {
		_, _ = d.Write(part)
	}
	return got, d
}

func TestFramesSurviveASerialLine(t *testing.T) {
	noisy := "boot text\n" + strings.ReplaceAll(string(stream("N", sample...)), "\n", "\r\n[ 1.0] kernel: ")
	for _, chunk := range []int{1, 7, 1 << 20} {
		got, d := decode([]byte(noisy), chunk)
		if diff := cmp.Diff(sample, got); diff != "" || d.Err() != nil || !bytes.HasPrefix(d.Noise(), []byte("boot text\n")) {
			t.Errorf("chunks of %d: %v, noise %q\n%s", chunk, d.Err(), d.Noise(), diff)
		}
	}
}

func TestCutAtAnyByteIsAnError(t *testing.T) {
	whole := stream("N", sample...)
	for n := range len(whole) {
		if _, d := decode(whole[:n], 64); !errors.Is(d.Err(), ErrNoStart) && !errors.Is(d.Err(), ErrNoEnd) {
			t.Errorf("cut at %d: %v", n, d.Err())
		}
	}
}

func TestAnyChangedByteIsAnError(t *testing.T) {
	whole := stream("N", sample...)
	for n := range whole {
		damaged := bytes.Clone(whole)
		damaged[n] ^= 1
		if got, d := decode(damaged, 64); d.Err() == nil || len(got) > 0 && !cmp.Equal(got, sample[:len(got)]) {
			t.Errorf("byte %d: %v, %v", n, d.Err(), got)
		}
	}
}

func TestStreamsThatAreNoResult(t *testing.T) {
	for name, data := range map[string][]byte{
		"another launch's": stream("M", sample...),
		"no start":         stream("N", sample[1:]...),
		"two starts":       stream("N", sample[0], sample[0], sample[3]),
		"a flood":          slices.Concat(bytes.Repeat([]byte("y\n"), MaxStream/2+1), stream("N", sample...)),
	} {
		if _, d := decode(data, 1<<16); d.Err() == nil || len(d.Noise()) > 2*maxNoise {
			t.Errorf("%s: %v, %d bytes of noise", name, d.Err(), len(d.Noise()))
		}
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add(stream("N", sample...))
	f.Add([]byte("@sandgauge N 000000 00000000 \n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, d := decode(data, 13)
		if d.Err() == nil && (got[0].Op != Start || got[len(got)-1].Op != End) {
			t.Errorf("accepted without a start and an end: %v", got)
		}
	})
}
