package plan_test

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/controller/fencing/watchdog"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// arm gives the node a lease from three voters.
func (w *world) arm() *world {
	lease := &v1alpha1.WatchdogLease{Key: "first", WatchdogTimeout: metav1.Duration{Duration: 5 * time.Second}}
	lease.SelfFenceTimeout.Duration, w.Voters = 15*time.Second, nil
	for _, name := range []string{"worker-2", "worker-3", "worker-4"} {
		voter := v1alpha1.Voter{NodeName: name, Key: v1alpha1.PublicKey(name)}
		lease.Voters = append(lease.Voters, voter)
		w.Voters = append(w.Voters, &v1alpha1.NodeWatchdog{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     v1alpha1.NodeWatchdogStatus{Voter: &voter},
		})
	}
	w.Watchdog = &v1alpha1.NodeWatchdog{
		Status: v1alpha1.NodeWatchdogStatus{State: v1alpha1.WatchdogArmed, BootID: w.Node.BootID, Lease: lease},
	}
	w.Watchdog.Status.UntestedAllowed = true
	return w
}

// expire has so many voters list the lease.
func (w *world) expire(voters int) {
	for _, voter := range w.Voters[:voters] {
		voter.Status.ExpiredLeases = []v1alpha1.PublicKey{w.Watchdog.Status.Lease.Key}
	}
}

func (w *world) resetByWatchdog() {
	w.expire(2)
	clear(w.writers)
}

func armedWorld(t *testing.T) *world {
	return downWorld(t, pod("db", using(unfenced))).arm()
}

func revokedWorld(t *testing.T) *world {
	t.Helper()
	w := armedWorld(t)
	w.expectWrites("taint", "revoke")
	w.expectReason("db", reason.AwaitingReset)
	return w
}

func TestAWatchdogIsProofOnceNoMajorityIsLeft(t *testing.T) {
	w := revokedWorld(t)
	w.expire(1)
	w.wait(day)
	w.expectWrites()
	w.expectReason("db", reason.ResetUnconfirmed, "worker-3, worker-4")

	w.resetByWatchdog()
	w.expectWrites(releaseOfDB...)
	w.expectProofs("db", v1alpha1.ProofWatchdog)
	w.reboot()
	w.expectWrites("untaint", "withdraw")
}

func TestAWatchdogFenceSurvivesACrashAfterEachWrite(t *testing.T) {
	for writes, crashed := 1, true; crashed; writes++ {
		w := revokedWorld(t)
		w.resetByWatchdog()
		var before []string
		before, crashed = w.crashAfter(writes)
		// The record is now all that has the proof.
		w.Voters = nil
		w.restartWaits()
		all := append(before, w.settle()...)
		w.wait(downDelay)
		same(t, "the writes", releaseOfDB, append(all, w.settle()...))
	}
}

func TestExpiredLeasesThatProveNothing(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"the agent has disarmed":                     func(w *world) { w.Watchdog.Status.Lease = nil },
		"it has armed anew":                          func(w *world) { w.Watchdog.Status.Lease.Key = "second" },
		"a voter has restarted":                      func(w *world) { w.Voters[0].Status.Voter.Key = "another" },
		"the node has booted again":                  func(w *world) { w.Node.BootID = "second-boot" },
		"its kubelet's port answers":                 func(w *world) { w.Seen.KubeletAnswered = true },
		"its kubelet has renewed":                    func(w *world) { w.renew(); w.settle(); w.goDown() },
		"it has renewed, and the record was deleted": func(w *world) { w.renew(); w.Records = nil; w.goDown() },
	} {
		t.Run(name, func(t *testing.T) {
			w := revokedWorld(t)
			w.expire(2)
			spoil(w)
			writes := w.settle()
			w.Seen.KubeletAnswered = false
			if writes = append(writes, w.settle()...); slices.Contains(writes, "fail db") {
				t.Errorf("the pod was released: %v", writes)
			}
		})
	}
}

func (w *world) passTest() {
	w.Watchdog.Spec.HardwareTest = &v1alpha1.HardwareTest{Hardware: w.Watchdog.Status.Hardware, Succeeded: true}
}

func TestAMachineThatATestedWatchdogHasResetMayAnswerAgain(t *testing.T) {
	t.Run("once it has been silent, also for an earlier manager", func(t *testing.T) {
		w := revokedWorld(t)
		w.passTest()
		w.Seen.PortWentSilent = true
		w.settle()
		w.Seen.PortWentSilent, w.Seen.KubeletAnswered = false, true
		w.resetByWatchdog()
		w.expectWrites(releaseOfDB...)
	})
	t.Run("but not if it has answered throughout", func(t *testing.T) {
		w := revokedWorld(t)
		w.passTest()
		w.Seen.KubeletAnswered = true
		w.expire(2)
		same(t, "the pod is released", false, slices.Contains(w.settle(), "fail db"))
	})
}

// The renewal may have come from the next boot, in which no watchdog is armed.
func TestALeaseIsNotRevokedAgainAfterARenewal(t *testing.T) {
	w := revokedWorld(t)
	w.renew()
	w.runUntil("withdraw")
	w.goDown()
	w.settle()
	w.expectReason("db", reason.ResetUnconfirmed, "has shown life")
	w.expire(2)
	w.expectWrites()
}

func TestAWatchdogThatIsNotArmedIsLeftAlone(t *testing.T) {
	for cause, spoil := range map[string]func(*v1alpha1.NodeWatchdogStatus){
		"No agent has":  func(s *v1alpha1.NodeWatchdogStatus) { s.BootID = "an earlier boot" },
		"been stopped":  func(s *v1alpha1.NodeWatchdogStatus) { s.State, s.Lease = v1alpha1.WatchdogStopped, nil },
		"no test":       func(s *v1alpha1.NodeWatchdogStatus) { s.UntestedAllowed = false },
		"It is in use.": func(s *v1alpha1.NodeWatchdogStatus) { s.Message, s.Lease = "It is in use.", nil },
	} {
		w := armedWorld(t)
		spoil(&w.Watchdog.Status)
		w.wait(day)
		w.expectWrites()
		w.expectReason("db", reason.WatchdogNotArmed, cause)
	}
}

func TestARevocationIsWithdrawnOnceNoPodWaitsForIt(t *testing.T) {
	for name, change := range map[string]func(*world){
		"the node is back":           (*world).comeBack,
		"it is, and has no record":   func(w *world) { w.comeBack(); w.Records = nil },
		"its port answers again":     func(w *world) { w.restartWaits(); w.Seen.PortAnswers = true },
		"unmoor is paused":           func(w *world) { w.set(values{settings.NamePaused: "true"}) },
		"dry-run is on":              func(w *world) { w.set(values{settings.NameDryRun: "true"}) },
		"the pod has been opted out": func(w *world) { w.pod("db").AllowDeletion = cluster.AllowDeletionFalse },
	} {
		w := revokedWorld(t)
		change(w)
		if writes := w.settle(); !slices.Contains(writes, "withdraw") || w.Watchdog.Revoked() {
			t.Errorf("%s: the writes are %v", name, writes)
		}
	}
	w := revokedWorld(t)
	w.restartWaits()
	w.expectWrites()
}

func TestNoLeaseIsRevokedWithoutAHealthyControlPlane(t *testing.T) {
	w := armedWorld(t)
	w.Node.Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
	w.expectWrites()
	w.expectReason("db", reason.ResetWithheld, "0 of the 1 nodes that may run etcd")
}

func TestADryRunShowsWhatAWatchdogWouldDo(t *testing.T) {
	w := armedWorld(t)
	w.Watchdog.Status.UntestedAllowed = false
	w.set(values{settings.NameDryRun: "true"})
	w.Watchdog.Status.State, w.Watchdog.Status.Lease = v1alpha1.WatchdogDisarmed, nil
	w.expectWrites()
	w.expectReason("db", reason.WatchdogNotArmed, "passed no test")
	w.passTest()
	w.expectWrites()
	w.expectReason("db", reason.DryRun)
	w.Watchdog.Status.Failure = &v1alpha1.WatchdogFailure{Lease: "first"}
	w.expectWrites()
	w.expectReason("db", reason.WatchdogNotArmed, "has failed")
}

func TestAWatchdogStandsInForADetachThatHangs(t *testing.T) {
	w := downWorld(t, pod("db", using(volume("data", revoking)))).arm()
	w.hung = []string{"data"}
	w.expectWrites("taint", "hold data", "detach data")
	w.wait(w.cfg.FenceEscalationDelay)
	w.expectWrites("revoke")
	w.resetByWatchdog()
	w.runUntil("force-delete db")
	w.expectProofs("db", v1alpha1.ProofWatchdog)
}

func TestAWatchdogStandsInForADeviceThatDoesNothing(t *testing.T) {
	w := armedWorld(t).addDevice()
	w.device.slow = true
	w.expectWrites("taint", "revoke", "power off")
	w.resetByWatchdog()
	w.runUntil("force-delete db")
}

func TestAWatchdogIsNeededOnlyForAPodThatHasNoOtherProof(t *testing.T) {
	if w := newWorld(t, pod("db", using(unfenced))); !watchdog.Needed(w.Node, w.Pods, w.cfg) {
		t.Error("it is not needed for a node-off volume")
	}
	for name, change := range map[string]func(*world){
		"dry-run":            func(w *world) { w.set(values{settings.NameDryRun: "true"}) },
		"paused":             func(w *world) { w.set(values{settings.NamePaused: "true"}) },
		"an invalid setting": func(w *world) { w.cfg.Problems = []settings.Problem{{Name: settings.NameLogLevel}} },
		"maintenance":        func(w *world) { w.Node.Maintenance = types.MaintenanceAnnotation },
		"a veto":             func(w *world) { w.pod("db").AllowDeletion = cluster.AllowDeletionFalse },
		"a detach":           func(w *world) { w.set(values{settings.NameDriverFencing: unlisted + "=detach"}) },
	} {
		w := newWorld(t, pod("db", using(unfenced)))
		if change(w); watchdog.Needed(w.Node, w.Pods, w.cfg) {
			t.Errorf("it is needed in spite of %s", name)
		}
	}
}

func TestWhatIsUnknownNeitherArmsNorDisarmsAWatchdog(t *testing.T) {
	unreadOwner := func(w *world) { w.Pods[0].UnreadOwner = "Cluster db timed out" }
	for name, obscure := range map[string]func(*world){
		"a broken watch of owners":  func(w *world) { w.Pods[0].BrokenWatch = "statefulsets" },
		"a broken watch of classes": func(w *world) { w.Pods[0].Mounts[0].Class = cluster.StorageClass{Name: "gold", Unknown: true} },
		"an unreadable owner":       unreadOwner,
		"an unreadable volume":      func(w *world) { w.Pods[0].Mounts, w.Pods[0].Unresolved = nil, "claim data is missing" },
		"an unreadable owner, which may have opted in": func(w *world) {
			w.set(values{settings.NamePolicy: string(settings.DeleteAnnotated)})
			unreadOwner(w)
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, mount := range []cluster.Mount{data, unfenced} {
				w := newWorld(t, pod("db", using(mount)))
				obscure(w)
				same(t, "it is armed for "+mount.String(), false, watchdog.Needed(w.Node, w.Pods, w.cfg))
			}
			w := newWorld(t, pod("db", using(unfenced)))
			obscure(w)
			same(t, "it stays armed", true, watchdog.StillNeeded(w.Node, w.Pods, w.cfg))
			w.set(values{settings.NamePaused: "true"})
			same(t, "it stays armed in a pause", false, watchdog.StillNeeded(w.Node, w.Pods, w.cfg))
		})
	}
}

func TestWhatIsKnownDisarmsAWatchdogWhateverElseIsUnknown(t *testing.T) {
	unreadOwner := func(p *cluster.Workload) { p.UnreadOwner = "Cluster db timed out" }
	unreadClaim := func(p *cluster.Workload) { p.Unresolved = "claim logs is missing" }
	for name, p := range map[string]cluster.Workload{
		"every volume has a fence": pod("db", using(data), unreadOwner),
		"the pod is vetoed":        pod("db", using(unfenced), unreadClaim, annotated(cluster.AllowDeletionFalse)),
		"the policy leaves it out": pod("db", using(unfenced), unreadOwner, ownedBy("batch", "Job")),
	} {
		w := newWorld(t, p)
		same(t, "it stays armed though "+name, false, watchdog.StillNeeded(w.Node, w.Pods, w.cfg))
	}
}

// The whole site has lost power, and this node has not returned.
func TestAPodIsToldWhyNoProofComesOnceEveryVoterHasRestarted(t *testing.T) {
	w := armedWorld(t)
	for _, voter := range w.Voters {
		voter.Status.Voter = &v1alpha1.Voter{NodeName: voter.Name, Key: "restarted"}
	}
	for range 2 {
		w.expectWrites()
		w.expectReason("db", reason.ResetWithheld, "worker-2, worker-3, worker-4", "restarted", "confirm-off")
		w.wait(day)
	}
	w.confirmOff()
	w.runUntil("force-delete db")
}
