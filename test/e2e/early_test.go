//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/csiaddons"
	"github.com/unmoor-io/unmoor/test/e2e/csidriver"
	"github.com/unmoor-io/unmoor/test/e2e/rig"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// standInForCSIAddons gives each worker an address on the storage network, and has the storage refuse those that are fenced.
func standInForCSIAddons(t *testing.T, s *scenario) {
	t.Helper()
	must(t, csiaddons.InstallCRDs(t.Context(), cluster.API, t.TempDir()))
	class := csiaddons.Class(rig.SecondDriver)
	must(t, cluster.Create(t.Context(), class))
	t.Cleanup(func() { must(t, cluster.Delete(context.Background(), class)) })
	nodes := map[string]string{}
	for i, node := range cluster.Provider.Workers() {
		// These only name the nodes. Nothing is sent to them.
		cidr := fmt.Sprintf("192.0.2.%d/32", i+1)
		nodes[cidr] = node
		_, err := csiaddons.RegisterNode(t.Context(), cluster.API, s.namespaces[0], rig.SecondDriver, node, cidr)
		must(t, err)
	}
	var responder sync.WaitGroup
	t.Cleanup(responder.Wait)
	t.Cleanup(func() { cluster.CSI.SetFenced(s.victim, false) })
	responder.Go(func() {
		csiaddons.Respond(t.Context(), cluster.API, rig.SecondDriver, func(cidr string, fenced bool) error {
			cluster.CSI.SetFenced(nodes[cidr], fenced)
			return nil
		})
	})
}

func fences(want int) func(context.Context) error {
	return func(ctx context.Context) error {
		list, err := cluster.Dynamic.Resource(csiaddons.Fences).List(ctx, metav1.ListOptions{})
		if err == nil && len(list.Items) != want {
			return fmt.Errorf("there are %d NetworkFences", len(list.Items))
		}
		return err
	}
}

// The volume is the one on which TestPartition finds two writers, so only the fence can stop the old pod.
func TestNetworkFenceOnALostHeartbeat(t *testing.T) {
	s := newScenario(t)
	override(t, settings.NameTrigger, string(settings.HeartbeatLost), string(settings.PodTerminating))
	// No other way to count as down is left.
	override(t, settings.NameNodeDownDelay, "1h", values[settings.NameNodeDownDelay])
	override(t, settings.NameDriverFencing, rig.SecondDriver+"=network-fence", values[settings.NameDriverFencing])
	db := &writer{name: "db", driver: rig.SecondDriver, detach: csidriver.DoesNotRevoke}
	s.start(t, db)
	standInForCSIAddons(t, s)
	consistently(t, "a healthy node to be left alone", cluster.NoMarks, fences(0))
	s.strike(t, cluster.Provider.Partition, cluster.Provider.Heal)

	stage(t, "one hand-over and no overlap", func(t *testing.T) {
		eventually(t, "db to write on another node", db.moved, db.recorded(reason.Recovered, v1alpha1.ProofNetworkFence), db.fencedOut)
		db.checkHandOver(t)
	})
	stage(t, "the fence outlasts the partition", func(t *testing.T) {
		s.restore(t)
		eventually(t, "the node to be back", func(ctx context.Context) error {
			record, _, err := cluster.RecordOf(ctx, db.pod)
			if err == nil && record.Status.ReturnedAt == nil {
				return fmt.Errorf("record %s is %s", record.Name, record.Status.Phase)
			}
			return err
		}, s.unmounted)
		consistently(t, "the fence to stand, and the taint with it", fences(1), s.tainted)
	})
	stage(t, "a reboot lifts it", func(t *testing.T) {
		s.strike(t, cluster.Provider.PowerOff, cluster.Provider.PowerOn)
		s.restore(t)
		eventually(t, "the fence to go", fences(0), func(context.Context) error {
			if fenced := cluster.CSI.Fenced(); slices.Contains(fenced, s.victim) {
				return fmt.Errorf("the storage refuses %v", fenced)
			}
			return nil
		})
		awaitCleanReturn(t, db)
	})
}

func (s *scenario) unmounted(ctx context.Context) error {
	node, err := cluster.Client.CoreV1().Nodes().Get(ctx, s.victim, metav1.GetOptions{})
	if err == nil && len(node.Status.VolumesInUse) > 0 {
		return fmt.Errorf("%s lists %v", s.victim, node.Status.VolumesInUse)
	}
	return err
}

// A partition keeps the kubelet from putting its Node right, so the test can say what the node is.
func TestNoEarlyTriggerWhereTheProbeCannotTell(t *testing.T) {
	skipIfShort(t)
	for name, patch := range map[string]func(s *scenario) string{
		"Windows": func(*scenario) string {
			return `[{"op": "replace", "path": "/status/nodeInfo/operatingSystem", "value": "windows"}]`
		},
		"SecondAddress": func(s *scenario) string {
			return fmt.Sprintf(`[{"op": "add", "path": "/status/addresses/-", "value": {"type": "InternalIP", "address": %q}}]`,
				s.standby.Status.HostIP)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.name = strings.ToLower(name)
			override(t, settings.NameTrigger, string(settings.HeartbeatLost), string(settings.PodTerminating))
			override(t, settings.NameNodeDownDelay, "1h", values[settings.NameNodeDownDelay])
			s.start(t, &writer{name: "db"})
			consistently(t, "a healthy node to be left alone", cluster.NoMarks)
			s.strike(t, cluster.Provider.Partition, cluster.Provider.Heal)
			_, err := cluster.Client.CoreV1().Nodes().Patch(t.Context(), s.victim,
				k8stypes.JSONPatchType, []byte(patch(s)), metav1.PatchOptions{}, "status")
			must(t, err)
			// The trigger would take 6 s.
			must(t, await.Consistently(t.Context(), 15*time.Second, "no failover", cluster.NoMarks))
			// The node must be back before the usual delay is.
			s.restore(t)
			eventually(t, "the node to be back", cluster.WorkersHealthy)
		})
	}
}
