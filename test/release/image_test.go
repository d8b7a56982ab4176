package release_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/unmoor-io/unmoor/test/release"
)

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

func build(t *testing.T) v1.ImageIndex {
	t.Helper()
	index, err := checkout(t).Image(t.Context(), []string{"amd64", "arm64"})
	must(t, err)
	return index
}

func checkIndex(t *testing.T, index v1.ImageIndex) {
	t.Helper()
	must(t, validate.Index(index))
	list, err := index.IndexManifest()
	must(t, err)
	var platforms []string
	for _, entry := range list.Manifests {
		image, err := index.Image(entry.Digest)
		must(t, err)
		checkImage(t, image)
		platforms = append(platforms, entry.Platform.String())
	}
	if diff := cmp.Diff([]string{"linux/amd64", "linux/arm64"}, platforms); diff != "" {
		t.Errorf("the platforms (-want +got):\n%s", diff)
	}
}

func checkImage(t *testing.T, image v1.Image) {
	t.Helper()
	file, err := image.ConfigFile()
	must(t, err)
	if c := file.Config; c.User != "65532:65532" || !slices.Equal(c.Entrypoint, []string{"/unmoor"}) ||
		c.Labels["org.opencontainers.image.version"] != "v1.2.3-rc.1" {
		t.Errorf("the configuration is %+v", c)
	}
	files := untar(t, mutate.Extract(image))
	binary, err := elf.NewFile(bytes.NewReader(files["unmoor"]))
	must(t, err)
	if len(files) != 1 || binary.Machine != machines[file.Architecture] || binary.Section(".interp") != nil {
		t.Errorf("want only a static binary for %s, got %d files and one for %s", file.Architecture, len(files), binary.Machine)
	}
}

func TestImageArchive(t *testing.T) {
	dir := t.TempDir()
	archive := filepath.Join(dir, "image.tar")
	tag, err := name.NewTag("unmoor:dev")
	must(t, err)
	must(t, release.WriteImageArchive(archive, build(t), tag))

	t.Run("as containerd reads it", func(t *testing.T) {
		run(t, dir, "tar", "-xf", archive)
		root, err := layout.ImageIndexFromPath(dir)
		must(t, err)
		list, err := root.IndexManifest()
		must(t, err)
		if got, want := list.Manifests[0].Annotations["io.containerd.image.name"], "docker.io/library/unmoor:dev"; got != want {
			t.Errorf("its name is %q, want %q", got, want)
		}
		index, err := root.ImageIndex(list.Manifests[0].Digest)
		must(t, err)
		checkIndex(t, index)
	})
	t.Run("as Docker reads it", func(t *testing.T) {
		image, err := tarball.ImageFromPath(archive, &tag)
		must(t, err)
		checkImage(t, image)
	})
	t.Run("is the same from another checkout", func(t *testing.T) {
		must(t, release.WriteImageArchive(archive+".again", build(t), tag))
		if !bytes.Equal(read(t, archive), read(t, archive+".again")) {
			t.Error("it differs")
		}
	})
}

func TestPushUsesDockersCredentials(t *testing.T) {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	tag, err := name.NewTag(host + "/team/unmoor:dev")
	must(t, err)
	index, config := build(t), t.TempDir()
	t.Setenv("DOCKER_CONFIG", config)

	write(t, config, map[string]string{"config.json": "{}"})
	if err := release.Push(t.Context(), index, tag); err == nil || !strings.Contains(err.Error(), "401") {
		t.Fatalf("with no login, the error is %v", err)
	}

	write(t, config, map[string]string{"config.json": fmt.Sprintf(`{"auths": {%q: {"username": "me", "password": "secret"}}}`, host)})
	must(t, release.Push(t.Context(), index, tag))
	pushed, err := remote.Index(tag, remote.WithAuth(&authn.Basic{Username: "me", Password: "secret"}))
	must(t, err)
	checkIndex(t, pushed)
}
