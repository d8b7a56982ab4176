package plan_test

import (
	"slices"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

func optedIn(p *cluster.Workload) { p.OptedIn = true }

func triggers(namespace, owners, own cluster.TriggerChoice) podOption {
	return func(p *cluster.Workload) { p.NamespaceTrigger, p.OwnersTrigger, p.Trigger = namespace, owners, own }
}

func TestWhatATeamCanOptIn(t *testing.T) {
	disk := using(volume("data", revoking))
	onlyAnnotated := values{settings.NamePolicy: "delete-annotated-pods"}
	for name, c := range map[string]struct {
		pod  cluster.Workload
		set  values
		want reason.Reason
	}{
		"nothing is annotated":  {pod("db", disk), onlyAnnotated, reason.NotSelected},
		"the pod is":            {pod("db", disk, annotated(cluster.AllowDeletionTrue)), onlyAnnotated, ""},
		"something above it is": {pod("db", disk, optedIn), onlyAnnotated, ""},
		"an operator's pod": {
			pod("db", disk, optedIn, ownedBy("x.io", "Thing")), values{settings.NamePolicy: string(settings.DeleteBothAndAnnotated)}, "",
		},
		"the policy takes none":  {pod("db", disk, optedIn), values{settings.NamePolicy: "delete-deployment-pod"}, reason.NotSelected},
		"the pod says no":        {pod("db", disk, optedIn, annotated(cluster.AllowDeletionFalse)), onlyAnnotated, reason.OptedOut},
		"it has no controller":   {pod("db", disk, optedIn, bare), onlyAnnotated, reason.NotSelected},
		"it has no claim":        {pod("db", optedIn), onlyAnnotated, reason.NoPersistentVolume},
		"it is on the allowlist": {pod("db", disk), values{settings.NameNamespaceAllowlist: "other, *"}, ""},
		"it is not": {
			pod("db", disk, annotated(cluster.AllowDeletionTrue)), values{settings.NameNamespaceAllowlist: "other"}, reason.NamespaceNotAllowed,
		},
		"it is on both the lists": {
			pod("db", disk), values{settings.NameNamespaceAllowlist: "*", settings.NameNamespaceBlacklist: "*"}, reason.NamespaceBlacklisted,
		},
	} {
		w := newWorld(t)
		w.set(c.set)
		same(t, name, c.want, selection.Select(c.pod, w.cfg).Reason)
	}
}

func TestAnOptInDoesNotReachAPodThatCannotRunElsewhere(t *testing.T) {
	w := downWorld(t, pod("db", using(confined(unfenced, "kubernetes.io/hostname", nodeName)), optedIn))
	w.set(values{settings.NamePolicy: "delete-annotated-pods"})
	w.expectWrites()
	w.expectReason("db", reason.VolumePinned)
}

func TestAStatefulSetThatIsOptedInStartsANetworkFence(t *testing.T) {
	w := downWorld(t, pod("db", using(image), optedIn))
	w.set(values{settings.NamePolicy: "delete-annotated-pods"})
	w.runUntil("force-delete db")

	w = downWorld(t, pod("db", using(image), bare, annotated(cluster.AllowDeletionTrue)))
	w.set(values{settings.NamePolicy: "delete-annotated-pods"})
	w.expectWrites()
	w.expectReason("db", reason.FenceNotStarted)
}

func TestOnlyANamespaceCanChooseAFasterTrigger(t *testing.T) {
	const (
		unset       = cluster.TriggerUnset
		lost        = cluster.TriggerHeartbeatLost
		notReady    = cluster.TriggerNodeNotReady
		terminating = cluster.TriggerPodTerminating
	)
	cfg := settings.Settings{Trigger: settings.NodeNotReady}
	for choices, want := range map[[3]cluster.TriggerChoice]settings.Trigger{
		{unset, unset, unset}:                 settings.NodeNotReady,
		{lost, unset, unset}:                  settings.HeartbeatLost,
		{unset, lost, lost}:                   settings.NodeNotReady,
		{terminating, lost, unset}:            settings.PodTerminating,
		{lost, notReady, lost}:                settings.NodeNotReady,
		{lost, unset, terminating}:            settings.PodTerminating,
		{lost, cluster.TriggerUnclear, unset}: settings.PodTerminating,
	} {
		if got := selection.TriggerOf(pod("db", triggers(choices[0], choices[1], choices[2])), cfg); got != want {
			t.Errorf("%v gives %s, want %s", choices, got, want)
		}
	}
}

func TestANamespaceThatTheListsRuleOutStartsNoProbes(t *testing.T) {
	for name, c := range map[string]struct {
		set  values
		want settings.Trigger
	}{
		"no list":       {nil, settings.HeartbeatLost},
		"one is left":   {values{settings.NameNamespaceBlacklist: "lab"}, settings.HeartbeatLost},
		"the blacklist": {values{settings.NameNamespaceBlacklist: "lab, shop"}, settings.NodeNotReady},
		"the allowlist": {values{settings.NameNamespaceAllowlist: "bank"}, settings.NodeNotReady},
	} {
		w := newWorld(t)
		w.set(c.set)
		same(t, name, c.want, selection.TriggerToWatchFor([]string{"lab", "shop"}, w.cfg))
	}
}

// fallSilent has the node down for the trigger heartbeat-lost, and for no other.
func (w *world) fallSilent() {
	w.alive = false
	w.wait(missedRenewal)
	w.Seen.Port = cluster.PortObservation{
		FailingSince: w.clocks().Local.Add(-nodehealth.PortSilence),
		LastFailure:  w.clocks().Local,
		PeerAnswered: true,
	}
}

func TestAnotherTeamsFastTriggerFreesNoLeftoverAttachment(t *testing.T) {
	w := newWorld(t, pod("fast", using(volume("a", revoking)), triggers(cluster.TriggerHeartbeatLost, 0, 0)), pod("db", using(data)))
	w.removePod("db")
	w.Elsewhere = []cluster.Workload{successor("db", using(data), pending)}
	w.fallSilent()
	same(t, "the leftover is detached early", false, slices.Contains(w.settle(), "detach data"))
	w.wait(time.Minute)
	w.goDown()
	w.runUntil("let go data")
}

func TestEachPodOfANodeWaitsForItsOwnTrigger(t *testing.T) {
	w := newWorld(t,
		pod("fast", using(volume("a", revoking)), triggers(cluster.TriggerHeartbeatLost, 0, 0)),
		pod("usual", using(volume("b", revoking))),
		pod("slow", using(volume("c", revoking)), triggers(0, cluster.TriggerPodTerminating, 0)))
	w.fallSilent()
	w.runUntil("let go a")
	w.settle()
	w.expectReason("usual", reason.NodeNotDown)
	w.expectReason("slow", reason.NodeNotDown)

	w.wait(time.Minute)
	w.goDown()
	w.expectWrites(fullMove("usual", "b")[1:]...)
	w.expectReason("slow", reason.WaitingForEviction, "unmoor.io/failover-trigger")
}

func TestAHelperThatWaitsForItsPodsAnnotationIsNotToldOfTheSetting(t *testing.T) {
	vm := pod("vm", triggers(0, 0, cluster.TriggerPodTerminating))
	vm.Helped = true
	w := downWorld(t, vm, pod("hotplug", using(data), helperOf(vm)))
	w.expectWrites()
	w.expectReason("hotplug", reason.WaitingForEviction, "unmoor.io/failover-trigger")
}
