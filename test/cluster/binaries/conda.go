package binaries

import (
	"context"
	"fmt"
	"io"
	"os/exec"

	"github.com/joho/godotenv"

	"github.com/unmoor-io/unmoor/test/cluster/repo"
)

func fromConda(ctx context.Context, progress io.Writer) (Paths, error) {
	kubernetes, etcd, err := condaVersions()
	if err != nil {
		return nil, err
	}
	return cached(ctx, cacheKey(Conda, kubernetes, etcd), programs, progress, func(prefix string) error {
		fmt.Fprintf(progress, "Installing Kubernetes %s and etcd %s from conda-forge\n", kubernetes, etcd)
		return condaInstall(ctx, prefix, progress, "kubernetes-server="+kubernetes, "etcd="+etcd)
	})
}

func condaVersions() (kubernetes, etcd string, err error) {
	versions, err := pinnedVersions()
	return versions["CONDA_KUBERNETES_VERSION"], versions["CONDA_ETCD_VERSION"], err
}

func pinnedVersions() (map[string]string, error) {
	file, err := repo.Path(repo.VersionsFile)
	if err != nil {
		return nil, err
	}
	versions, err := godotenv.Read(file)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", file, err)
	}
	return versions, nil
}

func condaInstall(ctx context.Context, prefix string, progress io.Writer, packages ...string) error {
	// The programs use no library of conda's, so they need no dependencies and can be moved.
	return condaCreate(ctx, prefix, progress, append([]string{"--no-deps"}, packages...)...)
}

func condaCreate(ctx context.Context, prefix string, progress io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, "micromamba", append([]string{"create", "--yes", "--quiet",
		"--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, args...)...)
	cmd.Stdout, cmd.Stderr = progress, progress
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("installing from conda-forge: %w", err)
	}
	return nil
}
