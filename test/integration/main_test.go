// Package integration runs the manager against a real control plane.
//
// Settings are cluster-wide, so a test either runs alone with a manager of its own, or in
// parallel with a shared manager that has the usual settings. Go starts the parallel tests
// when all the others have ended. A run of all the tests is spread over several control planes.
package integration

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/test/cluster"
	"github.com/unmoor-io/unmoor/test/cluster/process"
	"github.com/unmoor-io/unmoor/test/cluster/repo"
	"github.com/unmoor-io/unmoor/test/install"
	"github.com/unmoor-io/unmoor/types"
)

var (
	shared *cluster.Cluster
	// managerConfig has only the permissions that an installation gives the manager.
	managerConfig *rest.Config
	admin         *datastore.Client
	binary        string
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if flag.Lookup("test.list").Value.String() != "" {
		m.Run()
		return nil
	}
	if dir := os.Getenv(dirVariable); dir != "" {
		return errors.Join(runTests(m, dir), saveUses(dir))
	}
	dir, remove, err := process.TempDir("unmoor-integration")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()
	if _, err := repo.Build(context.Background(), dir); err != nil {
		return err
	}
	if !runsEverything() {
		return runTests(m, dir)
	}
	if err := runShards(dir); err != nil {
		return err
	}
	return checkEveryPermissionWasUsed(dir)
}

func runTests(m *testing.M, dir string) (err error) {
	ctx := context.Background()
	binary = filepath.Join(dir, "unmoor")
	if shared, err = cluster.Start(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, shared.Stop()) }()
	if managerConfig, err = install.Unmoor(ctx, shared.ControlPlane); err != nil {
		return err
	}
	if admin, err = datastore.NewClient(shared.Config(), types.DefaultNamespace); err != nil {
		return err
	}
	// Tests need to store the bad values that the manager must cope with too.
	if err := setAdmission(ctx, false); err != nil {
		return err
	}
	m.Run()
	return stopSharedManager()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// unmoor runs the binary as the administrator, and returns all that it printed.
func unmoor(t *testing.T, args ...string) (output string, ok bool) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+shared.Kubeconfig())
	printed, err := cmd.CombinedOutput()
	if exit := new(exec.ExitError); err != nil && !errors.As(err, &exit) {
		t.Fatal(err)
	}
	return string(bytes.TrimSpace(printed)), err == nil
}
