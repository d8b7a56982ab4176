// Package recreation makes every decision about ContainerRecreateRequests. It is pure.
// The agent decides nothing: it stops the one container instance that a status names.
package recreation

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

type request = v1alpha1.ContainerRecreateRequest

// queue is the working state of one call to Decide.
type queue struct {
	cluster.RequestSnapshot
	cfg      settings.Settings
	now      time.Time
	decision cluster.RequestDecision
}

// Decide returns the next steps for one pod's requests. now is the API server's time.
func Decide(snapshot cluster.RequestSnapshot, cfg settings.Settings, now time.Time) cluster.RequestDecision {
	q := &queue{RequestSnapshot: snapshot, cfg: cfg, now: now}
	// The request that runs keeps its place, even if an older one has turned up since.
	ordered := slices.Clone(snapshot.Requests)
	if i := slices.IndexFunc(ordered, running); i > 0 {
		first := ordered[i]
		ordered = slices.Insert(slices.Delete(ordered, i, i+1), 0, first)
	}

	var head *request
	for _, stored := range ordered {
		if !stored.Open() {
			q.expire(stored)
			continue
		}
		r := stored.DeepCopy()
		q.step(r, head)
		if head == nil && r.Open() {
			head = r
		}
		if !equality.Semantic.DeepEqual(r.Status, stored.Status) {
			q.decision.Updates = append(q.decision.Updates, r)
		}
	}
	q.setGate(head)
	return q.decision
}

func running(r *request) bool { return r.Status.Phase == v1alpha1.Recreating }

// step takes one request as far as it can go. head is the one before it, if any.
func (q *queue) step(r, head *request) {
	r.Status.WaitingBehind = ""
	if v := q.obstacle(r); v.Blocks() {
		q.abort(r, v)
		return
	}
	if r.Status.PodUID == "" {
		if v := q.admit(r); v.Blocks() {
			q.abort(r, v)
			return
		}
	}
	switch {
	case head != nil && q.cfg.RecreateConcurrency == settings.Reject && !running(r):
		q.abort(r, types.NewVerdict(reason.PodBusy, "Request %s is running for this pod. Ask again when it has completed.", head.Name))
	case head != nil:
		r.Status.WaitingBehind = head.Name
		q.report(r, metav1.ConditionUnknown, types.NewVerdict(reason.Queued, "Waiting behind request %s.", head.Name))
	case running(r) || q.mayStart(r):
		r.Status.Phase = v1alpha1.Recreating
		q.run(r)
	}
}

func (q *queue) expire(r *request) {
	ttl, completed := r.Spec.TTLSecondsAfterFinished, r.Status.CompletionTime
	if ttl != nil && completed != nil && q.lasted(completed.Time, seconds(*ttl)) {
		q.decision.Expired = append(q.decision.Expired, r)
	}
}

// setGate derives the gate from what runs now, so that it opens again however a request ends.
func (q *queue) setGate(head *request) {
	if q.Pod == nil || q.Pod.Gate == cluster.GateUndeclared || !q.Pod.Live() || q.Pod.Deletion != nil {
		return
	}
	want := cluster.GateOpen
	if head != nil && running(head) && head.Spec.Strategy.UnreadyGracePeriodSeconds != nil {
		want = cluster.GateClosed
	}
	if q.Pod.Gate != want {
		q.decision.Gate = want
	}
}

// abort ends a request, and fails the containers that are not done.
func (q *queue) abort(r *request, v types.Verdict) {
	if len(r.Status.ContainerRecreateStates) == 0 {
		r.Status.ContainerRecreateStates = pendingStates(r)
	}
	for i := range r.Status.ContainerRecreateStates {
		if state := &r.Status.ContainerRecreateStates[i]; !finished(state) {
			fail(state, v)
		}
	}
	q.complete(r, metav1.ConditionFalse, v)
}

func (q *queue) complete(r *request, succeeded metav1.ConditionStatus, v types.Verdict) {
	r.Status.Phase, r.Status.CompletionTime = v1alpha1.RecreateCompleted, new(metav1.NewTime(q.now.Truncate(time.Second)))
	q.report(r, succeeded, v)
}

func (q *queue) report(r *request, succeeded metav1.ConditionStatus, v types.Verdict) {
	r.Status.Message = v.Message
	meta.SetStatusCondition(&r.Status.Conditions, metav1.Condition{
		Type: v1alpha1.RecreateSucceeded, Status: succeeded, Reason: string(v.Reason), Message: v.Message,
		ObservedGeneration: r.Generation, LastTransitionTime: metav1.NewTime(q.now.Truncate(time.Second)),
	})
}

// lasted reports whether a wait is over, and otherwise asks to be called when it is.
func (q *queue) lasted(since time.Time, wait time.Duration) bool {
	return q.decision.NextCheck.Passed(since.Add(wait).Sub(q.now))
}

func (q *queue) stamp(field **metav1.MicroTime) { v1alpha1.Stamp(field, q.now) }

func seconds[N int32 | int64](n N) time.Duration { return time.Duration(n) * time.Second }
