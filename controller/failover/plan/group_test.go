package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestAHelperMovesOnlyWithItsPod(t *testing.T) {
	helped := func(p *cluster.Workload) { p.Helped = true }
	for name, c := range map[string]struct {
		vm   cluster.Workload
		want reason.Reason
	}{
		"that is vetoed":         {pod("vm", helped, annotated(cluster.AllowDeletionFalse)), reason.OptedOut},
		"that is not selected":   {pod("vm", helped, bare), reason.NotSelected},
		"that lacks a proof":     {pod("vm", helped, using(unfenced)), reason.VolumeShared},
		"that has nowhere to go": {pod("vm", helped, tiedToItsNode), reason.VolumeShared},
	} {
		t.Run(name, func(t *testing.T) {
			w := downWorld(t, c.vm, pod("hotplug", using(data), helperOf(c.vm), tiedToItsNode))
			w.expectWrites()
			w.expectReason("hotplug", c.want, "vm")
		})
	}
	t.Run("that runs elsewhere", func(t *testing.T) {
		w := downWorld(t, pod("hotplug", using(data), helperOf(successor("vm"))))
		w.expectWrites()
		w.expectReason("hotplug", reason.HelperPod)
	})
	t.Run("and that waits for the helper's fence", func(t *testing.T) {
		vm := pod("vm", helped)
		w := downWorld(t, vm, pod("hotplug", using(data), helperOf(vm), tiedToItsNode))
		w.expectWrites("taint", "hold data", "detach data", "fail vm", "force-delete vm", "fail hotplug", "force-delete hotplug",
			"unlist data", "let go data")
	})
}

func TestAPodLeavesASharedVolumeToOneThatCannotMove(t *testing.T) {
	daemon := ownedBy("apps", "DaemonSet")
	t.Run("where it needs no detach", func(t *testing.T) {
		share := multiNode(unfenced)
		w := downWorld(t, pod("db", using(share, data)), pod("agent", using(share), daemon))
		w.set(values{settings.NameDriverFencing: revoking + "=detach,*=none"})
		delete(w.writers, "unfenced")
		w.expectWrites(fullMove("db", "data")...)
		w.expectReason("db", reason.AwaitingReplacement)
	})
	for name, mount := range map[string]cluster.Mount{
		"but not a disk for one node":      data,
		"nor one that a detach must fence": multiNode(data),
	} {
		t.Run(name, func(t *testing.T) {
			w := downWorld(t, pod("db", using(mount)), pod("agent", using(mount), daemon))
			w.expectWrites()
			w.expectReason("db", reason.VolumeShared, "shop/agent", "kubectl -n shop delete pod agent")
		})
	}
}

func TestAFinishedPodThatItsKubeletCannotRemoveIsFreed(t *testing.T) {
	for _, phase := range []corev1.PodPhase{corev1.PodFailed, corev1.PodSucceeded} {
		finished := func(p *cluster.Workload) { p.Phase, p.Exited, p.WantsVolumes = phase, true, false }
		t.Run(string(phase)+" with its volume mounted", func(t *testing.T) {
			w := downWorld(t, pod("db", using(data), terminating(time.Second), finished))
			w.expectWrites("taint", "hold data", "detach data", "force-delete db", "unlist data", "let go data")
		})
		t.Run(string(phase)+" and unmounted", func(t *testing.T) {
			w := downWorld(t, pod("db", using(unfenced), terminating(time.Second), finished))
			w.expectWrites()
			w.listInUse()
			w.removeAttachment(unfenced)
			w.expectWrites("taint", "force-delete db")
			w.expectProofs("db", v1alpha1.ProofUnmounted)
		})
	}
}

func TestNoReplacementOverlapsAPodOnANodeThatIsBack(t *testing.T) {
	w := downWorld(t, pod("web", using(multiNode(data)), ofDeployment))
	w.hung = []string{"data"}
	w.settle()
	w.comeBack()
	w.expectWrites()
	w.expectReason("web", reason.Detaching)
	w.wait(time.Minute)
	w.expectWrites()
	w.expectReason("web", reason.ReplacementWouldOverlap)
	w.hung = nil
	w.expectWrites("evict web")
}

func TestAPodIsNotHandedBackBeforeItsHelpersVolumeIsFenced(t *testing.T) {
	vm := pod("vm", ofDeployment)
	vm.Helped = true
	w := downWorld(t, vm, pod("hotplug", helperOf(vm), using(multiNode(data))))
	w.hung = []string{"data"}
	w.settle()
	w.comeBack()
	w.expectWrites()
	w.expectReason("vm", reason.Detaching)
}

func TestAPodThatAnothersFenceCutsOffIsMovedThoughTheNodeReturns(t *testing.T) {
	w := downWorld(t, pod("a", using(image)), pod("b", ownedBy("x.io", "Thing"), annotated(cluster.AllowDeletionTrue), using(backup)))
	w.set(values{settings.NamePolicy: string(settings.DeleteBothAndAnnotated)})
	w.runUntil("fence " + w.FenceClasses[0].Name)
	w.comeBack()
	same(t, "b is deleted", true, slices.Contains(w.settle(), "evict b"))
}

func TestOnlyAnAttachableVolumeCanBeSeenUnmounted(t *testing.T) {
	files := unfenced
	files.SkipsAttach = true
	w := downWorld(t, pod("db", using(files), terminating(time.Second)))
	w.pod("db").Phase, w.pod("db").Exited = corev1.PodSucceeded, true
	w.Node.VolumesInUse = nil
	w.expectWrites()
	w.expectReason("db", reason.NoFencing)
}

func TestAFailoverThatOutlastsADryRunFencesNoPodThatStays(t *testing.T) {
	w := downWorld(t, pod("a", using(data, image)), pod("b", using(backup)))
	for _, write := range w.decide() {
		// The requests for the fence fail.
		if !strings.HasPrefix(write.name, "fence ") {
			write.do()
		}
	}
	w.set(values{settings.NameDryRun: "true"})
	w.expectWrites()
	w.expectReason("a", reason.FenceVetoed, "DryRun")
}
