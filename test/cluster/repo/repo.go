// Package repo locates files of the checkout from a test or a tool run inside it.
package repo

import (
	"fmt"
	"os"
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
