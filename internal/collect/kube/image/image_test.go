package image

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// The lab's containerd runs such an archive, but reads only its own platform.
func TestEveryPlatformIsWholeAndRepeatable(t *testing.T) {
	var first, second bytes.Buffer
	var sum string
	for _, w := range []*bytes.Buffer{&first, &second} {
		var err error
		sum, err = Write(w, "localhost/a:1",
			Platform{Arch: "amd64", Programs: map[string][]byte{"/a": {1}, "/b": {2}}}, Platform{Arch: "arm64", Programs: map[string][]byte{"/a": {3}}})
		if err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Error("two builds differ")
	}

	files := layout{}
	for in := tar.NewReader(&first); ; {
		header, err := in.Next()
		if err != nil {
			break
		}
		files[header.Name], _ = io.ReadAll(in)
	}
	blob := func(d digest.Digest) []byte {
		if digest.FromBytes(files[blobPath(d)]) != d {
			t.Fatalf("%s is missing or damaged", d)
		}
		return files[blobPath(d)]
	}
	var index oci.Index
	if err := json.Unmarshal(blob(digest.Digest(sum)), &index); err != nil || len(index.Manifests) != 2 {
		t.Fatalf("%+v, %v", index, err)
	}
	for _, d := range index.Manifests {
		var manifest oci.Manifest
		var config oci.Image
		if json.Unmarshal(blob(d.Digest), &manifest) != nil || json.Unmarshal(blob(manifest.Config.Digest), &config) != nil ||
			config.Architecture != d.Platform.Architecture || int64(len(blob(manifest.Layers[0].Digest))) != manifest.Layers[0].Size {
			t.Errorf("%s: %+v, %+v", d.Platform.Architecture, manifest, config)
		}
	}
}
