package binaries

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func writePrograms(dir string, programs ...Program) error {
	errs := []error{os.MkdirAll(dir, 0o755)}
	for _, program := range programs {
		errs = append(errs, os.WriteFile(filepath.Join(dir, string(program)), nil, 0o755))
	}
	return errors.Join(errs...)
}

func TestConcurrentCallersInstallOnce(t *testing.T) {
	t.Setenv("UNMOOR_CACHE", t.TempDir())
	var installs atomic.Int32
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			paths, err := cached(t.Context(), "key", programs, io.Discard, func(prefix string) error {
				installs.Add(1)
				return writePrograms(filepath.Join(prefix, "bin"), programs...)
			})
			if err != nil || !exists(paths[Scheduler]) {
				t.Errorf("got %v, %v; want programs that exist", paths, err)
			}
		})
	}
	callers.Wait()
	if got := installs.Load(); got != 1 {
		t.Errorf("installed %d times, want once", got)
	}
}

func TestAnUnfinishedInstallIsNeverUsed(t *testing.T) {
	root := t.TempDir()
	t.Setenv("UNMOOR_CACHE", root)
	if err := writePrograms(filepath.Join(root, "control-plane", "key.partial", "bin"), programs...); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		_, err := cached(t.Context(), "key", programs, io.Discard, func(prefix string) error {
			return writePrograms(filepath.Join(prefix, "bin"), Etcd)
		})
		if err == nil || !strings.Contains(err.Error(), string(APIServer)) {
			t.Fatalf("got %v, want an error that names the missing program", err)
		}
	}
}

func TestAssetsComeBeforePath(t *testing.T) {
	assets, path := t.TempDir(), t.TempDir()
	if err := errors.Join(writePrograms(assets, Etcd), writePrograms(path, programs...)); err != nil {
		t.Fatal(err)
	}
	t.Setenv(SourceVariable, "")
	t.Setenv("KUBEBUILDER_ASSETS", assets)
	t.Setenv("PATH", path)

	paths, err := Find(t.Context(), io.Discard)
	if err != nil || filepath.Dir(paths[Etcd]) != assets || filepath.Dir(paths[Scheduler]) != path {
		t.Errorf("got %v, %v; want etcd from the assets and the rest from PATH", paths, err)
	}
}

func TestAForcedSourceHasNoFallback(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", "")
	t.Setenv("PATH", t.TempDir())
	for source, want := range map[string]string{
		"installed": "etcd is in neither KUBEBUILDER_ASSETS nor PATH",
		"module":    "use installed, conda or modules",
	} {
		t.Setenv(SourceVariable, source)
		if _, err := Find(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: got %v, want %q", source, err, want)
		}
	}
}
