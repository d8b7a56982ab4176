package release_test

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/unmoor-io/unmoor/test/cluster/repo"
	"github.com/unmoor-io/unmoor/test/release"
)

// checkout has the real chart, and a program that only prints its version, so that
// building it for another platform takes seconds.
func checkout(t *testing.T) release.Source {
	t.Helper()
	dir := t.TempDir()
	chart, err := repo.Path("deploy/chart")
	must(t, err)
	must(t, os.CopyFS(filepath.Join(dir, "deploy/chart"), os.DirFS(chart)))
	write(t, dir, map[string]string{
		".gitignore": "/dist/\n*.tgz\n*.orig\n",
		"LICENSE":    "the license\n",
		"go.mod":     "module github.com/unmoor-io/unmoor\n\ngo 1.26.0\n",
		"main.go":    "package main\n\nimport \"github.com/unmoor-io/unmoor/app\"\n\nfunc main() { app.Run() }\n",
		"app/app.go": "package app\n\nvar version string\n\nfunc Run() { print(version) }\n",
	})
	run(t, dir, "git", "init", "--quiet")
	run(t, dir, "git", "add", ".")
	return release.Source{Dir: dir, Version: "v1.2.3-rc.1"}
}

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return content
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return string(out)
}

// untar returns the content of each file of an archive.
func untar(t *testing.T, from io.Reader) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	for archive := tar.NewReader(from); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		files[header.Name], err = io.ReadAll(archive)
		must(t, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
