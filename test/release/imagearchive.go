package release

import (
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// containerdNameAnnotation gives the name under which containerd imports an image.
const containerdNameAnnotation = "io.containerd.image.name"

// WriteImageArchive writes a tar file that is two formats at once: an OCI layout
// with every platform, which containerd reads, and the manifest.json that Docker's
// classic image store reads.
func WriteImageArchive(path string, index v1.ImageIndex, tag name.Tag) error {
	files, err := layoutFiles(index, tag)
	if err != nil {
		return err
	}
	manifest, err := dockerManifest(index, tag)
	if err != nil {
		return err
	}
	archive, err := tarOf(append(files, file{name: "manifest.json", content: manifest})...)
	if err != nil {
		return err
	}
	return writeFile(path, archive)
}

func layoutFiles(index v1.ImageIndex, tag name.Tag) ([]file, error) {
	dir, err := os.MkdirTemp("", "unmoor-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	store, err := layout.Write(dir, empty.Index)
	if err != nil {
		return nil, err
	}
	names := map[string]string{containerdNameAnnotation: fullName(tag), oci.AnnotationRefName: tag.TagStr()}
	if err := store.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return nil, err
	}

	var files []file
	tree := os.DirFS(dir)
	err = fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(tree, path)
		files = append(files, file{name: path, content: content})
		return err
	})
	return files, err
}

// dockerManifest lists one image, as that store has one for each tag: the one for
// this machine's architecture, or else the first.
func dockerManifest(index v1.ImageIndex, tag name.Tag) ([]byte, error) {
	list, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	native := slices.IndexFunc(list.Manifests, func(d v1.Descriptor) bool { return d.Platform.Architecture == runtime.GOARCH })
	image, err := index.Image(list.Manifests[max(native, 0)].Digest)
	if err != nil {
		return nil, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	entry := tarball.Descriptor{Config: blobPath(manifest.Config), RepoTags: []string{fullName(tag)}}
	for _, layer := range manifest.Layers {
		entry.Layers = append(entry.Layers, blobPath(layer))
	}
	return json.Marshal(tarball.Manifest{entry})
}

func blobPath(blob v1.Descriptor) string {
	return path.Join(oci.ImageBlobsDir, blob.Digest.Algorithm, blob.Digest.Hex)
}

// fullName is the name that a kubelet asks for: unmoor:dev is docker.io/library/unmoor:dev.
func fullName(tag name.Tag) string {
	if rest, onHub := strings.CutPrefix(tag.Name(), name.DefaultRegistry+"/"); onHub {
		return "docker.io/" + rest
	}
	return tag.Name()
}
