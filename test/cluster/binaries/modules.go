package binaries

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/unmoor-io/unmoor/test/cluster/repo"
)

const (
	kubernetesModule = "k8s.io/kubernetes"
	etcdModule       = "go.etcd.io/etcd/server/v3"
)

func fromModules(ctx context.Context, progress io.Writer) (Paths, error) {
	dir, err := repo.Path("test")
	if err != nil {
		return nil, err
	}
	list := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Version}}", kubernetesModule, etcdModule)
	list.Dir, list.Stderr = dir, progress
	out, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("reading versions from test/go.mod: %w", err)
	}
	kubernetes, etcd, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")

	return cached(ctx, cacheKey(Modules, kubernetes, etcd), programs, progress, func(prefix string) error {
		fmt.Fprintf(progress, "Building Kubernetes %s and etcd %s. This happens once and takes about 20 CPU-minutes.\n", kubernetes, etcd)
		for i, program := range programs {
			fmt.Fprintf(progress, "[%d/%d] %s\n", i+1, len(programs), program)
			cmd := exec.CommandContext(ctx, "go", "build", "-v", "-ldflags", linkerFlags(kubernetes),
				"-o", filepath.Join(prefix, "bin", string(program)), mainPackage(program))
			cmd.Dir = dir
			if err := runBuild(cmd, progress); err != nil {
				return fmt.Errorf("building %s: %w", program, err)
			}
		}
		return nil
	})
}

// mainPackage names one of the tool directives of test/go.mod.
func mainPackage(program Program) string {
	if program == Etcd {
		return etcdModule
	}
	return kubernetesModule + "/cmd/" + string(program)
}

// linkerFlags stamps the version as Kubernetes' own build does. Without it the
// programs call themselves v0.0.0.
func linkerFlags(version string) string {
	major, rest, _ := strings.Cut(strings.TrimPrefix(version, "v"), ".")
	minor, _, _ := strings.Cut(rest, ".")
	flags := "-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s", pkg, version, major, minor)
	}
	return flags
}

// runBuild runs go build -v, condensing its thousands of package names into a
// count and passing on everything else that it says.
func runBuild(cmd *exec.Cmd, progress io.Writer) error {
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	compiled, reported := 0, time.Now()
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.Contains(lines.Text(), " ") {
			fmt.Fprintln(progress, lines.Text())
			continue
		}
		compiled++
		if time.Since(reported) > 10*time.Second {
			fmt.Fprintf(progress, "      %d packages compiled, now %s\n", compiled, lines.Text())
			reported = time.Now()
		}
	}
	return cmd.Wait()
}
