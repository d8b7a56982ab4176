package binaries

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const moto Program = "moto_server"

// ErrNoMoto means that moto is not in the cache, and that there is nothing to fetch it with.
var ErrNoMoto = errors.New("there is no simulator of EC2: put micromamba on PATH, which fetches moto")

// FindMoto returns the path of conda-forge's moto_server. One on PATH is not used, since releases differ in what they simulate.
func FindMoto(ctx context.Context, progress io.Writer) (string, error) {
	versions, err := pinnedVersions()
	if err != nil {
		return "", err
	}
	version := versions["CONDA_MOTO_VERSION"]
	paths, err := cached(ctx, fmt.Sprintf("%s-moto-%s", Conda, version), []Program{moto}, progress, func(prefix string) error {
		if _, err := exec.LookPath("micromamba"); err != nil {
			return ErrNoMoto
		}
		fmt.Fprintf(progress, "Installing moto %s from conda-forge\n", version)
		// A Python environment cannot be moved. So it is made where it stays, and the cache's entry is a link into it.
		environment, bin := strings.TrimSuffix(prefix, filepath.Ext(prefix))+".python", filepath.Join(prefix, "bin")
		if err := errors.Join(os.RemoveAll(environment), os.MkdirAll(bin, 0o755)); err != nil {
			return err
		}
		if err := condaCreate(ctx, environment, progress, "moto="+version, "flask", "flask-cors"); err != nil {
			return err
		}
		return os.Symlink(filepath.Join(environment, "bin", string(moto)), filepath.Join(bin, string(moto)))
	})
	return paths[moto], err
}
