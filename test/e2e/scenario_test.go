//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/e2e/rig"
	"github.com/unmoor-io/unmoor/types"
)

// patience is generous, since only a failing test waits it out. It is well below the
// 6 minutes after which Kubernetes frees a volume by itself.
const patience = 2 * time.Minute

// values leave the trigger at its default, so Kubernetes' eviction is part of an outage unless a test overrides it.
var values = rig.Settings{
	settings.NamePolicy:              string(settings.DeleteBoth),
	settings.NameControllerOwned:     "true",
	settings.NameControllerBlacklist: "Pet",
	settings.NameNamespaceBlacklist:  "*-protected",
	settings.NameDriverFencing:       rig.Driver + "=detach, " + rig.SecondDriver + "=none",
	settings.NameNodeDownDelay:       "3s",
}

var installed bool

// scenario is one outage of one node, the victim.
type scenario struct {
	name   string
	victim string
	// leader and standby are the managers as they were before the outage.
	leader, standby *corev1.Pod
	namespaces      []string
	// undo ends the fault that is in force, if any.
	undo fault
}

type fault func(ctx context.Context, node string) error

// newScenario waits for a healthy cluster with unmoor installed. The victim is the
// node that has no manager, unless the test picks another before it starts a writer.
func newScenario(t *testing.T) *scenario {
	t.Helper()
	s := &scenario{name: strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(t.Name(), "Test"), "/", "-"))}
	began := time.Now()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the cluster at the end of the test:\n%s", cluster.Describe(context.Background(), began))
		}
		s.cleanUp(t)
	})

	if !installed {
		must(t, cluster.Install(t.Context(), values))
		installed = true
	}
	s.settle(t)
	return s
}

// settle waits for a healthy cluster, and picks the victim.
func (s *scenario) settle(t *testing.T) {
	t.Helper()
	eventually(t, "a healthy cluster",
		cluster.WorkersHealthy, cluster.CSI.Ready, noWriters, cluster.NoMarks, cluster.RecordsClosed, settingsApplied, s.findManagers)
	s.victim = slices.DeleteFunc(slices.Clone(cluster.Provider.Workers()), func(node string) bool {
		return node == s.leader.Spec.NodeName || node == s.standby.Spec.NodeName
	})[0]
}

// cleanUp waits for nothing: that is left to the next scenario, if there is one.
func (s *scenario) cleanUp(t *testing.T) {
	// t.Context has ended by now.
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, namespace := range s.namespaces {
		must(t, cluster.Client.CoreV1().Namespaces().Delete(ctx, namespace, metav1.DeleteOptions{}))
	}
	if s.undo != nil {
		must(t, s.undo(ctx, s.victim))
	}
}

func (s *scenario) findManagers(ctx context.Context) (err error) {
	s.leader, s.standby, err = cluster.ReadyManagers(ctx)
	return err
}

// strike makes the victim fail until restore, or until the test ends.
func (s *scenario) strike(t *testing.T, do, undo fault) {
	t.Helper()
	must(t, do(t.Context(), s.victim))
	s.undo = undo
}

func (s *scenario) restore(t *testing.T) {
	t.Helper()
	undo := s.undo
	s.undo = nil
	must(t, undo(t.Context(), s.victim))
}

// override changes a setting until the test ends.
func override(t *testing.T, name settings.Name, value, afterwards string) {
	t.Helper()
	must(t, cluster.Set(t.Context(), name, value))
	t.Cleanup(func() { must(t, cluster.Set(context.Background(), name, afterwards)) })
}

// stage runs one step of a scenario. The later ones make no sense after a failure.
func stage(t *testing.T, name string, run func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, run) {
		t.FailNow()
	}
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("not in the short subset")
	}
}

// eventually waits until all the conditions hold together.
func eventually(t testing.TB, what string, conditions ...await.Condition) {
	t.Helper()
	must(t, await.Eventually(t.Context(), patience, what, await.All(conditions...)))
}

// consistently checks that all the conditions hold for as long as a whole failover
// takes once it is due.
func consistently(t *testing.T, what string, conditions ...await.Condition) {
	t.Helper()
	must(t, await.Consistently(t.Context(), 5*time.Second, what, await.All(conditions...)))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *scenario) tainted(ctx context.Context) error {
	marks, err := cluster.Marks(ctx)
	if want := types.FailedOverTaint + " on " + s.victim; err == nil && !slices.Contains(marks, want) {
		return fmt.Errorf("unmoor's marks are %q, want %q among them", marks, want)
	}
	return err
}

func (s *scenario) requireTaint(t *testing.T) {
	t.Helper()
	must(t, s.tainted(t.Context()))
}
