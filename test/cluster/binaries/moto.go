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

// ErrNoMoto means that moto is not installed, and that there is nothing to fetch it with.
var ErrNoMoto = errors.New("there is no simulator of EC2: put moto_server on PATH, or micromamba, which fetches it")

// FindMoto returns the path of an installed moto_server, or else of conda-forge's.
func FindMoto(ctx context.Context, progress io.Writer) (string, error) {
	if path, err := lookUp(moto); err == nil {
		return filepath.Abs(path)
	}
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
