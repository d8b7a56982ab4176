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
	file, err := repo.Path(repo.VersionsFile)
	if err != nil {
		return nil, err
	}
	versions, err := godotenv.Read(file)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", file, err)
	}
	kubernetes, etcd := versions["CONDA_KUBERNETES_VERSION"], versions["CONDA_ETCD_VERSION"]

	return cached(ctx, cacheKey(Conda, kubernetes, etcd), progress, func(prefix string) error {
		fmt.Fprintf(progress, "Installing Kubernetes %s and etcd %s from conda-forge\n", kubernetes, etcd)
		// The programs are static, so they need no dependencies and can be moved.
		cmd := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--no-deps",
			"--prefix", prefix, "--override-channels", "--channel", "conda-forge",
			"kubernetes-server="+kubernetes, "etcd="+etcd)
		cmd.Stdout, cmd.Stderr = progress, progress
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("installing from conda-forge: %w", err)
		}
		return nil
	})
}
