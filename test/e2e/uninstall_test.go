//go:build e2e && linux

package e2e

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/unmoor-io/unmoor/test/e2e/csidriver"
	"github.com/unmoor-io/unmoor/types"
)

func TestUninstall(t *testing.T) {
	skipIfShort(t)
	s := newScenario(t)
	w := &writer{name: "data", detach: csidriver.Fails}
	s.start(t, w)
	s.strike(t, cluster.Provider.PowerOff, cluster.Provider.PowerOn)
	eventually(t, "the failover to begin", w.detaching)

	stage(t, "is refused in the middle of a failover, with the reason", func(t *testing.T) {
		err := cluster.Uninstall(t.Context())
		for _, want := range []string{"unsafe to remove", w.pod.Name + " is in the middle of its failover", "the taint on node " + s.victim} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("got %v, want a refusal that says %q", err, want)
			}
		}
		s.requireTaint(t)
		must(t, w.stays(t.Context()))
	})
	stage(t, "the manager carries on after a refusal", func(t *testing.T) {
		w.setDetach(csidriver.Revokes)
		w.awaitHandOver(t)
	})
	stage(t, "a rollback makes the release one that Helm will upgrade again", func(t *testing.T) {
		must(t, cluster.AbandonUninstall(t.Context()))
		must(t, cluster.Install(t.Context(), values))
	})
	stage(t, "leaves no mark once the node is known to be off, and keeps the records", func(t *testing.T) {
		must(t, s.setOutOfService(t.Context(), true))
		t.Cleanup(func() { must(t, s.setOutOfService(context.Background(), false)) })
		s.requireTaint(t)
		before := stored(t)

		installed = false
		must(t, cluster.Uninstall(t.Context()))
		must(t, cluster.NoMarks(t.Context()))
		eventually(t, "the managers to be gone", noManagers)
		// They could not be listed without their CRDs.
		if after := stored(t); !maps.Equal(before, after) {
			t.Errorf("uninstalling changed\n%v\ninto\n%v", before, after)
		}
		w.checkHandOver(t)
	})
}

// setOutOfService does what a power fence does once it has turned the machine off.
func (s *scenario) setOutOfService(ctx context.Context, off bool) error {
	nodes := cluster.Client.CoreV1().Nodes()
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := nodes.Get(ctx, s.victim, metav1.GetOptions{})
		if err != nil {
			return err
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == types.OutOfServiceTaint })
		if off {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{
				Key: types.OutOfServiceTaint, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute, TimeAdded: new(metav1.Now()),
			})
		}
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}
