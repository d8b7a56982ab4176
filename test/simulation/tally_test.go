package simulation

import (
	"slices"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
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
	failedDetach
	pluginLost
	diedWhileStopping
	returnAtStep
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
	releasedHelper
	releasedTied
	releasedFromSharedDeployment
	finishedAfterVeto
	wronglySaidOff
	relisted
	cordoned
	taintLifted
	fenceLifted
	dutyWatched
	excused

	// Only the schedules with devices have these.
	slowDevice
	lyingDevice
	deviceDied
	poweredOff
	poweredOn
	plannedReboot
	stoppedAfterWait

	// Only the schedules with watchdogs have these.
	lostPacket
	latePacket
	repeatedPacket
	linkCut
	cutTogether
	agentCrashed
	agentFrozen
	agentStopped
	agentWatchBroken
	lateStatusWrite
	apiOutage
	timeoutChanged
	watchdogDeleted
	plainNotFound
	dudDevice
	busyDevice
	restartedByAgent
	revocationRaced
	armed
	armedWithFive
	disarmedByRelease
	disarmedAfterDeadline
	leaseRevoked
	revocationWithdrawn
	machineReset
	provenByWatchdog
	provenAfterReset
	resetOwed
	heldUnarmed
	heldByVoters
	resetTogether
	keptAliveTogether
	longOutage
	longOutageWithPair
	stoppedDespiteError
	stoppedWhileRevoked
	oldPodsRestarted
	shownUnable
	rollout
	cleanShutdown
	uninstall
	tallies

	faultKinds = lateEvent
)

// expected gives each tally's name, and the least that a thousand schedules must count of it.
// That is well under half of what they do count, to leave room for chance.
var expected = [tallies]struct {
	name  string
	least int
}{
	crashAfterWrite:              {"crash after a write", 70},
	throttled:                    {"429", 200},
	injectedConflict:             {"injected conflict", 130},
	timedOutWrite:                {"write that times out yet lands", 160},
	slowRequest:                  {"slow request", 800},
	ambush:                       {"disturbance inside a pass", 400},
	returnInPass:                 {"node returns inside a pass", 50},
	lostDetachStatus:             {"attacher's status write lost", 30},
	failedDetach:                 {"detach fails", 90},
	pluginLost:                   {"CSI plugin lost", 30},
	diedWhileStopping:            {"node dies while it stops a pod", 30},
	returnAtStep:                 {"node returns after a chosen write", 16},
	releasedHelper:               {"release of a helper", 8},
	releasedTied:                 {"release of a pod that is tied to its node", 16},
	releasedFromSharedDeployment: {"release of a Deployment's pod on a shared volume", 20},
	finishedAfterVeto:            {"release after a change of mind", 3},
	wronglySaidOff:               {"node wrongly said to be off", 45},
	relisted:                     {"volume put back on the list", 3},
	cordoned:                     {"cordon in place of the taint", 30},
	hungStorage:                  {"attacher or csi-addons hangs", 190},
	nodeFailed:                   {"further node failure", 130},
	nodeReturned:                 {"node returns", 100},
	nodeFlapped:                  {"node flaps", 150},
	saidOff:                      {"node said to be off", 150},
	nodeDeleted:                  {"Node deleted", 50},
	nameReused:                   {"new machine takes the name", 70},
	maintenance:                  {"maintenance annotation changed", 170},
	podDeleted:                   {"pod deleted by a user", 110},
	podAnnotated:                 {"pod annotated", 110},
	settingsChanged:              {"settings changed", 300},
	managerCrashed:               {"manager crashes", 180},
	managerFrozen:                {"manager frozen", 170},
	managerCutOff:                {"manager cut off", 190},
	twoLeaders:                   {"second leader", 70},
	stalledWatch:                 {"watch stalls", 180},
	brokenWatch:                  {"watch breaks unnoticed", 200},
	slowDevice:                   {"device that lags", 8},
	lyingDevice:                  {"device that accepts a command and does nothing", 5},
	deviceDied:                   {"device that dies with its host", 8},
	poweredOff:                   {"machine powered off", 20},
	poweredOn:                    {"machine powered on again", 15},
	plannedReboot:                {"planned reboot", 15},
	stoppedAfterWait:             {"machine stopped after reboot-grace or live-node-delay", 5},
	lateEvent:                    {"late event", 200},
	droppedEvent:                 {"dropped event", 1600},
	lostRace:                     {"write refused by the API server", 150},
	refusedAsLate:                {"write refused as too late", 40},
	releasedByDetach:             {"release by detach", 70},
	releasedByFence:              {"release by network-fence", 40},
	releasedAsOff:                {"release by node-off", 18},
	releasedUnderNone:            {"release by none", 30},
	releasedWhenTerminating:      {"release under pod-terminating", 20},
	releasedWhenNotReady:         {"release under node-not-ready", 100},
	releasedEarly:                {"release from a Ready node under heartbeat-lost", 40},
	releasedFromStatefulSet:      {"release of a StatefulSet's pod", 120},
	releasedFromDeployment:       {"release of a Deployment's pod", 60},
	releasedWithFinalizer:        {"release of a pod with a finalizer", 30},
	releasedSharing:              {"release of a pod that shares a volume", 20},
	releasedFromDeletedNode:      {"release from a deleted Node", 18},
	releasedUnderTwoLeaders:      {"release under two leaders", 4},
	returnedMidFailover:          {"return in mid-failover", 20},
	handedBack:                   {"pod handed back to its kubelet", 20},
	taintLifted:                  {"taint lifted", 120},
	fenceLifted:                  {"fence lifted", 30},
	dutyWatched:                  {"step awaited after the faults", 6},
	excused:                      {"write excused by the allowance", 90},

	lostPacket:            {"packet lost", 3400},
	latePacket:            {"packet delayed", 2100},
	repeatedPacket:        {"packet repeated", 700},
	linkCut:               {"one-way cut between two agents", 180},
	cutTogether:           {"two nodes cut off together", 30},
	agentCrashed:          {"agent crashes", 62},
	agentFrozen:           {"agent frozen", 62},
	agentStopped:          {"agent stopped", 130},
	agentWatchBroken:      {"agent's watch stalls or breaks", 61},
	lateStatusWrite:       {"agent's write that times out yet lands", 52},
	apiOutage:             {"outage of the API server", 110},
	timeoutChanged:        {"self-fence-timeout changed", 84},
	watchdogDeleted:       {"NodeWatchdog deleted", 24},
	plainNotFound:         {"404 from a proxy", 30},
	dudDevice:             {"watchdog that does not fire", 4},
	restartedByAgent:      {"machine restarted by its agent", 4},
	busyDevice:            {"watchdog held by another program", 50},
	revocationRaced:       {"disturbance just after a revocation", 28},
	armed:                 {"watchdog armed", 750},
	armedWithFive:         {"lease with five voters", 220},
	disarmedByRelease:     {"disarmed while the status shows the lease", 30},
	disarmedAfterDeadline: {"disarmed after the feeder's death", 7},
	leaseRevoked:          {"lease revoked", 73},
	revocationWithdrawn:   {"revocation withdrawn", 59},
	machineReset:          {"machine reset by its watchdog", 60},
	provenByWatchdog:      {"proof by watchdog", 34},
	provenAfterReset:      {"proof by watchdog for a machine that ran on", 22},
	resetOwed:             {"proof by watchdog awaited after the faults", 7},
	heldUnarmed:           {"pod held, since the watchdog is not armed", 29},
	heldByVoters:          {"pod held, since the reset is unconfirmed", 11},
	resetTogether:         {"reset of a node that still reached another", 11},
	keptAliveTogether:     {"lease held by nodes that are cut off together", 4},
	longOutage:            {"API server away for ten minutes", 5},
	longOutageWithPair:    {"the same, with two nodes cut off together", 2},
	stoppedDespiteError:   {"agent stopped, and disarmed despite an error", 26},
	stoppedWhileRevoked:   {"agent stopped after the revocation, and reset", 4},
	oldPodsRestarted:      {"reset machine boots, and finds its old pods", 7},
	shownUnable:           {"busy watchdog shown as unable", 47},
	rollout:               {"rollout of the agents", 55},
	cleanShutdown:         {"clean shutdown", 27},
	uninstall:             {"uninstall with a watchdog armed", 22},
}

func (t tally) String() string { return expected[t].name }

func (w *world) count(t tally) { w.counts[t]++ }

func (w *world) countIf(t tally, reached bool) {
	if reached {
		w.count(t)
	}
}

func (w *world) countRelease(pod *cluster.Pod) {
	c, owner, node := w.config(), w.owners[pod.UID], w.nodes.get(pod.Node)
	for _, v := range owner.volumes {
		method, running := c.methods[v.driver], w.machine(pod.Node).condition != off
		w.countIf(releasedByDetach, method == settings.Detach && running)
		w.countIf(releasedByFence, method == settings.NetworkFence && running)
		w.countIf(releasedAsOff, method == settings.NodeOff)
		w.countIf(releasedUnderNone, method == settings.None)
		w.countIf(releasedFromSharedDeployment, v.MultiNode && owner.kind == deployment)
		w.countIf(releasedSharing, len(w.pods.where(placement{v, pod.Node}.usedBy)) > 1)
	}
	w.countIf(releasedWhenTerminating, c.trigger == settings.PodTerminating)
	w.countIf(releasedWhenNotReady, c.trigger == settings.NodeNotReady)
	w.countIf(releasedEarly, c.trigger == settings.HeartbeatLost && node.IsReady())
	w.countIf(releasedFromStatefulSet, owner.kind == statefulSet)
	w.countIf(releasedFromDeployment, owner.kind == deployment)
	w.countIf(releasedHelper, owner.kind == helper)
	w.countIf(releasedTied, owner.tie != untied)
	w.countIf(finishedAfterVeto, c.dryRun || !w.selected(c, w.pods.table, pod))
	w.countIf(releasedWithFinalizer, owner.finalizer)
	w.countIf(releasedFromDeletedNode, node == nil)
	w.countIf(releasedUnderTwoLeaders, w.managers[0].leading && w.managers[1].leading)
}

// countReturn counts one that finds an attachment held under a pod that has not been released.
func (w *world) countReturn(node string) {
	w.countIf(returnedMidFailover, slices.ContainsFunc(w.attachments.all, func(a *cluster.Attachment) bool {
		return a.Node == node && a.Held && slices.ContainsFunc(w.pods.all, placement{w.volume(a.PersistentVolume), node}.usedBy)
	}))
}
