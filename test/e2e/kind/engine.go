//go:build linux

package kind

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/process"
	"github.com/unmoor-io/unmoor/test/cluster/repo"
	"github.com/unmoor-io/unmoor/test/e2e/namespaces"
)

// OfflineVariable names the environment variable that, set to 1, replaces the
// user's Docker with a private engine, and the official node image with one
// assembled on this machine.
const OfflineVariable = "UNMOOR_KIND_OFFLINE"

const assembledImage = "unmoor.invalid/node:assembled"

var (
	//go:embed engine.sh
	engineScript string
	//go:embed runc.sh
	runcScript []byte
)

func offline() bool { return os.Getenv(OfflineVariable) == "1" }

// Isolate must come first in a program that calls Start. Offline, it assembles the
// node image and then does as namespaces.Isolate, so that the engine has no route
// out and ends with the program. Otherwise it does nothing.
func Isolate() error {
	if !offline() {
		return nil
	}
	if os.Geteuid() != 0 {
		return fmt.Errorf(`%s=1 needs root: run this with sudo env "PATH=$PATH"`, OfflineVariable)
	}
	for _, program := range []string{"docker", "dockerd", "mmdebstrap", "jq", "micromamba"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s=1 needs micromamba, and Debian's docker.io, mmdebstrap and jq: %w", OfflineVariable, err)
		}
	}
	if _, err := assembleImage(context.Background()); err != nil {
		return err
	}
	return namespaces.Isolate()
}

// assembleImage returns the path of the cached root file system.
func assembleImage(ctx context.Context) (string, error) {
	script, err := repo.Path("test/e2e/kind/nodeimage/build.sh")
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, script)
	cmd.Stderr = os.Stderr
	path, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("assembling the node image: %w", err)
	}
	return strings.TrimSpace(string(path)), nil
}

// startEngine starts a private engine that has the assembled image. It points this
// process's environment at it, since Kind takes no other hint.
func (c *Cluster) startEngine(ctx context.Context) error {
	rootFS, err := assembleImage(ctx)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(c.dir, "runc"), runcScript, 0o755); err != nil {
		return err
	}
	cmd, err := namespaces.Confine(c.name, "bash", "-c", engineScript, "engine", c.dir)
	if err != nil {
		return err
	}
	if c.engine, err = process.Start(cmd, filepath.Join(c.dir, "dockerd.log")); err != nil {
		return err
	}
	err = errors.Join(
		os.Setenv("DOCKER_HOST", "unix://"+filepath.Join(c.dir, "docker.sock")),
		os.Setenv("DOCKER_CONFIG", filepath.Join(c.dir, "client")),
		os.Unsetenv("DOCKER_CONTEXT"), os.Unsetenv("DOCKER_TLS_VERIFY"),
	)
	if err != nil {
		return err
	}

	starting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	err = await.Eventually(starting, time.Minute, "the private Docker engine", func(ctx context.Context) error {
		if err := c.engine.Err(); err != nil {
			cancel(err)
		}
		return docker(ctx, "version")
	})
	if err != nil {
		return err
	}
	return docker(ctx, "import", "--change", `ENTRYPOINT ["/usr/local/bin/entrypoint"]`,
		"--change", "ENV container=docker", rootFS, assembledImage)
}
