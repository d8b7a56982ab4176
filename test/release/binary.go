// Package release builds what a user installs: the image, the archives of the
// binary, and the chart. The same source, version and Go toolchain give the same bytes.
package release

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	program         = "unmoor"
	module          = "github.com/unmoor-io/unmoor"
	versionVariable = module + "/app.version"
)

// Source is a checkout, and the version under which it is released.
type Source struct {
	Dir     string
	Version string
}

// Platform is a GOOS and a GOARCH.
type Platform struct{ OS, Arch string }

// ParsePlatform reads a platform such as linux/amd64.
func ParsePlatform(text string) (Platform, error) {
	system, arch, _ := strings.Cut(text, "/")
	if system == "" || arch == "" {
		return Platform{}, fmt.Errorf("%q is not a platform such as linux/amd64", text)
	}
	return Platform{OS: system, Arch: arch}, nil
}

func (p Platform) String() string { return p.OS + "/" + p.Arch }

func (s Source) path(relative string) string { return filepath.Join(s.Dir, relative) }

// compile returns the static binary for one platform.
func (s Source) compile(ctx context.Context, platform Platform) ([]byte, error) {
	dir, err := os.MkdirTemp("", "unmoor-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	output := filepath.Join(dir, program)

	// A VCS stamp would change with any untracked file.
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false",
		"-ldflags", fmt.Sprintf("-s -w -X %s=%s", versionVariable, s.Version), "-o", output, ".")
	cmd.Dir = s.Dir
	// The baseline instruction sets run everywhere, whatever the builder prefers.
	cmd.Env = append(os.Environ(), "GOOS="+platform.OS, "GOARCH="+platform.Arch,
		"CGO_ENABLED=0", "GOWORK=off", "GOAMD64=v1", "GOARM64=v8.0")
	if log, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building for %s: %w\n%s", platform, err, log)
	}
	return os.ReadFile(output)
}
