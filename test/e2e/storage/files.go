package storage

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// setFilesWritable allows or refuses writes to the plain files that a node has made on a volume, to match
// its access through the socket. A file that is immutable refuses writes even if it is open already.
func (s *Server) setFilesWritable(handle, node string, writable bool) error {
	dir := Dir(s.root, handle, node)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	change := "+i"
	if writable {
		change = "-i"
	}
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if out, err := exec.CommandContext(context.Background(), "chattr", change, path).CombinedOutput(); err != nil {
			return fmt.Errorf("chattr %s: %w: %s", change, err, out)
		}
	}
	return nil
}
