package plan_test

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

// surroundings answers from the world's pods, and from others that only it has.
type surroundings struct {
	cluster.NoSurroundings
	w      *world
	others []cluster.Workload
	// drivers holds, by node, what DriversOn returns.
	drivers map[string]map[string]int32
}

func (s surroundings) DriversOn(node string) map[string]int32 { return s.drivers[node] }

func (s surroundings) where(wanted func(*cluster.Pod) bool) (pods []*cluster.Pod) {
	for _, p := range slices.Concat(s.w.Pods, s.w.Elsewhere, s.others) {
		if wanted(p.Pod) {
			pods = append(pods, p.Pod)
		}
	}
	return pods
}

func (s surroundings) UsageOf(node string) cluster.Usage {
	return cluster.Usage{}.With(s.where(func(p *cluster.Pod) bool { return p.Node == node })...)
}

func (s surroundings) Siblings(of *cluster.Pod) []*cluster.Pod {
	return s.where(func(p *cluster.Pod) bool { return p.Controller.UID == of.Controller.UID })
}

func (w *world) surround(others ...cluster.Workload) { w.Around = surroundings{w: w, others: others} }

func withPreflight(p cluster.Preflight) podOption {
	return func(w *cluster.Workload) {
		if w.Preflight = &p; p.Pod == nil {
			p.Pod = &corev1.Pod{}
		}
	}
}

func fromYAML[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func ready(p *cluster.Workload) { p.Ready = true }

func ofRevision(name string) podOption {
	return func(p *cluster.Workload) { p.Labels = cluster.Labels(appsv1.StatefulSetRevisionLabel + "=" + name) }
}

func onNode(name string) podOption { return func(p *cluster.Workload) { p.Node = name } }

// expectHeldUntilEvicted expects a whole move at once where the reason is empty.
func (w *world) expectHeldUntilEvicted(name string, why reason.Reason, mention string) {
	w.t.Helper()
	if why != "" {
		w.expectWrites()
		w.expectReason(name, why, mention, "until Kubernetes evicts it")
		same(w.t, "it looks again", true, w.nextCheck > 0)
		w.pod(name).Deletion = &cluster.Deletion{Requested: w.now, Deadline: w.now.Add(time.Minute)}
	}
	w.expectWrites(fullMove(name, "data")...)
}

func (w *world) expectOwnerToRefuse(name, mention string) {
	w.t.Helper()
	why := reason.NoReplacement
	if mention == "" {
		why = ""
	}
	w.expectHeldUntilEvicted(name, why, mention)
}

func TestWhenAStatefulSetWouldNotReplaceItsPod(t *testing.T) {
	const updating = `status: {currentRevision: old, updateRevision: new}`
	first := func(options ...podOption) []cluster.Workload {
		return []cluster.Workload{pod("db-0", append([]podOption{onNode("worker-2")}, options...)...)}
	}
	for name, c := range map[string]struct {
		set      string
		siblings []cluster.Workload
		mention  string
	}{
		"the first is Ready":          {`{spec: {replicas: 2}}`, first(ready), ""},
		"the first is not":            {`{spec: {replicas: 2}}`, first(), "until db-0 is Ready"},
		"the first is missing":        {`{spec: {replicas: 2}}`, nil, "until db-0 is Ready"},
		"the first is Terminating":    {`{spec: {replicas: 2}}`, first(ready, terminating(day)), "until db-0 is Ready"},
		"the first is on a lost node": {`{spec: {replicas: 2}}`, first(ready, onNode("worker-3")), "until db-0 is Ready"},
		"it needs no order":           {`{spec: {replicas: 2, podManagementPolicy: Parallel}}`, nil, ""},
		"the ordinals start with it":  {`{spec: {replicas: 1, ordinals: {start: 1}}}`, nil, ""},
		"it is scaled down":           {`{spec: {replicas: 1}}`, first(ready), "scaled down"},
		"an update that is untried":   {`{spec: {replicas: 2}, ` + updating + `}`, first(ready, ofRevision("old")), "revision new"},
		"an update that works":        {`{spec: {replicas: 2}, ` + updating + `}`, first(ready, ofRevision("new")), ""},
		"an update of higher ordinals": {
			`{spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, ` + updating + `}`, first(ready, ofRevision("old")), "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			set := fromYAML[appsv1.StatefulSet](t, c.set)
			set.Name = "db"
			preflight := withPreflight(cluster.Preflight{StatefulSet: set})
			w := downWorld(t, pod("db-1", using(data), ofRevision(set.Status.CurrentRevision), preflight))
			w.Seen.Suspects = []string{"worker-3"}
			w.surround(c.siblings...)
			w.expectOwnerToRefuse("db-1", c.mention)
		})
	}
}

func TestWhenAJobWouldNotReplaceItsPod(t *testing.T) {
	ofJob := ownedBy("batch", "Job")
	onDisruption := func(action string) string {
		return `{spec: {backoffLimit: 0, podFailurePolicy: {rules: [{action: ` + action + `,
onPodConditions: [{type: DisruptionTarget, status: "True"}]}]}}}`
	}
	onExit := `{spec: {podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: NotIn, values: [1]}}]}}}`
	for name, c := range map[string]struct {
		job, pod string
		siblings []cluster.Workload
		mention  string
	}{
		"a retry is left": {job: `{spec: {backoffLimit: 1}}`, siblings: []cluster.Workload{successor("other", ofJob)}},
		"none is":         {job: `{spec: {backoffLimit: 0}}`, mention: "too few retries"},
		"they are used up": {
			job: `{spec: {backoffLimit: 2}, status: {failed: 1, uncountedTerminatedPods: {failed: [a]}}}`, mention: "too few retries",
		},
		"another lost pod needs it": {
			job: `{spec: {backoffLimit: 1}}`, siblings: []cluster.Workload{pod("other", ofJob)}, mention: "too few retries",
		},
		"disruptions are ignored":    {job: onDisruption("Ignore")},
		"disruptions fail it":        {job: onDisruption("FailJob"), mention: "FailJob"},
		"an exit code would fail it": {job: onExit},
		"and a container has it": {
			job: onExit, pod: `{status: {containerStatuses: [{state: {terminated: {exitCode: 2}}}]}}`, mention: "FailJob",
		},
		"its index has a retry": {job: `{spec: {backoffLimitPerIndex: 1}}`},
		"its index has none": {
			job: `{spec: {backoffLimitPerIndex: 1}}`, mention: "index",
			pod: `{metadata: {annotations: {batch.kubernetes.io/job-index-failure-count: "1"}}}`,
		},
		"it is suspended":        {job: `{spec: {suspend: true}}`, mention: "suspended"},
		"its work queue is done": {job: `{status: {succeeded: 1}}`, mention: "starts no other"},
	} {
		t.Run(name, func(t *testing.T) {
			preflight := cluster.Preflight{Job: fromYAML[batchv1.Job](t, c.job), Pod: fromYAML[corev1.Pod](t, c.pod)}
			w := downWorld(t, pod("task", using(data), ofJob, withPreflight(preflight)))
			w.set(values{settings.NameControllerOwned: "true"})
			w.surround(c.siblings...)
			w.expectOwnerToRefuse("task", c.mention)
		})
	}
}

func TestWhatElseLeavesAPodRunning(t *testing.T) {
	const failing = `{status: {conditions: [{type: ReplicaFailure, status: "True", reason: FailedCreate, message: denied}]}}`
	replicaSet := func(text string) podOption {
		return withPreflight(cluster.Preflight{ReplicaSet: fromYAML[appsv1.ReplicaSet](t, text)})
	}
	webhookOn := func(nodes ...string) podOption {
		return withPreflight(cluster.Preflight{Webhooks: []cluster.Webhook{{Name: "inject", Nodes: nodes}}})
	}
	for name, c := range map[string]struct {
		option  podOption
		want    reason.Reason
		mention string
	}{
		"a refusal":                {withPreflight(cluster.Preflight{Refusal: "frozen"}), reason.DeletionRefused, "frozen"},
		"no answer":                {withPreflight(cluster.Preflight{Failure: "timeout"}), reason.PreflightFailed, "timeout"},
		"a deleted owner":          {func(p *cluster.Workload) { p.ControllerDeleted = true }, reason.NoReplacement, "deleted"},
		"a ReplicaSet of none":     {replicaSet(`{spec: {replicas: 0}}`), reason.NoReplacement, "scaled down"},
		"a ReplicaSet that fails":  {replicaSet(failing), reason.NoReplacement, "denied"},
		"a deleted Namespace":      {func(p *cluster.Workload) { p.NamespaceDeleted = true }, reason.ReplacementRefused, "shop"},
		"a webhook here":           {webhookOn(nodeName), reason.ReplacementRefused, "inject"},
		"but not one that is safe": {webhookOn(nodeName, "worker-2"), "", ""},
		"a device":                 {placed(cluster.Placement{ClaimsDevices: true}), reason.NowhereToGo, "ResourceClaim"},
	} {
		t.Run(name, func(t *testing.T) {
			downWorld(t, pod("db", using(data), c.option)).expectHeldUntilEvicted("db", c.want, c.mention)
		})
	}
}

func TestAQuotaNeedsRoomForAPodThatAFinalizerKeeps(t *testing.T) {
	const (
		full    = `{status: {hard: {requests.cpu: 3}, used: {requests.cpu: 2}}}`
		roomy   = `{status: {hard: {requests.cpu: 4, count/pods: 2, services: 0}, used: {requests.cpu: 2, count/pods: 1, services: 1}}}`
		byIndex = `{spec: {backoffLimitPerIndex: 6}}`
	)
	for name, c := range map[string]struct {
		job, finalizer, quota string
		want                  reason.Reason
	}{
		"a Job that counts by index":  {byIndex, batchv1.JobTrackingFinalizer, full, reason.ReplacementRefused},
		"and a count of pods":         {byIndex, batchv1.JobTrackingFinalizer, `{status: {hard: {count/pods: 0}}}`, reason.ReplacementRefused},
		"and room for one more":       {byIndex, batchv1.JobTrackingFinalizer, roomy, ""},
		"a Job that lets go at once":  {`{}`, batchv1.JobTrackingFinalizer, full, ""},
		"another program's finalizer": {`{}`, "example.com/keep", full, reason.ReplacementRefused},
	} {
		t.Run(name, func(t *testing.T) {
			preflight := cluster.Preflight{
				Job:    fromYAML[batchv1.Job](t, c.job),
				Pod:    fromYAML[corev1.Pod](t, `{metadata: {finalizers: [`+c.finalizer+`]}, spec: {containers: [{resources: {requests: {cpu: 2}}}]}}`),
				Quotas: []corev1.ResourceQuota{*fromYAML[corev1.ResourceQuota](t, c.quota)},
			}
			downWorld(t, pod("task", using(data), withPreflight(preflight))).expectHeldUntilEvicted("task", c.want, "finalizer")
		})
	}
}

func TestThePreflightIsReadWhileTheNodeIsWaitedFor(t *testing.T) {
	pending := withPreflight(cluster.Preflight{Pending: true})
	w := newWorld(t, pod("db", using(data), pending), pod("protected", using(logs), pending, annotated(cluster.AllowDeletionFalse)))
	expectAsked := func(when string, want ...string) {
		t.Helper()
		var asked []string
		for _, p := range plan.Decide(w.Snapshot, w.cfg, w.clocks()).Preflights {
			asked = append(asked, p.Name)
		}
		same(t, "preflights "+when, want, asked)
	}
	expectAsked("on a healthy node")
	w.Seen.Port.FailingSince = w.clocks().Local
	expectAsked("once its port fails", "db")
	w.Seen.Port = cluster.PortObservation{}
	w.partition()
	expectAsked("once it is not Ready", "db")
	w.set(values{settings.NameTrigger: "pod-terminating"})
	expectAsked("for a pod that waits for its eviction")
	w.set(values{settings.NameTrigger: "node-not-ready"})

	w.wait(downDelay)
	expectAsked("once it is due", "db")
	w.expectWrites()
	w.expectReason("db", reason.WaitingForPreflight)
	withPreflight(cluster.Preflight{})(&w.Pods[0])
	w.expectWrites(fullMove("db", "data")...)
	expectAsked("after the move")
}

func needing600m(p *cluster.Workload) { p.Requests = cluster.Resources{corev1.ResourceCPU: 600} }

func TestPodsCompeteForRoom(t *testing.T) {
	w := downWorld(t, pod("a", using(data), needing600m), pod("b", using(logs), needing600m))
	w.OtherNodes[0].Allocatable = cluster.Resources{corev1.ResourceCPU: 1000}
	w.surround()
	w.expectWrites(fullMove("a", "data")...)
	w.expectReason("b", reason.NowhereToGo, "shop/a does not exist yet")
	for _, node := range []string{"", "worker-2"} {
		w.Elsewhere = []cluster.Workload{successor("a", using(data), needing600m, pending)}
		w.Elsewhere[0].Node = node
		w.expectWrites()
		w.expectReason("b", reason.NowhereToGo, "a lack of free cpu")
	}
	w.OtherNodes[0].Allocatable[corev1.ResourceCPU] = 1200
	w.expectWrites(fullMove("b", "logs")[1:]...)
}

func TestOnlyAPlaceholderIsPreempted(t *testing.T) {
	for name, c := range map[string]struct {
		own, others cluster.Placement
		want        reason.Reason
	}{
		"a placeholder":       {others: cluster.Placement{Preemptible: true}},
		"any other pod":       {want: reason.NowhereToGo},
		"by one that may not": {cluster.Placement{NeverPreempts: true}, cluster.Placement{Preemptible: true}, reason.NowhereToGo},
	} {
		t.Run(name, func(t *testing.T) {
			w := downWorld(t, pod("db", using(data), needing600m, placed(c.own)))
			w.OtherNodes[0].Allocatable = cluster.Resources{corev1.ResourceCPU: 1000}
			w.surround(successor("other", needing600m, placed(c.others)))
			w.expectHeldUntilEvicted("db", c.want, "cpu")
		})
	}
}

func TestPodsThatLeaveTogetherKeepTheirSpread(t *testing.T) {
	spread := func(p *cluster.Workload) {
		p.Labels, p.Placement = "app=db", &cluster.Placement{Spread: []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}},
		}}}
	}
	w := downWorld(t, pod("a", using(data), spread), pod("b", using(logs), spread))
	for _, node := range append(w.OtherNodes, w.Node) {
		node.Labels = map[string]string{corev1.LabelHostname: node.Name}
	}
	w.Peers = []*cluster.Pod{w.pod("a"), w.pod("b"), successor("c", spread).Pod}
	w.hung = []string{"data"}
	w.expectWrites("taint", "hold data", "detach data")
	w.expectReason("b", reason.NowhereToGo, "spread")
}

func TestNothingButAPersonEndsTheHoldForAClaim(t *testing.T) {
	w := downWorld(t,
		pod("db", using(data), terminating(time.Second), func(p *cluster.Workload) { p.DeletedClaim = "data" }),
		pod("owner", using(logs), terminating(time.Second), func(p *cluster.Workload) { p.OwnedClaim = "logs" }))
	w.confirmOff()
	w.wait(day)
	w.expectWrites()
	w.expectReason("db", reason.ClaimWouldBeDeleted)
	w.expectReason("owner", reason.ClaimWouldBeDeleted)
}

func TestAPodThatRunsOnAfterItsReleaseIsStoppedByItsKubelet(t *testing.T) {
	w := downWorld(t, pod("db", using(data)))
	w.finalized = []string{"db"}
	w.expectWrites(fullMove("db", "data")...)
	// Its deletion was refused, and its kubelet reports what it sees.
	w.comeBack()
	w.listInUse(data)
	revived := w.pod("db")
	revived.Phase, revived.Deletion, revived.WantsVolumes = corev1.PodRunning, nil, true
	w.expectWrites("evict db")
	w.expectReason("db", reason.DeletingGracefully)
}

func TestNoMachineIsStoppedInPlaceOfANetworkFenceUnderAPodThatMustRun(t *testing.T) {
	for want, preflight := range map[reason.Reason]cluster.Preflight{
		reason.WaitingForPreflight: {Pending: true}, reason.FenceVetoed: {Missing: []string{"ConfigMap options"}},
	} {
		unselected := pod("unselected", using(volume("third", blocking)), bare)
		w := downWorld(t, pod("db", using(image)), pod("other", using(backup), withPreflight(preflight))).addDevice()
		if want == reason.FenceVetoed {
			w.Pods = append([]cluster.Workload{unselected}, w.Pods...)
		}
		w.expectWrites()
		w.expectReason("db", want)
	}
}

func TestALackOfRoomIsNoHoldForAPodThatWaitsForItsEviction(t *testing.T) {
	w := downWorld(t, pod("db", using(data), needing600m), pod("tied", using(logs), tiedToItsNode))
	w.OtherNodes[0].Allocatable = cluster.Resources{corev1.ResourceCPU: 100}
	w.set(values{settings.NameTrigger: "pod-terminating"})
	w.expectWrites()
	w.expectReason("db", reason.WaitingForEviction)
	w.expectReason("tied", reason.NowhereToGo)
}

func TestAPodThatFindsAPlaceOnlyBehindAnotherMovesWithThatOnesFence(t *testing.T) {
	beside := placed(cluster.Placement{Affinity: []corev1.PodAffinityTerm{{
		TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "b"}},
	}}})
	w := downWorld(t, pod("a", using(image), beside), pod("b", using(backup), func(p *cluster.Workload) { p.Labels = "app=b" }))
	w.OtherNodes[0].Labels = map[string]string{corev1.LabelHostname: "worker-2"}
	w.runUntil("fence east")
	w.expectReason("a", reason.Fencing)
}

func TestNoMachineIsStoppedForAnOwnerThatCannotBeRead(t *testing.T) {
	unreadable := func(p *cluster.Workload) {
		p.UnreadOwner, p.ForbiddenOwners = "Ledger books is forbidden", "ledgers.example.com"
	}
	w := downWorld(t, pod("db", using(image)), pod("other", using(backup), unreadable)).addDevice()
	w.expectWrites()
	w.expectReason("db", reason.OwnerUnreadable, "shop/other", "ownerKinds")
}

func TestNoMachineIsStoppedUnderAPodThatWaitsForItsEvictionAndWouldNotBeReplaced(t *testing.T) {
	orphan := func(p *cluster.Workload) { p.ControllerDeleted = true }
	w := downWorld(t, pod("db", using(image), terminating(time.Second)), pod("other", using(backup), orphan)).addDevice()
	w.set(values{settings.NameTrigger: "pod-terminating"})
	w.wait(time.Minute)
	w.expectWrites()
	w.expectReason("db", reason.FenceVetoed, "shop/other")
}

func TestANodeWithoutTheDriverOfAnEphemeralVolume(t *testing.T) {
	scratch := logs
	scratch.Ephemeral = true
	for held, mount := range map[bool]cluster.Mount{true: scratch, false: confined(scratch, corev1.LabelHostname, nodeName)} {
		w := downWorld(t, pod("db", using(mount)))
		lacking := *w.OtherNodes[0]
		lacking.Name = "lacking"
		registered := map[string]int32{mount.Driver: 0}
		w.Around = surroundings{w: w, drivers: map[string]map[string]int32{nodeName: registered, "worker-2": registered}}
		w.OtherNodes = append(w.OtherNodes, &lacking)
		w.runUntil(bookkeeping)
		same(t, "whether it is held", held, w.entry("db").Reason == reason.NowhereToGo)
	}
}

func TestTheRecordStaysOpenWhileAFailedPodCannotBeDeleted(t *testing.T) {
	w := downWorld(t, pod("db", using(data)))
	w.finalized = []string{"db"}
	w.expectWrites(fullMove("db", "data")...)
	w.comeBack()
	w.listInUse()
	for range 10 {
		// As if admission had refused the deletion.
		w.pod("db").Deletion = nil
		for _, write := range w.decide() {
			write.do()
		}
		w.wait(time.Hour)
		w.renew()
	}
	same(t, "whether the record is open", true, w.record().Open())
}

func TestAClaimThatIsDeletedAfterTheProofStillHoldsThePod(t *testing.T) {
	w := downWorld(t, pod("db", using(data)))
	w.confirmOff()
	w.runUntil("taint")
	w.Pods[0].DeletedClaim = "data"
	w.expectWrites()
	w.expectReason("db", reason.ClaimWouldBeDeleted)
}

func TestAnEphemeralVolumeIsMadeOnlyWhereItsClassAllows(t *testing.T) {
	scratch := logs
	scratch.Ephemeral = true
	scratch.Class.Topology = fromYAML[corev1.NodeSelector](t,
		`{nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, values: [a]}]}]}`)
	w := downWorld(t, pod("db", using(scratch)))
	w.expectWrites()
	w.expectReason("db", reason.NowhereToGo)
	w.OtherNodes[0].Labels = map[string]string{"rack": "a"}
	w.expectWrites(fullMove("db", "logs")...)
}

func TestAVolumeIsNotHandedToAnotherControllersPod(t *testing.T) {
	for name, edit := range map[string]func(*cluster.Pod){
		"of a rollout's other template": func(p *cluster.Pod) { p.Controller.UID = "another" },
		"that is not scheduled yet":     func(p *cluster.Pod) { p.Node, p.Controller.UID = "", "another" },
		"with no controller":            func(p *cluster.Pod) { p.Controller = nil },
	} {
		t.Run(name, func(t *testing.T) {
			w := downWorld(t, pod("web", using(data), ofDeployment))
			other := successor("new", using(data), ofDeployment, pending)
			edit(other.Pod)
			w.Elsewhere = append(w.Elsewhere, other)
			w.expectWrites()
			w.expectReason("web", reason.VolumeShared, "shop/new")
			w.Elsewhere = nil
			w.expectWrites(fullMove("web", "data")...)
		})
	}
}
