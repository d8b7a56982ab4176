//go:build linux

package namespaces

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/unmoor-io/unmoor/test/cluster/await"
)

func (c cgroups) setFrozen(ctx context.Context, frozen bool) error {
	if !frozen {
		if err := write(c[0], "cgroup.freeze", "0"); err != nil {
			return err
		}
		return c.awaitEvent(ctx, "frozen 0")
	}
	if err := write(c[0], "cgroup.freeze", "1"); err != nil {
		return err
	}
	return await.Eventually(ctx, time.Minute, "the cgroup to freeze", func(context.Context) error {
		if c.says("frozen 1") == nil {
			return nil
		}
		// A thread that waits for a frozen FUSE server is never reported as frozen. That does
		// no harm, since it cannot leave the kernel without freezing.
		return c.noThreadRuns()
	})
}

func (c cgroups) noThreadRuns() error {
	return filepath.WalkDir(c[0], func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != "cgroup.threads" {
			return err
		}
		threads, err := os.ReadFile(path)
		for thread := range strings.FieldsSeq(string(threads)) {
			// A thread that has no status has ended.
			if status, _ := os.ReadFile("/proc/" + thread + "/status"); bytes.Contains(status, []byte("\nState:\tR")) {
				return fmt.Errorf("thread %s runs", thread)
			}
		}
		return err
	})
}
