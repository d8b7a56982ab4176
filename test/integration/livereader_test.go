package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/app/cli/ask"
	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/live"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/attacher"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

// comparison holds the reports that are made from lists on demand against those from the whole cluster.
type comparison struct {
	*fixture
	// wholeMu lets one goroutine at a time use the whole cluster's reader.
	wholeMu sync.Mutex
	whole   ask.Reader
	// client has no more permissions than the manager, and counts its lists.
	client *datastore.Client
	lists  atomic.Int64
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func newComparison(f *fixture) *comparison {
	c := &comparison{fixture: f, whole: ask.Reader{Reader: live.NewReader(admin, true), Installed: true}}
	must(f.t, c.whole.Start(f.t.Context()))
	config := *managerConfig
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.URL.Query().Has("fieldSelector") && !r.URL.Query().Has("watch") || r.URL.Path == "/api/v1/nodes" {
				c.lists.Add(1)
			}
			return next.RoundTrip(r)
		})
	})
	var err error
	c.client, err = datastore.NewClient(&config, types.DefaultNamespace)
	must(f.t, err)
	return c
}

// reader reads as it would in a large cluster.
func (c *comparison) reader(ctx context.Context) ask.Reader {
	reader := live.NewReader(c.client, true)
	reader.WatchesAllUpTo = 0
	if err := reader.Start(ctx); err != nil {
		c.t.Error(err)
	}
	return ask.Reader{Reader: reader, Installed: true}
}

// question builds one report.
type question func(report.Cluster) (report.Report, error)

// agree has both readers answer at the same instant, and with the same leader.
func (c *comparison) agree(ctx context.Context, r ask.Reader, q question) error {
	text := func(from report.Cluster) string {
		result, err := q(from)
		encoded, _ := json.MarshalIndent(result, "", " ")
		return fmt.Sprint(string(encoded), err)
	}
	var got, want string
	var first report.Cluster
	err := r.Look(ctx, func(from report.Cluster) { first, got = from, text(from) })
	c.wholeMu.Lock()
	defer c.wholeMu.Unlock()
	err = errors.Join(err, c.whole.Look(ctx, func(from report.Cluster) {
		from.Now, from.Leader = first.Now, first.Leader
		want = text(from)
	}))
	diff := cmp.Diff(want, got)
	return errors.Join(err, expect(diff == "", "the whole cluster (-) and the lists on demand (+) differ:\n%s", diff))
}

func statusOf(from report.Cluster) (report.Report, error) { return report.NewStatus(from), nil }

// same asks each question of a reader of its own, so that none profits from another's reads. It asks
// again after a difference, which a change between the two reads can cause.
func (c *comparison) same(when string) {
	c.t.Helper()
	var all errgroup.Group
	all.SetLimit(8)
	compare := func(what string, q question) {
		all.Go(func() error {
			return await.Eventually(c.t.Context(), c.Timeout, what+" to be the same "+when, func(ctx context.Context) error {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				return c.agree(ctx, c.reader(ctx), q)
			})
		})
	}
	compare("status", statusOf)
	names := []cluster.PodName{{Namespace: c.Namespace, Name: "missing"}}
	for _, node := range append(c.NodeNames(), "missing") {
		compare("explain node "+node, func(from report.Cluster) (report.Report, error) { return report.NewNodeExplanation(from, node) })
		compare("plan "+node, func(from report.Cluster) (report.Report, error) { return report.NewPlan(from, node) })
	}
	pods, err := shared.Client.CoreV1().Pods(c.Namespace).List(c.t.Context(), metav1.ListOptions{})
	must(c.t, err)
	for _, pod := range pods.Items {
		names = append(names, cluster.PodName{Namespace: pod.Namespace, Name: pod.Name})
	}
	for _, name := range names {
		compare("explain "+name.Name, func(from report.Cluster) (report.Report, error) { return report.NewExplanation(from, name) })
	}
	must(c.t, all.Wait())
}

func against(workload string, namespaces ...string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{
		TopologyKey:   corev1.LabelHostname,
		Namespaces:    namespaces,
		LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{objects.WorkloadLabel: workload}},
	}}
}

// runOnSpare runs a pod that has no volume.
func (f *fixture) runOnSpare(namespace, name string, edit func(*corev1.PodSpec)) {
	pod := objects.Workload{Namespace: namespace, Name: name, Nodes: []string{f.spare.Name}}.Pod()
	edit(&pod.Spec)
	f.Create(pod)
	f.Eventually(name+" to run", func(ctx context.Context) error {
		current, err := shared.Client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
		return errors.Join(err, expect(current.Status.Phase == corev1.PodRunning, "it is %s", current.Status.Phase))
	})
}

func TestListsOnDemandGiveTheAnswersOfTheWholeCluster(t *testing.T) {
	f := alone(t, 2, values{settings.NameTrigger: string(settings.NodeNotReady)})
	other, unrelated := newFixture(t, 0), newFixture(t, 1)
	volume := func(name string) objects.Volume { return f.Volume(objects.Volume{Name: name}) }
	veto := map[string]string{types.AllowDeletionAnnotation: "false"}

	db, _ := f.database("db", detachDriver)
	stuck, stuckVolume := f.database("stuck", detachDriver)
	shared.Attacher.SetMode(stuckVolume.VolumeHandle(), attacher.DetachHangs)
	defer shared.Attacher.SetMode(stuckVolume.VolumeHandle(), attacher.Normal)
	web := f.run(f.Workload("web", volume("web")).Deployment())
	unfenced := f.run(f.Workload("unfenced", f.Volume(objects.Volume{Name: "unfenced", Driver: unlistedDriver})).Deployment())

	// Vetoes, two owners up and on a claim.
	vetoed := f.Workload("vetoed", volume("vetoed")).Deployment()
	f.run(vetoed)
	_, err := shared.Client.AppsV1().Deployments(f.Namespace).Patch(t.Context(), vetoed.Name,
		k8stypes.MergePatchType, annotating(t, veto), metav1.PatchOptions{})
	must(t, err)
	f.database("claimed", detachDriver)
	_, err = shared.Client.CoreV1().PersistentVolumeClaims(f.Namespace).Patch(t.Context(), "claimed",
		k8stypes.MergePatchType, annotating(t, veto), metav1.PatchOptions{})
	must(t, err)

	// A read-only volume, whose storage another namespace can write to.
	readOnly := f.Volume(objects.Volume{Name: "read-only", Driver: unlistedDriver, ReadOnly: true})
	f.runTolerant(f.Workload("reader", readOnly))
	twin := objects.Volume{Namespace: other.Namespace, Name: "twin", Driver: unlistedDriver}.PV()
	twin.Spec.CSI.VolumeHandle = readOnly.VolumeHandle()
	other.Create(twin)

	// Pods that are kept off the spare: by another's anti-affinity, by their own against another namespace, and for want of room.
	repelled := f.runTolerant(f.Workload("repelled", volume("repelled")))
	f.runOnSpare(f.Namespace, "repelling", func(spec *corev1.PodSpec) {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: against("repelled")}
	})
	other.spare = f.spare
	capacity := f.capacity(f.spare.Name)
	most := corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(capacity[corev1.ResourceCPU]*2/3, resource.DecimalSI)}
	other.runOnSpare(other.Namespace, "rival", func(spec *corev1.PodSpec) { spec.Containers[0].Resources.Requests = most })
	shy := f.runTolerant(f.Workload("shy", volume("shy")), func(spec *corev1.PodSpec) {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: against("rival", other.Namespace)}
	})
	large := f.runTolerant(f.Workload("large", volume("large")), func(spec *corev1.PodSpec) { spec.Containers[0].Resources.Requests = most })

	// An operator's pod with a helper that holds its claim, and a pod whose claim is missing.
	f.CreateOwnedPod(f.Workload("machine"), "example.com/v1", "Machine")
	machine := f.AwaitRunning("machine", f.dying)
	helper := f.Workload("helper", volume("helper")).Pod()
	helper.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "Pod", Name: machine.Name, UID: machine.UID, Controller: new(true)},
	}
	f.run(helper)
	f.Create(f.Workload("unbound", objects.Volume{Name: "missing"}).Pod())
	// It has a node of its own, since on the spare it would take room from a replacement.
	unrelated.spare = unrelated.Nodes[0]
	unrelated.runOnSpare(unrelated.Namespace, "unrelated", func(*corev1.PodSpec) {})

	c := newComparison(f)
	watch := c.reader(t.Context())
	watch.KeepCurrent()
	watched := func(context.Context) error { return c.agree(t.Context(), watch, statusOf) }
	f.Eventually("the watch to begin", watched)
	c.same("before the outage")
	plan, err := c.reader(t.Context()).Plan(t.Context(), f.dying.Name)
	must(t, err)
	if !slices.ContainsFunc(plan.Pods, func(p report.PodPlan) bool { return p.Name == large.Name && p.NoRoom }) {
		t.Errorf("the plan finds room for every pod: %+v", plan)
	}

	f.dying.PowerOff()
	f.Eventually("the outage to settle",
		because(db, reason.Recovered), because(web, reason.Recovered),
		because(unfenced, reason.NoFencing), f.Terminating(unfenced),
		because(repelled, reason.NowhereToGo), because(shy, reason.NowhereToGo), because(large, reason.NowhereToGo),
		held(stuckVolume, f.dying))
	c.same("during the outage")
	f.deletePod(large, 1)
	f.Eventually("a release with no room", because(large, reason.AwaitingReplacement))
	f.Eventually("the watch to follow", watched)
	explained, err := c.reader(t.Context()).Explain(t.Context(), ask.Subject{Kind: "deployment", Namespace: f.Namespace, Name: "unfenced"})
	if w, _ := explained.(report.WorkloadExplanation); err != nil || len(w.Pods) != 2 || !w.Problem() {
		t.Errorf("a held pod and its replacement are explained as %+v: %v", explained, err)
	}
	f.Eventually("the watch to list nothing more", c.listsNothing(watched))
	r := c.reader(t.Context())
	_, err = r.Explain(t.Context(), ask.Subject{Kind: ask.Pod, Namespace: stuck.Namespace, Name: stuck.Name})
	if _, read := r.CachedWorkload(cluster.PodName{Namespace: unrelated.Namespace, Name: "unrelated"}); read || err != nil {
		t.Errorf("explain has read a pod that has nothing to do with it, or failed: %v", err)
	}

	// With no manager, a command is the first to see a replacement run, and a pod wait for a volume that was left behind.
	must(t, f.manager.stop())
	other.deletePod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: other.Namespace, Name: "rival"}}, 0)
	f.deletePod(unfenced, 0)
	f.AwaitRunning("large", f.spare)
	c.same("without a manager")
	must(t, shared.Client.CoreV1().Nodes().Delete(t.Context(), f.dying.Name, metav1.DeleteOptions{}))
	c.same("once the Node is deleted")
	f.Eventually("the watch to follow", watched)
	f.start()
}

func (c *comparison) listsNothing(during await.Condition) await.Condition {
	return func(ctx context.Context) error {
		before := c.lists.Load()
		return errors.Join(during(ctx), expect(c.lists.Load() == before, "it has made %d lists", c.lists.Load()-before))
	}
}

func (f *fixture) capacity(name string) cluster.Resources {
	node, err := admin.LiveNode(f.t.Context(), name)
	must(f.t, err)
	return node.Allocatable
}

func annotating(t *testing.T, annotations map[string]string) []byte {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": annotations}})
	must(t, err)
	return patch
}
