//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apitypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/e2e/csidriver"
	"github.com/unmoor-io/unmoor/test/e2e/rig"
	"github.com/unmoor-io/unmoor/types"
)

// The manager is stopped in the middle of a failover, which a hanging detach holds open.
func TestManagerOutage(t *testing.T) {
	skipIfShort(t)
	s := newScenario(t)
	pending := &writer{name: "pending", detach: csidriver.Hangs}
	s.start(t, pending)
	// An upgrade must not put the chart's value back over an edit by hand.
	must(t, cluster.Set(t.Context(), settings.NameNodeDownDelay, "2s"))
	s.strike(t, cluster.Provider.PowerOff, cluster.Provider.PowerOn)
	eventually(t, "the failover to begin", pending.detaching)

	installed = false
	_, err := cluster.Client.AppsV1().Deployments(rig.Namespace).Patch(t.Context(), types.ManagerDeployment,
		apitypes.MergePatchType, []byte(`{"spec": {"replicas": 0}}`), metav1.PatchOptions{FieldManager: "kubectl"}, "scale")
	must(t, err)
	eventually(t, "the managers to stop", noManagers)

	stage(t, "unrelated API calls work", func(t *testing.T) {
		unrelated := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: pending.pod.Namespace, Name: "unrelated"}}
		must(t, cluster.Create(t.Context(), unrelated))
		// This takes a namespace, a claim, a pod and an attachment, and edits nodes.
		bystander := &scenario{name: "bystander", victim: s.leader.Spec.NodeName}
		t.Cleanup(func() { bystander.cleanUp(t) })
		bystander.start(t, &writer{name: "bystander"})
	})
	stage(t, "a bad Setting is refused and a good one is not", func(t *testing.T) {
		err := cluster.Set(t.Context(), settings.NamePolicy, "delete-everything")
		if err == nil || !strings.Contains(err.Error(), string(settings.DeleteStatefulSetPod)) {
			t.Fatalf("got %v, want a refusal that lists the choices", err)
		}
		must(t, cluster.Set(t.Context(), settings.NameHistoryRetention, "7d"))
	})
	stage(t, "an upgrade keeps settings and records, and the pending work is done", func(t *testing.T) {
		before := stored(t)
		_, begun, err := cluster.RecordOf(t.Context(), pending.pod)
		must(t, err)
		pending.setDetach(csidriver.Revokes)
		consistently(t, "the pod to wait for a manager", pending.evicted)

		must(t, cluster.Install(t.Context(), values))
		installed = true
		pending.awaitHandOver(t)
		eventually(t, "the settings to be in force", settingsApplied)

		if after := stored(t); !maps.Equal(before, after) {
			t.Errorf("the upgrade changed\n%v\ninto\n%v", before, after)
		}
		_, finished, err := cluster.RecordOf(t.Context(), pending.pod)
		must(t, err)
		if begun.StartedAt == nil || !begun.StartedAt.Equal(finished.StartedAt) {
			t.Errorf("the failover began at %v, and its record now says %v", begun.StartedAt, finished.StartedAt)
		}
	})
	stage(t, "the node comes back clean", func(t *testing.T) {
		s.restore(t)
		awaitCleanReturn(t, pending)
	})
}

func noManagers(ctx context.Context) error {
	managers, err := cluster.Managers(ctx)
	if err == nil && len(managers) > 0 {
		return fmt.Errorf("%s is left", managers[0].Name)
	}
	return err
}

// stored describes the Settings and the records by UID, so that a copy does not pass
// for the original.
func stored(t *testing.T) map[apitypes.UID]string {
	t.Helper()
	all, err := cluster.Settings(t.Context())
	must(t, err)
	records, err := cluster.Records(t.Context())
	must(t, err)
	objects := map[apitypes.UID]string{}
	for _, setting := range all {
		objects[setting.UID] = fmt.Sprintf("%s=%s", setting.Name, setting.Value)
	}
	for _, record := range records {
		objects[record.UID] = fmt.Sprintf("%s, down at %v, finished at %v", record.Name, record.Status.DownAt, record.Status.FinishedAt)
	}
	return objects
}
