package binaries

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// cached returns the programs stored under key. If there are none it calls
// install, which must put them in prefix/bin.
//
// An entry appears by one rename, so an entry that exists is complete. The lock
// spares a second process the same work, and the kernel drops it if its holder
// is killed.
func cached(ctx context.Context, key string, programs []Program, progress io.Writer, install func(prefix string) error) (Paths, error) {
	root, err := cacheDir()
	if err != nil {
		return nil, err
	}
	entry := filepath.Join(root, key)
	paths := Paths{}
	for _, program := range programs {
		paths[program] = filepath.Join(entry, string(program))
	}
	if exists(entry) {
		return paths, nil
	}

	lock := flock.New(entry + ".lock")
	locked, err := lock.TryLock()
	if err == nil && !locked {
		fmt.Fprintln(progress, "Waiting for another process that is installing the control plane")
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	if exists(entry) {
		return paths, nil
	}

	prefix := entry + ".partial"
	if err := os.RemoveAll(prefix); err != nil {
		return nil, fmt.Errorf("removing an interrupted install: %w", err)
	}
	err = install(prefix)
	if err == nil {
		err = publish(filepath.Join(prefix, "bin"), entry, programs)
	}
	if err := errors.Join(err, os.RemoveAll(prefix)); err != nil {
		return nil, err
	}
	return paths, nil
}

func publish(bin, entry string, programs []Program) error {
	for _, program := range programs {
		if !exists(filepath.Join(bin, string(program))) {
			return fmt.Errorf("the install did not provide %s", program)
		}
	}
	return os.Rename(bin, entry)
}

func cacheDir() (string, error) {
	root := os.Getenv("UNMOOR_CACHE")
	if root == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("set UNMOOR_CACHE, as there is no user cache directory: %w", err)
		}
		root = filepath.Join(user, "unmoor")
	}
	dir, err := filepath.Abs(filepath.Join(root, "control-plane"))
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o755)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func cacheKey(source Source, kubernetesVersion, etcdVersion string) string {
	return fmt.Sprintf("%s-kubernetes-%s-etcd-%s", source, kubernetesVersion, etcdVersion)
}
