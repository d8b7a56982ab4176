package recreation

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// scene is a healthy pod with the containers a and b, and its requests.
type scene struct {
	cluster.RequestSnapshot
	t    *testing.T
	cfg  settings.Settings
	now  time.Time
	next time.Duration
}

func newScene(t *testing.T) *scene {
	s := &scene{t: t, cfg: settings.Defaults(), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	s.NodeReady = true
	s.Pod = &cluster.DetailedPod{
		Pod:   &cluster.Pod{Meta: cluster.Meta{Name: "db", UID: "db"}, Node: "node", Phase: corev1.PodRunning},
		Grace: 30 * time.Second,
	}
	for _, name := range []string{"a", "b"} {
		s.Pod.Containers = append(s.Pod.Containers, cluster.Container{Name: name, Restartable: true, ID: name + "0", Running: true, Ready: true})
	}
	return s
}

func (s *scene) ask(strategy v1alpha1.RecreateStrategy, containers ...string) *request {
	r := &request{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("r", len(s.Requests)), CreationTimestamp: metav1.NewTime(s.now)}}
	r.Spec.PodName, r.Spec.Strategy = "db", strategy
	for _, name := range containers {
		r.Spec.Containers = append(r.Spec.Containers, v1alpha1.RecreateContainer{Name: name})
	}
	s.Requests = append(s.Requests, r)
	return r
}

// settle carries out decisions until there are no more.
func (s *scene) settle() {
	for {
		d := Decide(s.RequestSnapshot, s.cfg, s.now)
		s.next = time.Duration(d.NextCheck)
		for _, updated := range d.Updates {
			*s.Requests[slices.IndexFunc(s.Requests, func(r *request) bool { return r.Name == updated.Name })] = *updated
		}
		s.Requests = slices.DeleteFunc(s.Requests, func(r *request) bool { return slices.Contains(d.Expired, r) })
		if d.Gate != cluster.GateUndeclared {
			s.Pod.Gate = d.Gate
		} else if len(d.Updates) == 0 {
			return
		}
	}
}

// expect compares a request's reason and its containers' phases.
func (s *scene) expect(r *request, why reason.Reason, phases string) {
	s.t.Helper()
	s.settle()
	var got []string
	for _, state := range r.Status.ContainerRecreateStates {
		got = append(got, string(state.Phase))
	}
	condition := r.Status.Conditions[0]
	if condition.Reason != string(why) || strings.Join(got, " ") != phases {
		s.t.Fatalf("%s is %s with %v, want %s with [%s]: %s", r.Name, condition.Reason, got, why, phases, r.Status.Message)
	}
	open, succeeded := condition.Status == metav1.ConditionUnknown, condition.Status == metav1.ConditionTrue
	if open != r.Open() || succeeded != (why == reason.Recreated) {
		s.t.Fatalf("%s is %s, but Succeeded is %s", r.Name, r.Status.Phase, condition.Status)
	}
}

// elapse lets exactly the time pass for which the last decision asked.
func (s *scene) elapse(want time.Duration) {
	s.t.Helper()
	if s.next != want {
		s.t.Fatalf("the next check is in %s, want %s", s.next, want)
	}
	s.now = s.now.Add(want)
}

func (s *scene) agentStops(r *request, i int) {
	state := &r.Status.ContainerRecreateStates[i]
	v1alpha1.Stamp(&state.AcceptedAt, s.now)
	v1alpha1.Stamp(&state.StoppedAt, s.now)
	state.IsKilled = true
}

func (s *scene) restart(name string) *cluster.Container {
	c := s.Pod.Container(name)
	c.RestartCount++
	c.ID, c.Running, c.Ready = fmt.Sprint(name, c.RestartCount), true, true
	return c
}

var plain v1alpha1.RecreateStrategy

func TestARequestThatCannotRunEndsWithItsReasonAndOrdersNothing(t *testing.T) {
	for why, spoil := range map[reason.Reason]func(*scene, *request){
		reason.PodMissing:          func(s *scene, _ *request) { s.Pod = nil },
		reason.PodUnscheduled:      func(s *scene, _ *request) { s.Pod.Node = "" },
		reason.PodTerminating:      func(s *scene, _ *request) { s.Pod.Deletion = &cluster.Deletion{} },
		reason.PodReplaced:         func(s *scene, _ *request) { s.Pod.Created = s.now.Add(time.Second) },
		reason.PodFailingOver:      func(s *scene, _ *request) { s.FailingOver = true },
		reason.NodeNotReady:        func(s *scene, _ *request) { s.NodeReady = false },
		reason.UnknownContainer:    func(_ *scene, r *request) { r.Spec.Containers[1].Name = "c" },
		reason.DuplicateContainer:  func(_ *scene, r *request) { r.Spec.Containers[1].Name = "a" },
		reason.NotRestartable:      func(s *scene, _ *request) { s.Pod.Containers[1].Restartable = false },
		reason.ContainerNotStarted: func(s *scene, _ *request) { s.Pod.Containers[1].ID = "" },
		reason.Paused:              func(s *scene, _ *request) { s.cfg.Paused = true },
		reason.DryRun:              func(s *scene, _ *request) { s.cfg.DryRun = true },
		reason.InvalidSetting: func(s *scene, _ *request) {
			s.cfg.Problems, s.now = []settings.Problem{{}}, s.now.Add(settingsPatience)
		},
	} {
		t.Run(string(why), func(t *testing.T) {
			s := newScene(t)
			r := s.ask(v1alpha1.RecreateStrategy{FailurePolicy: v1alpha1.FailurePolicyIgnore}, "a", "b")
			spoil(s, r)
			if s.expect(r, why, "Failed Failed"); r.Status.ContainerRecreateStates[0].OrderedAt != nil {
				t.Error("a stop was ordered")
			}
		})
	}
}

func TestContainersAreStoppedBackToBackUnlessOrdered(t *testing.T) {
	for ordered, afterFirstStop := range map[bool]string{false: "Recreating Recreating", true: "Recreating Pending"} {
		s := newScene(t)
		r := s.ask(v1alpha1.RecreateStrategy{OrderedRecreate: ordered}, "a", "b")
		s.expect(r, reason.Recreating, "Recreating Pending")
		s.agentStops(r, 0)
		s.expect(r, reason.Recreating, afterFirstStop)
		s.restart("a").Ready = false
		s.expect(r, reason.Recreating, afterFirstStop)
		s.Pod.Containers[0].Ready = true
		s.expect(r, reason.Recreating, "Succeeded Recreating")
		s.agentStops(r, 1)
		s.restart("b")
		s.expect(r, reason.Recreated, "Succeeded Succeeded")
	}
}

func TestRequestsQueueOrAreRejected(t *testing.T) {
	s := newScene(t)
	first, plainOne, forced := s.ask(plain, "a"), s.ask(plain, "a"), s.ask(v1alpha1.RecreateStrategy{ForceRecreate: true}, "a")
	if s.expect(forced, reason.Queued, "Pending"); forced.Status.WaitingBehind != first.Name {
		t.Errorf("it waits behind %q", forced.Status.WaitingBehind)
	}
	s.agentStops(first, 0)
	s.restart("a")
	if s.expect(plainOne, reason.Recreated, "Succeeded"); plainOne.Status.ContainerRecreateStates[0].OrderedAt != nil {
		t.Error("a container that had restarted since the request was made was stopped again")
	}
	if s.expect(forced, reason.Recreating, "Recreating"); forced.Status.ContainerRecreateStates[0].ContainerID != "a1" {
		t.Errorf("forceRecreate aims at %+v", forced.Status.ContainerRecreateStates[0])
	}

	s.cfg.RecreateConcurrency = settings.Reject
	late := s.ask(plain, "b")
	if s.expect(late, reason.PodBusy, "Failed"); !strings.Contains(late.Status.Message, forced.Name) {
		t.Errorf("the message is %q", late.Status.Message)
	}
}

func TestAFailureEndsTheRequestUnlessItIsIgnored(t *testing.T) {
	for _, policy := range []v1alpha1.FailurePolicy{"", v1alpha1.FailurePolicyIgnore} {
		s := newScene(t)
		r := s.ask(v1alpha1.RecreateStrategy{FailurePolicy: policy, OrderedRecreate: true}, "a", "b")
		s.settle()
		s.agentStops(r, 0)
		s.restart("a").Running = false
		s.expect(r, reason.Recreating, "Recreating Pending")
		s.restart("a").Running = false
		if policy == "" {
			s.expect(r, reason.KeepsCrashing, "Failed Failed")
			continue
		}
		s.expect(r, reason.Recreating, "Failed Recreating")
		s.restart("b")
		s.expect(r, reason.KeepsCrashing, "Failed Succeeded")
	}
}

func TestEveryWaitEnds(t *testing.T) {
	for _, c := range []struct {
		progress func(*scene, *request)
		wait     time.Duration
		why      reason.Reason
	}{
		{func(*scene, *request) {}, agentPatience, reason.NoAgent},
		{
			func(s *scene, r *request) { v1alpha1.Stamp(&r.Status.ContainerRecreateStates[0].AcceptedAt, s.now) },
			30*time.Second + patience, reason.NoAgent,
		},
		{func(s *scene, r *request) { s.agentStops(r, 0) }, patience, reason.NeverReady},
		{func(_ *scene, r *request) { r.Spec.ActiveDeadlineSeconds = new(int64(3)) }, 3 * time.Second, reason.DeadlineExceeded},
	} {
		s := newScene(t)
		r := s.ask(plain, "a")
		s.settle()
		c.progress(s, r)
		s.expect(r, reason.Recreating, "Recreating")
		s.elapse(c.wait)
		s.expect(r, c.why, "Failed")
	}
}

func TestAPodThatIsReplacedMidwayEndsItsRequests(t *testing.T) {
	s := newScene(t)
	first, second := s.ask(plain, "a"), s.ask(plain, "b")
	s.settle()
	s.Pod.UID = "successor"
	s.expect(first, reason.PodReplaced, "Failed")
	s.expect(second, reason.PodReplaced, "Failed")
}

func TestTheGateAndTheTimers(t *testing.T) {
	for gate, during := range map[cluster.Gate]cluster.Gate{
		cluster.GateUndeclared: cluster.GateUndeclared,
		cluster.GateUnset:      cluster.GateClosed,
	} {
		s := newScene(t)
		s.Pod.Gate = gate
		r := s.ask(v1alpha1.RecreateStrategy{UnreadyGracePeriodSeconds: new(int64(4)), MinStartedSeconds: 5}, "a")
		r.Spec.TTLSecondsAfterFinished = new(int32(3))
		if s.expect(r, reason.Recreating, "Pending"); s.Pod.Gate != during {
			t.Errorf("the gate is %d before the stop", s.Pod.Gate)
		}
		s.elapse(4 * time.Second)
		s.expect(r, reason.Recreating, "Recreating")
		s.agentStops(r, 0)
		s.restart("a")
		s.expect(r, reason.Recreating, "Recreating")
		s.elapse(5 * time.Second)
		if s.expect(r, reason.Recreated, "Succeeded"); gate != cluster.GateUndeclared && s.Pod.Gate != cluster.GateOpen {
			t.Errorf("the gate is %d afterwards", s.Pod.Gate)
		}
		s.elapse(3 * time.Second)
		if s.settle(); len(s.Requests) > 0 {
			t.Error("the request outlived its TTL")
		}
	}
}
