//go:build e2e && linux

package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/e2e/csidriver"
	"github.com/unmoor-io/unmoor/test/e2e/namespaces"
	"github.com/unmoor-io/unmoor/test/e2e/provider"
	"github.com/unmoor-io/unmoor/test/e2e/rig"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// powerScenario is an outage in a cluster whose every node has a Ready FenceDevice.
type powerScenario struct {
	*scenario
	nodes *namespaces.Cluster
	bmcs  []*namespaces.BMC
	// db has the volume on which TestPartition finds two writers, so only the power switch can stop its old pod.
	db *writer
}

func nodesWithPower(t *testing.T) *namespaces.Cluster {
	t.Helper()
	nodes, ok := cluster.Provider.(*namespaces.Cluster)
	if !ok {
		t.Skip("only nodes in namespaces have a power device")
	}
	return nodes
}

func newPowerScenario(t *testing.T) *powerScenario {
	t.Helper()
	nodes := nodesWithPower(t)
	return withDevices(t, newScenario(t), nodes)
}

func withDevices(t *testing.T, outage *scenario, nodes *namespaces.Cluster) *powerScenario {
	t.Helper()
	s := withoutDevices(t, outage, nodes)
	override(t, settings.NameLogLevel, "trace", "info")
	for _, node := range nodes.Workers() {
		must(t, cluster.CreateDevice(t.Context(), node, s.startBMC(t, node, namespaces.NewPassword()).Login))
		t.Cleanup(func() { must(t, cluster.DeleteDevice(context.Background(), node)) })
	}
	eventually(t, "the devices to be Ready", cluster.DevicesReady)
	return s
}

func withoutDevices(t *testing.T, outage *scenario, nodes *namespaces.Cluster) *powerScenario {
	t.Helper()
	// With -count, the third power fence would leave the node off.
	must(t, cluster.DeleteRecords(t.Context()))
	override(t, settings.NameDriverFencing, rig.SecondDriver+"=node-off", values[settings.NameDriverFencing])
	db := &writer{name: "db", driver: rig.SecondDriver, detach: csidriver.DoesNotRevoke}
	return &powerScenario{scenario: outage, nodes: nodes, db: db}
}

func (s *powerScenario) startBMC(t *testing.T, node, password string) *namespaces.BMC {
	t.Helper()
	bmc, err := s.nodes.StartBMC(t.Context(), node, password)
	must(t, err)
	s.bmcs = append(s.bmcs, bmc)
	t.Cleanup(func() {
		must(t, bmc.Stop())
		// A test that has failed must not leave the next ones a node short.
		if commands := bmc.Commands(); len(commands) > 0 && !commands[len(commands)-1].On {
			must(t, s.nodes.PowerOn(context.Background(), node))
		}
	})
	return bmc
}

// cycledOnce holds while the victim has been switched off and then on, and nothing else has been switched.
func (s *powerScenario) cycledOnce(context.Context) error {
	return s.switched(provider.PowerCommand{Node: s.victim}, provider.PowerCommand{Node: s.victim, On: true})
}

func (s *powerScenario) switched(want ...provider.PowerCommand) error {
	var got []provider.PowerCommand
	for _, bmc := range s.bmcs {
		got = append(got, bmc.Commands()...)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		return fmt.Errorf("the devices got the commands %v, want %v", got, want)
	}
	return nil
}

// awaitPowerFence waits until db has moved, and checks that it was still writing after the fault.
func (s *powerScenario) awaitPowerFence(t *testing.T, struck time.Time) {
	t.Helper()
	eventually(t, "db to write on another node", s.db.moved, s.db.recorded(reason.Recovered, v1alpha1.ProofNodeOff), s.cycledOnce)
	t.Logf("db paused for %s", s.db.checkHandOver(t).Round(100*time.Millisecond))
	if writes := s.db.history().Writes; writes.Since(struck)[0].Node != s.victim {
		t.Fatalf("the old pod had stopped by the time of the fault: %s", writes)
	}
}

func TestPowerFence(t *testing.T) {
	s := newPowerScenario(t)
	override(t, settings.NameTrigger, string(settings.HeartbeatLost), string(settings.PodTerminating))
	vetoed := &writer{name: "opted-out", driver: rig.SecondDriver, annotations: map[string]string{types.AllowDeletionAnnotation: "false"}}
	s.start(t, s.db, vetoed)
	before, err := cluster.Client.CoreV1().Nodes().Get(t.Context(), s.victim, metav1.GetOptions{})
	must(t, err)
	s.strike(t, cluster.Provider.Partition, cluster.Provider.Heal)
	struck := time.Now()

	stage(t, "one power cycle, one hand-over and no overlap", func(t *testing.T) { s.awaitPowerFence(t, struck) })
	stage(t, "an opted-out pod stays", func(t *testing.T) {
		// Kubernetes evicts it, since the partition outlasts the reboot. It is Terminating, and must not be forced.
		eventually(t, "the veto to be recorded", vetoed.stays, vetoed.recorded(reason.OptedOut))
		consistently(t, "the pod to stay, and the machine to be left on", vetoed.stays, s.cycledOnce)
	})
	stage(t, "the node comes back clean", func(t *testing.T) {
		s.requireTaint(t)
		s.restore(t)
		awaitCleanReturn(t, s.db)
		after, err := cluster.Client.CoreV1().Nodes().Get(t.Context(), s.victim, metav1.GetOptions{})
		must(t, err)
		if was, is := before.Status.NodeInfo, after.Status.NodeInfo; is.BootID == was.BootID || is.SystemUUID != was.SystemUUID {
			t.Errorf("the node was %+v and is %+v, want a new boot of the same machine", was, is)
		}
		eventually(t, "the devices to be Ready", cluster.DevicesReady, s.cycledOnce)
	})
	stage(t, "no password is logged", func(t *testing.T) {
		logs := slices.Concat(logOf(t, s.leader), logOf(t, s.standby))
		for _, want := range []string{"value=trace", "switch node " + s.victim + " to Off"} {
			if !bytes.Contains(logs, []byte(want)) {
				t.Errorf("the logs lack %q, so they show nothing", want)
			}
		}
		for _, bmc := range s.bmcs {
			password := []byte(bmc.Password)
			forms := []string{
				bmc.Password, base64.RawStdEncoding.EncodeToString(password), fmt.Sprintf("%x", password), fmt.Sprintf("% x", password),
			}
			for _, form := range forms {
				if bytes.Contains(logs, []byte(form)) {
					t.Errorf("the logs have the password of %s as %q", bmc.Address, form)
				}
			}
		}
	})
}

// The leader runs on, and can reach both the API server and its own node's device.
func TestPowerFenceOfTheLeadersNode(t *testing.T) {
	skipIfShort(t)
	s := newPowerScenario(t)
	override(t, settings.NameLiveNodeDelay, "0", "5m")
	s.victim = s.leader.Spec.NodeName
	s.start(t, s.db)
	s.strike(t,
		func(_ context.Context, node string) error { return s.nodes.StopKubelet(node) },
		func(_ context.Context, node string) error { return s.nodes.StartKubelet(node) })

	s.awaitPowerFence(t, time.Now())
	// The boot has started the kubelet.
	s.undo = nil
	// The lead may go to the first standby, or to the pod that replaces the evicted leader.
	successor, err := cluster.Leader(t.Context())
	must(t, err)
	if successor.Spec.NodeName == s.victim || !bytes.Contains(logOf(t, successor), []byte("switch node "+s.victim+" to Off")) {
		t.Errorf("%s leads on %s, want a manager on another node that has sent the command", successor.Name, successor.Spec.NodeName)
	}
	awaitCleanReturn(t, s.db)
	must(t, s.cycledOnce(t.Context()))
}

func logOf(t *testing.T, manager *corev1.Pod) []byte {
	t.Helper()
	log, err := cluster.Client.CoreV1().Pods(manager.Namespace).GetLogs(manager.Name, &corev1.PodLogOptions{}).DoRaw(t.Context())
	must(t, err)
	return log
}
