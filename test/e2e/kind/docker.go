//go:build linux

package kind

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
)

const offlineHint = "where there is no engine, or nothing can be pulled, set " + OfflineVariable + "=1"

// pullImage makes sure that the user's engine has the image. Kind would pull it too,
// but says little about what to do when it cannot.
func pullImage(ctx context.Context, image string) error {
	if err := docker(ctx, "version"); err != nil {
		return fmt.Errorf("no Docker engine answers; %s: %w", offlineHint, err)
	}
	if docker(ctx, "image", "inspect", image) == nil {
		return nil
	}
	fmt.Fprintln(os.Stderr, "Pulling", image)
	if err := docker(ctx, "pull", image); err != nil {
		return fmt.Errorf("the node image cannot be pulled; %s: %w", offlineHint, err)
	}
	return nil
}

func docker(ctx context.Context, args ...string) error {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stderr = &complaint
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("docker %s: %w: %s", args[0], err, bytes.TrimSpace(complaint.Bytes()))
	}
	return nil
}
