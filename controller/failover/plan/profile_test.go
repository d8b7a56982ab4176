package plan_test

import (
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// cloudDisk's driver reports a detach as done if it cannot find the machine, which may still be running.
var cloudDisk = profiled(data, "OpenStack Cinder")

// deleteNode leaves the Lease, as if its garbage collection were yet to come.
func (w *world) deleteNode() { w.Node = nil }

func TestADetachIsNoProofOnceTheNodeIsGoneIfTheDriverNeedsIt(t *testing.T) {
	t.Run("before the detach", func(t *testing.T) {
		w := downWorld(t, pod("db", using(cloudDisk)), pod("web", using(logs)))
		w.deleteNode()
		w.settle()
		w.expectReason("db", reason.DetachNeedsNode, "unmoor confirm-off "+nodeName)
		same(t, "the detach has begun", false, w.attachment(cloudDisk).Deleting)
		w.expectProofs("web", v1alpha1.ProofDetach)

		w.confirmOff()
		w.settle()
		w.expectProofs("db", v1alpha1.ProofNodeOff)
	})
	t.Run("during the detach", func(t *testing.T) {
		w := downWorld(t, pod("db", using(cloudDisk)))
		w.runUntil("detach data")
		w.deleteNode()
		w.expectWrites()
		w.expectReason("db", reason.DetachNeedsNode)

		// Kubernetes removes the pod, and in time gives the volume to its replacement.
		w.removePod("db")
		w.expectWrites()
		w.Elsewhere = []cluster.Workload{successor("db", using(cloudDisk))}
		w.expectWrites("let go data")
		w.expectReason("db", reason.Recovered)
		w.expectProofs("db")
	})
	t.Run("after the proof", func(t *testing.T) {
		w := downWorld(t, pod("db", using(cloudDisk)))
		w.runUntil("fail db")
		w.deleteNode()
		w.settle()
		w.expectReason("db", reason.AwaitingReplacement)
		w.expectProofs("db", v1alpha1.ProofDetach)
	})
}

func TestADetachStaysProofWithoutTheNodeIfTheCloudAttachesToOneMachine(t *testing.T) {
	for name, before := range map[string]func(*world){
		"before the detach": func(*world) {},
		"during the detach": func(w *world) { w.runUntil("detach data") },
	} {
		t.Run(name, func(t *testing.T) {
			w := downWorld(t, pod("db", using(profiled(data, "AWS EBS"))))
			before(w)
			w.deleteNode()
			w.settle()
			w.expectReason("db", reason.AwaitingReplacement)
			w.expectProofs("db", v1alpha1.ProofDetach)
		})
	}
}

func TestAClassGivesTheMethodAlsoOnceThePodIsGone(t *testing.T) {
	w := downWorld(t, pod("db", using(ofClass(data, "detach"))))
	w.set(values{settings.NameDriverFencing: revoking + "=none"})
	w.hung = []string{"data"}
	w.expectWrites("taint", "hold data", "detach data")
	w.removePod("db")
	w.expectWrites()
	w.hung = nil
	w.expectWrites("unlist data", "let go data")
	w.expectProofs("db", v1alpha1.ProofDetach)
}

func TestAClassThatCannotBeUnderstoodHoldsItsPods(t *testing.T) {
	unread := ofClass(logs, "")
	unread.Class.Unknown = true
	w := downWorld(t, pod("db", using(ofClass(data, "detatch"))), pod("web", using(unread)))
	w.expectWrites()
	w.expectReason("db", reason.NoFencing, "StorageClass gold", "detatch")
	w.expectReason("web", reason.WatchBroken, "storageclasses")
}

func TestANetworkFenceSparesAPodThatItReachesWhateverThatOnesMethod(t *testing.T) {
	for name, reached := range map[string]cluster.Mount{
		"another class of the driver":   ofClass(backup, "node-off"),
		"another driver of the storage": ofClass(profiled(unfenced, "CephFS"), "node-off"),
	} {
		t.Run(name, func(t *testing.T) {
			w := downWorld(t, pod("db", using(image)), pod("web", using(reached)))
			w.expectWrites()
			w.expectReason("db", reason.FenceVetoed, "shop/web")
		})
	}
}

func TestAHoldThatCanGiveNoProofEndsEvenWithNoReplacement(t *testing.T) {
	w := downWorld(t, pod("db", using(cloudDisk)))
	w.runUntil("detach data")
	w.deleteNode()
	w.removePod("db")
	w.expectWrites()
	w.wait(10 * time.Minute)
	w.expectWrites("let go data")
}

// goneInMidDetach has a record of the pod, whose object has gone while its detach hangs.
func goneInMidDetach(t *testing.T, mounts ...cluster.Mount) *world {
	t.Helper()
	w := downWorld(t, pod("db", using(mounts...)))
	w.hung = []string{mounts[0].PersistentVolume}
	w.settle()
	w.removePod("db")
	return w
}

func TestAVolumeWhosePodIsGoneGetsNoMorePermissiveMethod(t *testing.T) {
	t.Run("from its twin", func(t *testing.T) {
		w := goneInMidDetach(t, ofClass(data, "detach"), ofClass(data, "none"))
		w.expectWrites()
		w.expectReason("db", reason.Detaching)
	})
	t.Run("than its class has now", func(t *testing.T) {
		w := goneInMidDetach(t, ofClass(data, "detach"))
		w.StorageClasses, w.hung = map[string]cluster.StorageClass{"gold": {Name: "gold", Fencing: "node-off"}}, nil
		w.expectWrites()
		w.expectReason("db", reason.NodeNotKnownOff)
	})
	t.Run("for having been stored with no profile", func(t *testing.T) {
		w := goneInMidDetach(t, data)
		w.record().Status.Volumes[0].Driver, w.hung = "driver.longhorn.io", nil
		w.set(values{settings.NameDriverFencing: "*=detach"})
		w.expectWrites()
		w.expectReason("db", reason.NodeNotKnownOff)
	})
}

func TestWhileClassesCannotBeWatched(t *testing.T) {
	t.Run("a taint does not take the place of the volume's own fence", func(t *testing.T) {
		w := downWorld(t, pod("db", using(ofClass(data, ""))))
		w.Pods[0].Mounts[0].Class.Unknown = true
		w.powerOff()
		w.expectWrites()
		w.expectReason("db", reason.WatchBroken)
	})
	t.Run("a detach that has begun is finished", func(t *testing.T) {
		w := downWorld(t, pod("db", using(ofClass(data, "detach"))))
		w.hung = []string{"data"}
		w.settle()
		w.Pods[0].Mounts[0].Class, w.hung = cluster.StorageClass{Name: "gold", Unknown: true}, nil
		w.expectWrites("fail db", "force-delete db", "unlist data", "let go data")
	})
}

func TestADetachThatAnEarlierReleaseBeganIsNoProofIfTheProfileHasChanged(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){
		"with the pod there": func(*world) {},
		"with the pod gone":  func(w *world) { w.removePod("db") },
	} {
		t.Run(name, func(t *testing.T) {
			w := downWorld(t, pod("db", using(profiled(data, "Proxmox"))))
			w.hung = []string{"data"}
			// The entry stands in for the earlier profile, and leaves no trace in the record.
			w.expectWrites("taint", "hold data", "detach data")
			w.set(values{settings.NameDriverFencing: ""})
			meanwhile(w)
			w.hung = nil
			w.expectWrites()
			w.expectReason("db", reason.NodeNotKnownOff)

			w.confirmOff()
			w.settle()
			w.expectProofs("db", v1alpha1.ProofNodeOff)
		})
	}
}
