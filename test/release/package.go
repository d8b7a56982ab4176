package release

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// Package writes an archive of the binary for each platform, the chart's archive, the Krew
// manifest and their checksums, and returns the files' names. It reads nothing in dist, and
// writes nothing there unless all could be built.
func (s Source) Package(ctx context.Context, platforms []Platform, dist string) ([]string, error) {
	if len(platforms) == 0 {
		return nil, errors.New("name at least one platform, such as linux/amd64")
	}
	semantic, err := version.ParseSemantic(s.Version)
	if err != nil {
		return nil, fmt.Errorf("a chart needs a version such as v1.2.3: %w", err)
	}
	chart, err := s.chartArchive(ctx, semantic)
	if err != nil {
		return nil, err
	}
	files := []file{chart}
	for _, platform := range platforms {
		archive, err := s.binaryArchive(ctx, platform)
		if err != nil {
			return nil, err
		}
		files = append(files, archive)
	}
	files = append(files, s.krewManifest(semantic, platforms, files[1:]))
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.name, b.name) })

	var names []string
	for _, f := range append(files, checksums(files)) {
		if err := writeFile(filepath.Join(dist, f.name), f.content); err != nil {
			return nil, err
		}
		names = append(names, f.name)
	}
	return names, nil
}

func (s Source) binaryArchive(ctx context.Context, platform Platform) (file, error) {
	binary, err := s.compile(ctx, platform)
	if err != nil {
		return file{}, err
	}
	license, err := os.ReadFile(s.path("LICENSE"))
	if err != nil {
		return file{}, err
	}
	content, err := gzippedTarOf(file{name: "LICENSE", content: license}, file{name: program, content: binary, executable: true})
	return file{name: fmt.Sprintf("%s_%s_%s_%s.tar.gz", program, s.Version, platform.OS, platform.Arch), content: content}, err
}

// checksums is in the format that sha256sum --check reads.
func checksums(files []file) file {
	var list bytes.Buffer
	for _, f := range files {
		fmt.Fprintf(&list, "%x  %s\n", sha256.Sum256(f.content), f.name)
	}
	return file{name: "SHA256SUMS", content: list.Bytes()}
}
