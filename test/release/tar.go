package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// epoch stands for every time that would otherwise differ between two builds.
var epoch = time.Unix(0, 0).UTC()

// file is one entry of an archive.
type file struct {
	name       string
	content    []byte
	executable bool
}

// tarOf records nothing of the machine that made it: no owner, time or umask.
func tarOf(files ...file) ([]byte, error) {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, f := range files {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: f.name, Size: int64(len(f.content)), Mode: 0o644, ModTime: epoch}
		if f.executable {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

func gzippedTarOf(files ...file) ([]byte, error) {
	plain, err := tarOf(files...)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	_, err = zipper.Write(plain)
	err = errors.Join(err, zipper.Close())
	return out.Bytes(), err
}

// writeFile puts a file in place by a rename, so that no reader sees half of it.
func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(path), ".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = partial.Write(content)
	if err := errors.Join(err, partial.Chmod(0o644), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}
