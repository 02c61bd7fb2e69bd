// Package image writes a container image as an archive, with no daemon. The
// archive is an OCI image layout, and the same files always give the same bytes.
package image

import (
	"archive/tar"
	"bytes"
	_ "crypto/sha256" // go-digest leaves its hashes to the caller
	"encoding/json"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// Platform is what an image holds for one architecture.
type Platform struct {
	Arch string
	// Programs holds each file by its path, which is in the root folder.
	Programs   map[string][]byte
	Entrypoint []string
}

// layout holds an archive's files by their paths.
type layout map[string][]byte

func blobPath(d digest.Digest) string {
	return path.Join(oci.ImageBlobsDir, d.Algorithm().String(), d.Encoded())
}

func (l layout) add(mediaType string, data []byte) oci.Descriptor {
	d := oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
	l[blobPath(d.Digest)] = data
	return d
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // the specification's types always encode
	return data
}

// Write writes the image called name, which ends in a tag, and returns the
// digest of its index.
func Write(w io.Writer, name string, platforms ...Platform) (string, error) {
	version := specs.Versioned{SchemaVersion: 2}
	files, index := layout{}, oci.Index{Versioned: version, MediaType: oci.MediaTypeImageIndex}
	for i, p := range platforms {
		var plain, packed bytes.Buffer
		zip := gzip.NewWriter(&packed)
		if err := errors.Join(archive(io.MultiWriter(&plain, zip), p.Programs, 0o755), zip.Close()); err != nil {
			return "", err
		}
		platform := oci.Platform{OS: "linux", Architecture: p.Arch}
		layer := files.add(oci.MediaTypeImageLayerGzip, packed.Bytes())
		config := files.add(oci.MediaTypeImageConfig, encode(oci.Image{
			Platform: platform, Config: oci.ImageConfig{Entrypoint: p.Entrypoint},
			RootFS: oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.FromBytes(plain.Bytes())}},
		}))
		manifest := files.add(oci.MediaTypeImageManifest, encode(oci.Manifest{
			Versioned: version, MediaType: oci.MediaTypeImageManifest, Config: config, Layers: []oci.Descriptor{layer},
		}))
		manifest.Platform = &platform
		index.Manifests = append(index.Manifests, manifest)
		if i == 0 { // docker load reads this instead, and knows one platform
			files["manifest.json"] = encode([]map[string]any{{
				"Config": blobPath(config.Digest), "RepoTags": []string{name}, "Layers": []string{blobPath(layer.Digest)},
			}})
		}
	}
	top := files.add(oci.MediaTypeImageIndex, encode(index))
	top.Annotations = map[string]string{"io.containerd.image.name": name, oci.AnnotationRefName: name}
	index.Manifests = []oci.Descriptor{top}
	files[oci.ImageIndexFile], files[oci.ImageLayoutFile] = encode(index), encode(oci.ImageLayout{Version: oci.ImageLayoutVersion})
	return top.Digest.String(), archive(w, files, 0o644)
}

func archive(w io.Writer, files map[string][]byte, mode int64) error {
	out := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := out.WriteHeader(&tar.Header{Name: strings.TrimPrefix(name, "/"), Mode: mode, Size: int64(len(files[name]))}); err != nil {
			return err
		}
		if _, err := out.Write(files[name]); err != nil {
			return err
		}
	}
	return out.Close()
}
