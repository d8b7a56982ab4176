package plan_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestADeviceThatOnlyReadsGivesProofAndGetsNoCommand(t *testing.T) {
	for name, spec := range map[string]v1alpha1.FenceDeviceSpec{
		"by choice":  {DeviceOptions: v1alpha1.DeviceOptions{PowerOff: new(false)}},
		"by default": {Address: " AWS://eu-west-1/i-0a"},
	} {
		t.Run(name, func(t *testing.T) {
			w := fenceableWorld(t)
			w.Devices[0].Spec = spec
			w.expectWrites()
			w.wait(time.Hour)
			w.expectWrites()
			w.expectReason("db", reason.NodeNotKnownOff, "only reads")
			w.switchTo(off)
			w.expectWrites(fullMove("db", "unfenced")...)
		})
	}
}

func TestAMachineStaysOffOnceItsDeviceOnlyReads(t *testing.T) {
	w := commandedWorld(t)
	w.Devices[0].Spec.PowerOff = new(false)
	w.switchTo(off)
	w.expectWrites(releaseOfDB...)
}

func TestADeviceSpeaksForADeletedNode(t *testing.T) {
	held := func() *world {
		w := fenceableWorld(t)
		w.Devices[0].Spec.PowerOff = new(false)
		w.expectWrites()
		return w
	}
	t.Run("whose machine is off", func(t *testing.T) {
		w := held()
		w.Node = nil
		w.expectWrites()
		w.switchTo(off)
		w.settle()
		w.expectProofs("db", v1alpha1.ProofNodeOff)
	})
	t.Run("unless a Node of that name has been back since", func(t *testing.T) {
		w := held()
		w.record().Status.ReturnedAt = &metav1.MicroTime{Time: w.now}
		w.Node, w.device.says = nil, off
		w.expectWrites()
		w.wait(time.Hour)
		w.expectWrites()
	})
}
