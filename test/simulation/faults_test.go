package simulation

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// storm fails the first node, and then disturbs everything for a while. Each schedule has
// only some kinds of fault, since all of them at once would let few failovers get far.
func (w *world) storm() {
	for kind := range faultKinds {
		w.faults[kind] = w.chance(50)
	}
	w.pass(w.between(firstOutage, firstOutage+10*time.Second))
	noticed := monitorGrace
	if w.config().trigger == settings.HeartbeatLost {
		noticed = renewalPeriod
	}
	w.stormEnds = w.now + noticed + w.between(15*time.Second, 130*time.Second)
	if !w.planReboot(w.machines[0]) {
		w.afflict(w.machines[0], pick(&w.clock, off, off, partitioned, partitioned, partitioned, kubeletDown, isolated))
	}
	if w.equipment == watchdogs {
		w.varyFirstFailure()
	}
	if w.faults[returnAtStep] && w.chance(30) {
		w.returnAfter = 1 + w.IntN(12)
	}
	w.after(w.between(renewalPeriod, noticed+15*time.Second), func() { w.inject(saidOff, w.names[0]) })
	if w.chance(75) {
		// Most early disturbances only call the failover off.
		w.pass(noticed - w.between(0, renewalPeriod))
	}
	for pause := pick(&w.clock, 5*time.Second, 15*time.Second, 40*time.Second); w.broken == "" && w.now < w.stormEnds; {
		w.disturb(pick(&w.clock, w.names[0], pick(&w.clock, w.names...)))
		w.pass(w.spell(pause))
	}
}

// spell is a random length that ends with the storm at the latest.
func (w *world) spell(most time.Duration) time.Duration {
	return max(min(w.between(0, most), w.stormEnds-w.now), time.Microsecond)
}

// strikes decides whether a fault of this kind happens now.
func (w *world) strikes(kind tally, percent int) bool {
	struck := w.faults[kind] && w.now < w.stormEnds && w.chance(percent)
	if struck {
		w.count(kind)
	}
	return struck
}

func (w *world) disturb(node string) {
	if w.equipment == watchdogs && w.chance(50) {
		w.disturbWatchdogs(node)
		return
	}
	kind := pick(&w.clock, nodeFailed, nodeReturned, nodeFlapped, nodeFlapped, saidOff, nodeDeleted, nameReused, maintenance,
		podDeleted, podAnnotated, settingsChanged, settingsChanged, hungStorage,
		managerCrashed, managerFrozen, managerCutOff, twoLeaders, stalledWatch, brokenWatch)
	if w.faults[kind] {
		w.inject(kind, node)
	}
}

// intrude disturbs a node just before a request about it is served, which is where the races are.
func (w *world) intrude(r *request) {
	switch {
	case r.real == nil && w.strikes(ambush, 1), r.real != nil && w.strikes(ambush, 20):
		w.disturb(r.pass.node)
	case r.real != nil && !w.machine(r.pass.node).connected() && w.strikes(returnInPass, 6):
		w.inject(pick(&w.clock, nodeReturned, nodeFlapped), r.pass.node)
	}
}

func (w *world) inject(kind tally, node string) {
	if w.disturbNode(kind, node) || w.disturbWorkloads(kind, node) || w.disturbManager(kind, pick(&w.clock, w.managers[:]...)) {
		w.note("fault: %s (node %s)", kind, node)
		w.count(kind)
	}
}

// afterWrite brings the first node back at the step that the schedule has picked.
func (w *world) afterWrite(node string) {
	if node == w.names[0] && w.returnAfter > 0 && w.now < w.stormEnds {
		if w.returnAfter--; w.returnAfter == 0 && !w.machine(node).connected() {
			w.count(returnAtStep)
			w.recover(w.machine(node))
		}
	}
}

// shadowed reports a name that an earlier machine still runs under. Nothing could show that the earlier
// machine is cut off once its successor has failed too.
func (w *world) shadowed(name string) bool {
	return slices.ContainsFunc(w.machines, func(old *machine) bool { return old.retired && old.name == name && old.condition != off })
}

func (w *world) disturbNode(kind tally, name string) bool {
	m, node := w.machine(name), w.nodes.get(name)
	shadowed := w.shadowed(name)
	switch {
	case kind == nodeFailed && m.connected() && !shadowed:
		w.afflict(m, pick(&w.clock, off, partitioned, partitioned, kubeletDown, sick))
	case kind == nodeFailed && m.condition != off && !shadowed:
		w.afflict(m, off)
	case kind == nodeReturned && m.condition != healthy:
		w.recover(m)
	case kind == nodeFlapped && !m.connected():
		w.recover(m)
		w.after(w.spell(40*time.Second), func() {
			if m.connected() && !m.retired {
				w.afflict(m, pick(&w.clock, off, partitioned, partitioned))
			}
		})
	case kind == saidOff && m.condition == off:
		return w.sayOff(m, node)
	case kind == saidOff && m.condition == isolated && node != nil:
		// This is a mistake, which only the kubelet's port can show.
		w.count(wronglySaidOff)
		return w.confirmOff(m, node)
	case kind == saidOff && m.condition == partitioned && node != nil && !node.IsReady():
		// A machine that is suspended looks the same.
		w.taint(node, corev1.Taint{Key: shutdownTaint, Effect: corev1.TaintEffectNoSchedule})
	case m.condition == isolated && (kind == nodeDeleted || kind == nameReused):
		// With its Node would go the address of that port.
		return false
	case kind == nodeDeleted && node != nil && !m.connected():
		m.saidOff = false
		w.deleteNode(node)
	case kind == nameReused && !m.connected():
		if node != nil {
			w.deleteNode(node)
		}
		m.retired = true
		w.addMachine(name)
	case kind == maintenance && node != nil:
		w.changeNode(node, func(n *cluster.Node) { n.Maintenance = pick(&w.clock, "", types.MaintenanceAnnotation) })
	default:
		return false
	}
	return true
}

// sayOff is only ever true when it is said. The machine may boot again a moment later.
func (w *world) sayOff(m *machine, node *cluster.Node) bool {
	taint := corev1.Taint{Key: types.OutOfServiceTaint, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute}
	switch {
	case w.now-w.renewedAt[m.name] <= longestPause || node.HasTaint(taint.Key):
		return false
	case node != nil && w.chance(30):
		taint.TimeAdded, m.saidOff = &metav1.Time{Time: w.wall().Truncate(time.Second)}, true
		w.taint(node, taint)
	case node != nil && w.chance(40):
		// kubectl puts no time on it, so a manager that did not see it come owes nothing.
		w.taint(node, taint)
	default:
		m.saidOff = w.confirmOff(m, node)
		return m.saidOff
	}
	return true
}

// confirmOff writes what the command of that name does.
func (w *world) confirmOff(m *machine, node *cluster.Node) bool {
	snapshot := cluster.Snapshot{NodeName: m.name, Node: node, Lease: w.leases.get(m.name), Records: recordsOf(m.name, w.records.table)}
	record := plan.RecordFor(snapshot)
	if w.now-w.renewedAt[m.name] <= longestPause || node != nil && node.UID != record.Spec.NodeUID {
		return false
	}
	record.Spec.ConfirmedOff = &v1alpha1.Confirmation{At: metav1.NewMicroTime(w.wall()), LeaseRenewTime: snapshot.Lease.Heartbeat()}
	if record.UID == "" {
		w.createRecord(record)
	} else {
		w.records.update(record, func(r *v1alpha1.NodeFailover) { r.Generation++ })
	}
	return true
}

func (w *world) disturbWorkloads(kind tally, node string) bool {
	pods := w.pods.where(func(p *cluster.Pod) bool { return p.Node == node })
	switch {
	case kind == podDeleted && len(pods) > 0:
		w.deletePod(pick(&w.clock, pods...), pick(&w.clock, 0, 30*time.Second))
	case kind == podAnnotated && len(pods) > 0:
		pod := w.pods.update(pick(&w.clock, pods...), func(p *cluster.Pod) {
			p.AllowDeletion = pick(&w.clock,
				cluster.AllowDeletionFalse, cluster.AllowDeletionFalse, cluster.AllowDeletionTrue, cluster.AllowDeletionUnset)
		})
		w.note("pod %s%s has allow-deletion %d", pod.Name, pod.UID, pod.AllowDeletion)
	case kind == settingsChanged:
		w.configure(w.changeSetting)
	case kind == hungStorage:
		w.hang(pick(&w.clock, &w.attacherHungUntil, &w.addonsHungUntil))
	default:
		return false
	}
	return true
}

func (w *world) changeSetting(c *config) {
	other := w.randomConfig()
	switch stopped := c.dryRun || c.paused || c.typo; {
	case stopped && w.chance(70):
		c.dryRun, c.paused, c.typo = false, false, false
	case w.chance(60):
		flag := pick(&w.clock, &c.dryRun, &c.dryRun, &c.paused, &c.typo, &c.banNamespace, &c.banDeployments, &c.controllerOwned)
		*flag = !*flag
	case w.chance(50):
		c.policy = pick(&w.clock, other.policy, other.policy, settings.DoNothing)
	default:
		if c.methods = other.methods; other.trigger != settings.HeartbeatLost {
			c.trigger = other.trigger
		}
	}
}

func (w *world) disturbManager(kind tally, m *manager) bool {
	length := w.spell(30 * time.Second)
	switch {
	case m.dead:
		return false
	case kind == managerCrashed:
		m.crash()
	case kind == managerFrozen:
		m.frozenUntil = max(m.frozenUntil, w.now+length)
	case kind == managerCutOff:
		m.cutOffUntil = max(m.cutOffUntil, w.now+length)
		m.breakWatches(length, m.feeds...)
	case kind == twoLeaders && !m.leading:
		m.lead()
		w.after(w.spell(3*time.Minute), func() {
			if w.managers[0].leading && w.managers[1].leading {
				pick(&w.clock, w.managers[:]...).leading = false
			}
		})
	case kind == stalledWatch:
		pick(&w.clock, m.feeds...).stall(w.spell(time.Minute))
	case kind == brokenWatch:
		// The manager does not notice this one, and so counts itself connected.
		m.breakWatches(w.spell(90*time.Second), pick(&w.clock, m.feeds...))
	default:
		return false
	}
	w.note("manager %d is disturbed", m.slot)
	return true
}
