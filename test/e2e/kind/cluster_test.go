//go:build e2e && linux

package kind

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/repo"
	"github.com/unmoor-io/unmoor/test/e2e/provider"
)

func TestMain(m *testing.M) {
	if err := Isolate(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// TestCluster covers what the suite itself does not lean on.
func TestCluster(t *testing.T) {
	if testing.Short() {
		t.Skip("not in the short subset")
	}
	started, err := Start(t.Context(), provider.Options{Workers: 1, Storage: t.TempDir(), TunedKubelets: true})
	must(t, err)
	defer func() { must(t, started.Stop()) }()
	c := started.(*Cluster)
	node := c.Workers()[0]
	dialKubelet := func(context.Context) error {
		conn, err := net.DialTimeout("tcp", net.JoinHostPort(c.workers[0].address, "10250"), time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	requireSilence := func(t *testing.T) {
		t.Helper()
		if err := dialKubelet(t.Context()); err == nil || errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("the dial gave %v, want no answer", err)
		}
	}

	t.Run("a cut-off or frozen node is silent", func(t *testing.T) {
		for _, fault := range [][2]func(context.Context, string) error{{c.Partition, c.Heal}, {c.Freeze, c.Thaw}} {
			eventually(t, "the kubelet", dialKubelet)
			must(t, fault[0](t.Context(), node))
			requireSilence(t)
			must(t, fault[1](t.Context(), node))
		}
	})
	t.Run("a frozen node can lose power, stays cut off, and has a new boot ID", func(t *testing.T) {
		nodes := c.client.CoreV1().Nodes()
		before, err := nodes.Get(t.Context(), node, metav1.GetOptions{})
		must(t, err)
		for _, step := range []func(context.Context, string) error{c.Freeze, c.Partition, c.PowerOff, c.PowerOn} {
			must(t, step(t.Context(), node))
		}
		requireSilence(t)
		must(t, c.Heal(t.Context(), node))
		eventually(t, "a new boot ID", func(ctx context.Context) error {
			after, err := nodes.Get(ctx, node, metav1.GetOptions{})
			if err == nil && after.Status.NodeInfo.BootID == before.Status.NodeInfo.BootID {
				return errors.New("it is the old one")
			}
			return err
		})
	})
	t.Run("Docker loads and runs unmoor's image", func(t *testing.T) {
		// As scripts/e2e-build.sh makes it.
		const image = "unmoor.invalid/unmoor:e2e"
		archive, err := repo.Path("dist/e2e/unmoor-image.tar")
		must(t, err)
		must(t, docker(t.Context(), "load", "--input", archive))
		defer func() { must(t, docker(t.Context(), "image", "rm", image)) }()
		cmd := exec.CommandContext(t.Context(), "docker", "run", "--rm", "--pull=never", "--network=none", image, "--version")
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.HasPrefix(string(out), "unmoor version ") {
			t.Errorf("got %q, %v", out, err)
		}
	})
}

func eventually(t *testing.T, what string, condition await.Condition) {
	t.Helper()
	must(t, await.Eventually(t.Context(), time.Minute, what, condition))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
