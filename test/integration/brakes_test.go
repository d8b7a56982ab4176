package integration

import (
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// One outage serves for all the settings that hold a pod, each lifted in turn.
func TestSettingsHoldAPodUntilEachAllowsIt(t *testing.T) {
	f := withoutManager(t, 2, nil)
	f.start()
	volume := f.Volume(objects.Volume{Name: "data"})
	workload := f.Workload("web", volume)
	workload.GracePeriodSeconds = 7 * 24 * 3600
	pod := f.run(workload.Deployment())
	nothingWritten := func() {
		t.Helper()
		if writes := f.manager.writes(f.Namespace, volume.AttachmentName(f.dying.Name)); len(writes) > 0 {
			t.Fatalf("the manager wrote %v", writes)
		}
	}
	stays := func(why reason.Reason, parts ...string) {
		t.Helper()
		f.Eventually("the reason "+string(why), because(pod, why, parts...))
		f.Consistently(aWhile/2, "it to last", because(pod, why, parts...))
		nothingWritten()
	}

	f.set(settings.NameNodeDownDelay, "1")
	f.dying.PowerOff()
	f.Eventually("the eviction", f.Terminating(pod))
	f.Consistently(aWhile, "a fresh installation to do nothing", noRecord(f.dying))

	for name, value := range usual {
		f.set(name, value)
	}
	stays(reason.WaitingForDeadline, f.getPod(pod).DeletionTimestamp.UTC().Format(time.RFC3339))

	f.set(settings.NameNamespaceBlacklist, "kube-*; t*")
	f.set(settings.NameMaxTerminationWait, "1s")
	stays(reason.NamespaceBlacklisted, "t*")

	f.set(settings.NameControllerBlacklist, "Deployment")
	f.set(settings.NameNamespaceBlacklist, "")
	stays(reason.ControllerBlacklisted, "Deployment web")

	f.set(settings.NameControllerBlacklist, "apps//Deployment")
	stays(reason.InvalidSetting, "apps//Deployment")

	f.set(settings.NameDryRun, "ture")
	f.set(settings.NameControllerBlacklist, "")
	stays(reason.InvalidSetting, `"ture"`)

	f.writeConfigMap("pasued: true")
	f.set(settings.NameDryRun, "false")
	stays(reason.InvalidSetting, `"pasued"`, `"paused"`)

	f.writeConfigMap("paused: true")
	stays(reason.Paused)

	f.writeConfigMap("paused: false\ndryRun: true")
	stays(reason.DryRun, "Dry run")
	if !f.record(f.dying).Status.DryRun {
		t.Error("the record is not marked as hypothetical")
	}

	f.set(settings.NameDryRun, "off")
	f.Eventually("the recovery, a week early", because(pod, reason.Recovered))

	f.dying.PowerOn()
	f.Eventually("the record to close", completed(f.dying))
	f.set(settings.NameHistoryRetention, "3s")
	f.Eventually("the record to expire", noRecord(f.dying))
}

func TestTooManyDownNodesHoldAllAndTheWaitsStartAgain(t *testing.T) {
	const delay = 6 * time.Second
	f := alone(t, 3, values{
		settings.NameMaxDownNodes:  "1",
		settings.NameNodeDownDelay: delay.String(),
		settings.NameTrigger:       "node-not-ready",
	})
	pod, volume := f.database("db", detachDriver)
	f.dying.Partition()
	f.Nodes[1].Partition()
	f.Eventually("the hold and the alert",
		because(pod, reason.TooManyNodesDown), oneEvent("", f.dying.Name, reason.TooManyNodesDown), f.untouched(pod, volume))

	healed := time.Now()
	f.Nodes[1].Heal()
	f.Eventually("the recovery", because(pod, reason.Recovered))
	if waited := f.manager.writes(f.Namespace)[0].at.Sub(healed); waited < delay {
		t.Errorf("the last node got only %s to come back", waited)
	}
}

func TestTheWaitsStartAgainAfterTheAPIServerWasAway(t *testing.T) {
	const delay = 8 * time.Second
	f := alone(t, 2, values{settings.NameNodeDownDelay: delay.String(), settings.NamePaused: "true"})
	pod, _ := f.database("db", detachDriver)
	f.dying.PowerOff()
	f.Eventually("the node to be down", because(pod, reason.Paused))

	must(t, shared.StopAPIServer())
	f.Eventually("the manager to notice", f.manager.logged("Cannot watch the cluster"), f.manager.logged("No longer leading"))
	back := time.Now()
	must(t, shared.StartAPIServer(t.Context()))
	f.set(settings.NamePaused, "false")
	f.Timeout = 2 * time.Minute
	f.Eventually("the same process to finish the work", because(pod, reason.Recovered))
	if waited := f.manager.writes(f.Namespace)[0].at.Sub(back); waited < delay {
		t.Errorf("the manager acted %s after the API server was started", waited)
	}
}

func TestTheStandbyFinishesWhatTheLeaderBegan(t *testing.T) {
	f := alone(t, 2, nil)
	leader := f.manager
	f.Eventually("the first manager to lead", leader.logged("Leading"))
	standby := f.start()
	pod, volume := f.database("db", detachDriver)

	// The leader falls silent, still holding its Lease, between the fence and the release.
	var dead atomic.Bool
	leader.before(http.MethodPatch, "/pods/"+pod.Name+"/status", func() error {
		dead.Store(true)
		return nil
	})
	leader.before("", "", func() error { return expect(!dead.Load(), "the leader is dead") })
	f.dying.PowerOff()
	oneReleased := recordMatches(f.dying, func(s v1alpha1.NodeFailoverStatus) bool { return s.ReleasedPods == 1 })
	f.Eventually("the recovery", because(pod, reason.Recovered), oneReleased)

	attachment := volume.AttachmentName(f.dying.Name)
	if began, finished := leader.writes(attachment), standby.writes(attachment); len(began) != 2 || len(finished) != 1 {
		t.Errorf("to the attachment, the leader wrote %v and the standby %v", began, finished)
	}
}

func TestWritesCarryTheUID(t *testing.T) {
	f := inParallel(t, 2)
	_, volume := f.database("db", detachDriver)
	ctx := t.Context()
	va, err := shared.Client.StorageV1().VolumeAttachments().Get(ctx, volume.AttachmentName(f.dying.Name), metav1.GetOptions{})
	must(t, err)
	node, err := admin.LiveNode(ctx, f.dying.Name)
	must(t, err)
	// Only the UID is wrong, as if the version had matched by chance.
	attachment := &cluster.Attachment{Meta: cluster.Meta{Name: va.Name, UID: "earlier", ResourceVersion: va.ResourceVersion}}
	node.UID = "earlier"

	_, hold := admin.HoldAttachment(ctx, attachment)
	_, taint := admin.SetFailedOverTaint(ctx, node, true)
	_, unlist := admin.UnlistVolumes(ctx, node, node.VolumesInUse)
	for write, err := range map[string]error{
		"hold":   hold,
		"delete": admin.DeleteAttachment(ctx, attachment),
		"let go": admin.RemoveHold(ctx, attachment),
		"taint":  taint,
		"unlist": unlist,
	} {
		if err == nil {
			t.Errorf("%s reached an object with another UID", write)
		}
	}
}

func TestAManagerThatNeverConnectsSaysSo(t *testing.T) {
	f := withoutManager(t, 0, nil)
	failingRead := hook{http.MethodGet, "/leases/" + types.LeaderLease, func() error { return errors.New("the read fails") }}
	m, err := startManager(t.Context(), failingRead)
	must(t, err)
	t.Cleanup(func() { must(t, m.stop()) })
	f.Eventually("the warning", m.logged("Cannot watch the cluster"), m.logged("the read fails"))
}

func TestADisconnectedLeaderGivesWayToAStandby(t *testing.T) {
	f := alone(t, 0, nil)
	first := f.manager
	f.Eventually("the first to lead", first.logged("Leading"))
	standby := f.start()
	// A renewal is a plain update, so the Lease can be kept without this read.
	first.before(http.MethodGet, "/leases/"+types.LeaderLease, func() error { return errors.New("no answer") })
	f.Eventually("the standby to lead", standby.logged("Leading"), first.logged("Giving up the lead"))
}
