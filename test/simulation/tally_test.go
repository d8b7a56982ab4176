package simulation

import (
	"slices"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
)

// tally is a kind of fault, or a state that the schedules must keep reaching.
type tally int

const (
	crashAfterWrite tally = iota
	throttled
	injectedConflict
	timedOutWrite
	slowRequest
	ambush
	returnInPass
	lostDetachStatus
	hungStorage
	nodeFailed
	nodeReturned
	nodeFlapped
	saidOff
	nodeDeleted
	nameReused
	maintenance
	podDeleted
	podAnnotated
	settingsChanged
	managerCrashed
	managerFrozen
	managerCutOff
	twoLeaders
	stalledWatch
	brokenWatch

	lateEvent
	droppedEvent
	lostRace
	refusedAsLate
	releasedByDetach
	releasedByFence
	releasedAsOff
	releasedUnderNone
	releasedWhenTerminating
	releasedWhenNotReady
	releasedEarly
	releasedFromStatefulSet
	releasedFromDeployment
	releasedWithFinalizer
	releasedSharing
	releasedFromDeletedNode
	releasedUnderTwoLeaders
	returnedMidFailover
	handedBack
	taintLifted
	fenceLifted
	dutyWatched
	excused
	tallies

	faultKinds = lateEvent
)

// expected gives each tally's name, and the least that a thousand schedules must count of it.
var expected = [tallies]struct {
	name  string
	least int
}{
	crashAfterWrite:         {"crash after a write", 1},
	throttled:               {"429", 1},
	injectedConflict:        {"injected conflict", 1},
	timedOutWrite:           {"write that times out yet lands", 1},
	slowRequest:             {"slow request", 1},
	ambush:                  {"disturbance inside a pass", 1},
	returnInPass:            {"node returns inside a pass", 1},
	lostDetachStatus:        {"attacher's status write lost", 1},
	hungStorage:             {"attacher or csi-addons hangs", 1},
	nodeFailed:              {"further node failure", 1},
	nodeReturned:            {"node returns", 1},
	nodeFlapped:             {"node flaps", 1},
	saidOff:                 {"node said to be off", 1},
	nodeDeleted:             {"Node deleted", 1},
	nameReused:              {"new machine takes the name", 1},
	maintenance:             {"maintenance annotation changed", 1},
	podDeleted:              {"pod deleted by a user", 1},
	podAnnotated:            {"pod annotated", 1},
	settingsChanged:         {"settings changed", 1},
	managerCrashed:          {"manager crashes", 1},
	managerFrozen:           {"manager frozen", 1},
	managerCutOff:           {"manager cut off", 1},
	twoLeaders:              {"second leader", 1},
	stalledWatch:            {"watch stalls", 1},
	brokenWatch:             {"watch breaks unnoticed", 1},
	lateEvent:               {"late event", 1},
	droppedEvent:            {"dropped event", 1},
	lostRace:                {"write refused by the API server", 1},
	refusedAsLate:           {"write refused as too late", 1},
	releasedByDetach:        {"release by detach", 1},
	releasedByFence:         {"release by network-fence", 1},
	releasedAsOff:           {"release by node-off", 1},
	releasedUnderNone:       {"release by none", 1},
	releasedWhenTerminating: {"release under pod-terminating", 1},
	releasedWhenNotReady:    {"release under node-not-ready", 1},
	releasedEarly:           {"release from a Ready node under heartbeat-lost", 1},
	releasedFromStatefulSet: {"release of a StatefulSet's pod", 1},
	releasedFromDeployment:  {"release of a Deployment's pod", 1},
	releasedWithFinalizer:   {"release of a pod with a finalizer", 1},
	releasedSharing:         {"release of a pod that shares a volume", 1},
	releasedFromDeletedNode: {"release from a deleted Node", 1},
	releasedUnderTwoLeaders: {"release under two leaders", 1},
	returnedMidFailover:     {"return in mid-failover", 1},
	handedBack:              {"pod handed back to its kubelet", 1},
	taintLifted:             {"taint lifted", 1},
	fenceLifted:             {"fence lifted", 1},
	dutyWatched:             {"step awaited after the faults", 1},
	excused:                 {"write excused by the allowance", 1},
}

func (t tally) String() string { return expected[t].name }

func (w *world) count(t tally) { w.counts[t]++ }

func (w *world) countIf(t tally, reached bool) {
	if reached {
		w.count(t)
	}
}

func (w *world) countRelease(pod *types.Pod) {
	c, owner, node := w.config(), w.owners[pod.UID], w.nodes.get(pod.Node)
	for _, v := range owner.volumes {
		method, running := c.methods[v.driver], w.machine(pod.Node).condition != off
		w.countIf(releasedByDetach, method == settings.Detach && running)
		w.countIf(releasedByFence, method == settings.NetworkFence && running)
		w.countIf(releasedAsOff, method == settings.NodeOff)
		w.countIf(releasedUnderNone, method == settings.None)
		w.countIf(releasedSharing, len(w.pods.where(placement{v, pod.Node}.usedBy)) > 1)
	}
	w.countIf(releasedWhenTerminating, c.trigger == settings.PodTerminating)
	w.countIf(releasedWhenNotReady, c.trigger == settings.NodeNotReady)
	w.countIf(releasedEarly, c.trigger == settings.HeartbeatLost && node.IsReady())
	w.countIf(releasedFromStatefulSet, owner.kind == statefulSet)
	w.countIf(releasedFromDeployment, owner.kind == deployment)
	w.countIf(releasedWithFinalizer, owner.finalizer)
	w.countIf(releasedFromDeletedNode, node == nil)
	w.countIf(releasedUnderTwoLeaders, w.managers[0].leading && w.managers[1].leading)
}

// countReturn counts one that finds an attachment held under a pod that has not been released.
func (w *world) countReturn(node string) {
	w.countIf(returnedMidFailover, slices.ContainsFunc(w.attachments.all, func(a *types.Attachment) bool {
		return a.Node == node && a.Held && slices.ContainsFunc(w.pods.all, placement{w.volume(a.PersistentVolume), node}.usedBy)
	}))
}
