// Package repo locates files of the checkout from a test or a tool run inside it.
package repo

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// VersionsFile pins the tools. It also marks the root of the checkout.
const VersionsFile = "scripts/versions.env"

// Path returns the absolute form of a path given from the root of the checkout.
func Path(relative string) (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, VersionsFile)); err == nil {
			return filepath.Join(dir, relative), nil
		}
	}
	return "", fmt.Errorf("%s is not inside a checkout of unmoor: no parent directory has %s", start, VersionsFile)
}

// Build writes the checkout's binary to a directory, and returns its path.
func Build(ctx context.Context, dir string) (path string, err error) {
	path = filepath.Join(dir, "unmoor")
	cmd := exec.CommandContext(ctx, "go", "build", "-o", path, ".")
	if cmd.Dir, err = Path("."); err != nil {
		return "", err
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building unmoor: %w\n%s", err, output)
	}
	return path, nil
}
