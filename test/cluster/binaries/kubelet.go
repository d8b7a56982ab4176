package binaries

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
)

const kubelet Program = "kubelet"

// FindKubelet returns the path of an installed kubelet, or else of conda-forge's.
// None is built from test/go.mod: that release needs a newer containerd than
// distributions have.
func FindKubelet(ctx context.Context, progress io.Writer) (string, error) {
	if path, err := lookUp(kubelet); err == nil {
		return filepath.Abs(path)
	}
	version, _, err := condaVersions()
	if err != nil {
		return "", err
	}
	paths, err := cached(ctx, fmt.Sprintf("%s-kubelet-%s", Conda, version), []Program{kubelet}, progress, func(prefix string) error {
		if _, err := exec.LookPath("micromamba"); err != nil {
			return errors.New("there is no kubelet: put kubelet " + version + " on PATH, or micromamba, which fetches it")
		}
		fmt.Fprintf(progress, "Installing kubelet %s from conda-forge\n", version)
		return condaInstall(ctx, prefix, progress, "kubernetes-node="+version)
	})
	return paths[kubelet], err
}
