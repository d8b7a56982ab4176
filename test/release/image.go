package release

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// imageUser is numeric, since a kubelet cannot check runAsNonRoot against a name.
const imageUser = "65532:65532"

// Image builds the Linux image for each architecture, under one index.
func (s Source) Image(ctx context.Context, architectures []string) (v1.ImageIndex, error) {
	if len(architectures) == 0 {
		return nil, errors.New("name at least one architecture, such as amd64")
	}
	var index v1.ImageIndex = empty.Index
	for _, arch := range architectures {
		image, err := s.imageFor(ctx, Platform{OS: "linux", Arch: arch})
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        image,
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	return index, nil
}

func (s Source) imageFor(ctx context.Context, platform Platform) (v1.Image, error) {
	binary, err := s.compile(ctx, platform)
	if err != nil {
		return nil, err
	}
	content, err := gzippedTarOf(file{name: program, content: binary, executable: true})
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}

	scratch := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(scratch, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Arch, Created: v1.Time{Time: epoch},
		RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + program},
			User:       imageUser,
			Labels: map[string]string{
				oci.AnnotationTitle:       program,
				oci.AnnotationDescription: "Moves stateful pods off dead Kubernetes nodes, and their volumes with them",
				oci.AnnotationSource:      "https://" + module,
				oci.AnnotationLicenses:    "Apache-2.0",
				oci.AnnotationVersion:     s.Version,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// Push uploads the index and its images, with the credentials that docker login
// or podman login stored.
func Push(ctx context.Context, index v1.ImageIndex, tag name.Tag) error {
	err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return fmt.Errorf("pushing %s: %w", tag, err)
	}
	return nil
}
