package failover

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const eventAction = "Failover"

// announce reports what a stored write changed in the record. Since the record is the
// only memory, each change is told once, whichever leader makes it.
func (r *Reconciler) announce(before, after *v1alpha1.NodeFailover) {
	if before == nil {
		before = &v1alpha1.NodeFailover{}
	}
	log := r.Log.WithFields(logrus.Fields{"node": after.Spec.NodeName, "record": after.Name})
	for _, event := range nodeEvents(before, after) {
		r.tell(log, event)
	}
	earlier := map[k8stypes.UID]reason.Reason{}
	for _, pod := range before.Status.Pods {
		earlier[pod.UID] = pod.Reason
	}
	latest := map[k8stypes.UID]int{}
	for i, pod := range after.Status.Pods {
		latest[pod.UID] = i
	}
	for i, pod := range after.Status.Pods {
		// Most pods have no volume, and an Event on each would bury the ones that matter.
		if latest[pod.UID] == i && earlier[pod.UID] != pod.Reason && pod.Reason != reason.NoPersistentVolume {
			about := corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
			r.tell(log.WithField("pod", types.Key(pod.Namespace, pod.Name)), event(about, pod.Reason, pod.Message))
		}
	}
}

func nodeEvents(before, after *v1alpha1.NodeFailover) []datastore.Event {
	node := corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: after.Spec.NodeName, UID: after.Spec.NodeUID}
	var events []datastore.Event
	for _, kind := range []string{v1alpha1.FailoverNodeDown, v1alpha1.FailoverHeld, v1alpha1.FailoverRequested} {
		was, is := meta.FindStatusCondition(before.Status.Conditions, kind), meta.FindStatusCondition(after.Status.Conditions, kind)
		if is == nil {
			continue
		}
		why := reason.Reason(is.Reason)
		told := len(events) > 0 && events[0].Reason == is.Reason
		if why.Outcome() != "" && !told && (was == nil || was.Reason != is.Reason) {
			events = append(events, event(node, why, is.Message))
		}
	}
	if c := after.Spec.ConfirmedOff; c != nil && hasEvidenceOf(after, c) && !hasEvidenceOf(before, c) {
		message := fmt.Sprintf("%s has confirmed that the machine is off.", cmp.Or(c.By, "Someone"))
		if c.Reason != "" {
			message += " Reason: " + c.Reason
		}
		events = append(events, event(node, reason.ConfirmedOff, message))
	}
	if after.Status.ReleasedPods > before.Status.ReleasedPods {
		message := fmt.Sprintf("Pods taken off the node so far: %d. See NodeFailover %s.", after.Status.ReleasedPods, after.Name)
		events = append(events, event(node, reason.Released, message))
	}
	return events
}

// hasEvidenceOf reports whether a manager has taken the confirmation into the record's evidence.
func hasEvidenceOf(record *v1alpha1.NodeFailover, c *v1alpha1.Confirmation) bool {
	return slices.ContainsFunc(record.Status.OffEvidence, func(e v1alpha1.OffEvidence) bool {
		return e.Source == nodehealth.ConfirmOffSource && e.Since.Equal(&c.At)
	})
}

func event(about corev1.ObjectReference, why reason.Reason, message string) datastore.Event {
	warning := why.Outcome() == reason.Held || why == reason.NodeDown || why == reason.NodeDeleted || why == reason.FenceFailed
	return datastore.Event{About: about, Warning: warning, Reason: string(why), Action: eventAction, Message: message}
}

func (r *Reconciler) tell(log logrus.FieldLogger, event datastore.Event) {
	r.Emit(event)
	event.Log(log)
}

// reminders remembers when each message is to be told next.
type reminders struct {
	mu   sync.Mutex
	next map[string]time.Time
}

func (r *reminders) due(reminder fencing.Reminder, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = map[string]time.Time{}
	}
	// Forget a message that is overdue by a whole interval, since nothing asks for it any more.
	maps.DeleteFunc(r.next, func(_ string, next time.Time) bool { return now.Sub(next) > reminder.Every })
	if _, known := r.next[reminder.Message]; !known {
		r.next[reminder.Message] = now.Add(reminder.After)
	}
	if now.Before(r.next[reminder.Message]) {
		return false
	}
	r.next[reminder.Message] = now.Add(reminder.Every)
	return true
}

// remind also puts the Event on the fence, since the Node may be gone.
func (r *Reconciler) remind(all []fencing.Reminder) {
	for _, reminder := range all {
		if r.reminders.due(reminder, r.Cluster.Now().Local) {
			r.tell(r.Log.WithField("node", reminder.Node.Name), event(reminder.Node, reminder.Reason, reminder.Text()))
			r.Emit(event(reminder.Fence, reminder.Reason, reminder.Text()))
		}
	}
}
