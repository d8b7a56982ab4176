package release_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/unmoor-io/unmoor/test/cluster/repo"
	"github.com/unmoor-io/unmoor/test/release"
)

const (
	chartArchive  = "unmoor-1.2.3-rc.1.tgz"
	krewManifest  = "unmoor.yaml"
	binaryArchive = "unmoor_v1.2.3-rc.1_" + runtime.GOOS + "_" + runtime.GOARCH + ".tar.gz"
)

var native = []release.Platform{{OS: runtime.GOOS, Arch: runtime.GOARCH}}

func pack(t *testing.T, source release.Source) (dist string) {
	t.Helper()
	dist = filepath.Join(source.Dir, "dist")
	names, err := source.Package(t.Context(), native, dist)
	must(t, err)
	if diff := cmp.Diff([]string{chartArchive, krewManifest, binaryArchive, "SHA256SUMS"}, names); diff != "" {
		t.Fatalf("the files (-want +got):\n%s", diff)
	}
	return dist
}

func TestPackageIsTheSameInALitteredWorkspace(t *testing.T) {
	clean := pack(t, checkout(t))

	source := checkout(t)
	write(t, source.Dir, map[string]string{
		"dist/" + chartArchive:                     "stale",
		"dist/" + binaryArchive:                    "stale",
		"dist/unmoor-0.0.1.tgz":                    "stale",
		"dist/SHA256SUMS":                          "stale",
		"deploy/chart/charts/old.tgz":              "ignored",
		"deploy/chart/templates/manager.yaml.orig": "ignored",
		"notes.txt":                                "untracked",
	})
	for _, name := range []string{"LICENSE", "deploy/chart/values.yaml"} {
		must(t, os.Chmod(filepath.Join(source.Dir, name), 0o700))
		must(t, os.Chtimes(filepath.Join(source.Dir, name), time.Time{}, time.Now().Add(-time.Hour)))
	}
	littered := pack(t, source)

	for _, name := range []string{chartArchive, krewManifest, binaryArchive, "SHA256SUMS"} {
		if !bytes.Equal(read(t, clean, name), read(t, littered, name)) {
			t.Errorf("%s differs", name)
		}
	}
}

func TestPackageWorks(t *testing.T) {
	source := checkout(t)
	dist := pack(t, source)

	t.Run("the Krew manifest names the archive", func(t *testing.T) {
		var plugin struct {
			Spec struct {
				Version   string
				Platforms []struct{ URI, SHA256, Bin string }
			}
		}
		must(t, yaml.Unmarshal(read(t, dist, krewManifest), &plugin))
		want := fmt.Sprintf("{v1.2.3-rc.1 [{https://github.com/unmoor-io/unmoor/releases/download/v1.2.3-rc.1/%s %x unmoor}]}", binaryArchive, sha256.Sum256(read(t, dist, binaryArchive)))
		if got := fmt.Sprint(plugin.Spec); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})

	t.Run("the checksums match", func(t *testing.T) {
		var want string
		for _, name := range []string{chartArchive, krewManifest, binaryArchive} {
			want += fmt.Sprintf("%x  %s\n", sha256.Sum256(read(t, dist, name)), name)
		}
		if diff := cmp.Diff(want, string(read(t, dist, "SHA256SUMS"))); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
	t.Run("the binary knows its version", func(t *testing.T) {
		run(t, dist, "tar", "-xzf", binaryArchive)
		if got := run(t, dist, "./unmoor"); got != source.Version {
			t.Errorf("it prints %q, want %q", got, source.Version)
		}
	})
	t.Run("the chart renders as its source does", func(t *testing.T) {
		tool, err := repo.Path("scripts/tool.sh")
		must(t, err)
		path, err := exec.CommandContext(t.Context(), tool, "helm").Output()
		must(t, err)
		helm := strings.TrimSpace(string(path))
		run(t, dist, helm, "package", "../deploy/chart", "--version", "1.2.3-rc.1", "--app-version", source.Version, "--destination", "by-helm")
		want := run(t, dist, helm, "template", "unmoor", "by-helm/"+chartArchive)
		got := run(t, dist, helm, "template", "unmoor", chartArchive)
		if diff := cmp.Diff(want, got); diff != "" || !strings.Contains(got, "unmoor:"+source.Version) {
			t.Errorf("want the image's tag to be %s, and no difference (-helm +ours):\n%s", source.Version, diff)
		}
	})
}

func TestPackageRefuses(t *testing.T) {
	for want, c := range map[string]struct {
		version   string
		platforms []release.Platform
	}{
		"a version such as v1.2.3": {"latest", native},
		"at least one platform":    {"v1.2.3", nil},
		"building for linux/z80":   {"v1.2.3", []release.Platform{native[0], {OS: "linux", Arch: "z80"}}},
	} {
		t.Run(want, func(t *testing.T) {
			source, dist := checkout(t), t.TempDir()
			source.Version = c.version
			if _, err := source.Package(t.Context(), c.platforms, dist); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("the error is %v", err)
			}
			if left, err := os.ReadDir(dist); err != nil || len(left) > 0 {
				t.Errorf("it left %v (%v)", left, err)
			}
		})
	}
}
