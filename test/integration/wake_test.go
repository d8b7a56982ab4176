package integration

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// followWakeUps runs a store. wakesWith waits for a wake-up of the node at which its one pod passes the test.
func (f *fixture) followWakeUps(node string) (store *datastore.Store, wakesWith func(what string, seen func(*cluster.Workload) bool)) {
	t, store := f.t, datastore.NewStore(admin)
	var latest atomic.Pointer[cluster.Workload]
	var mu sync.Mutex
	store.OnSnapshotChange(func(woken string) {
		mu.Lock()
		defer mu.Unlock()
		if pods := store.CachedPodsOn(node); woken == node && len(pods) == 1 {
			latest.Store(&pods[0])
		}
	})
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { store.Run(t.Context()) })
	must(t, store.WaitForSync(t.Context()))
	return store, func(what string, seen func(*cluster.Workload) bool) {
		t.Helper()
		f.Eventually("a wake-up for "+what, func(context.Context) error {
			w := latest.Load()
			return expect(w != nil && seen(w), "the last one saw %+v", w)
		})
	}
}

// There is no resync, so a decision is only as current as the wake-up for each of its inputs.
func TestEachInputOfADecisionWakesItsNode(t *testing.T) {
	f := withoutManager(t, 0, nil)
	// No controller of Kubernetes' writes to a pod on a node that does not exist, for a while.
	node := f.Namespace + "-absent"
	_, wakesWith := f.followWakeUps(node)

	volume := objects.Volume{Namespace: f.Namespace, Name: "data", Driver: f.Namespace + ".late.test"}
	workload := f.Workload("web", volume)
	template := workload.Deployment().Spec
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: "web"},
		Spec:       appsv1.ReplicaSetSpec{Selector: template.Selector, Template: template.Template},
	}
	set.Spec.Template.Spec.NodeName = node
	f.Create(set)
	wakesWith("the pod", func(w *cluster.Workload) bool { return w.Unresolved == "claim data is missing" && !w.ParentUnknown })
	f.Create(volume.Claim())
	wakesWith("its claim", func(w *cluster.Workload) bool { return contains(w.Unresolved, "PersistentVolume") == nil })
	f.Create(volume.PV())
	wakesWith("its volume", func(w *cluster.Workload) bool { return len(w.Mounts) == 1 })
	f.Create(objects.CSIDriver(volume.Driver, false))
	wakesWith("its driver", func(w *cluster.Workload) bool { return w.Mounts[0].SkipsAttach })
	patch := []byte(`{"metadata":{"ownerReferences":[` +
		`{"apiVersion":"example.com/v1","kind":"Rollout","name":"web","uid":"rollout","controller":true}]}}`)
	_, err := shared.Client.AppsV1().ReplicaSets(f.Namespace).Patch(t.Context(), set.Name,
		k8stypes.MergePatchType, patch, metav1.PatchOptions{})
	must(t, err)
	wakesWith("its owner's owner", func(w *cluster.Workload) bool { return w.Parent != nil && w.Parent.Kind == "Rollout" })
}

func TestADeploymentsReplicaSetCanSlowItsPodsDown(t *testing.T) {
	f := withoutManager(t, 0, nil)
	node := f.Namespace + "-absent"
	_, wakesWith := f.followWakeUps(node)
	deployment := f.Workload("web", objects.Volume{Namespace: f.Namespace, Name: "data"}).Deployment()
	deployment.Spec.Template.Spec.NodeName = node
	f.Create(deployment)
	var set string
	wakesWith("the pod", func(w *cluster.Workload) bool {
		set = w.Controller.Name
		return true
	})
	_, err := shared.Client.AppsV1().ReplicaSets(f.Namespace).Patch(t.Context(), set, k8stypes.MergePatchType,
		fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"pod-terminating"}}}`, types.TriggerAnnotation), metav1.PatchOptions{})
	must(t, err)
	wakesWith("the annotation", func(w *cluster.Workload) bool { return w.OwnersTrigger == cluster.TriggerPodTerminating })
}

func TestAnOptInOnAnOperatorsObjectIsReadBeforeAnyOutage(t *testing.T) {
	f := withoutManager(t, 0, nil)
	node := f.Namespace + "-absent"
	store, wakesWith := f.followWakeUps(node)
	owner, resource := f.serveKind("wakes.example.com", "Archive", "letters")
	f.annotate(resource, f.Namespace, owner.GetName(), "true")
	pod := f.Workload("db", objects.Volume{Namespace: f.Namespace, Name: "data"}).Pod()
	pod.Spec.NodeName, pod.OwnerReferences = node, []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
	f.Create(pod)
	wakesWith("the pod", func(w *cluster.Workload) bool { return !w.OptedIn })
	store.RefreshCustomOwners(t.Context(), true)
	wakesWith("its owner", func(w *cluster.Workload) bool { return w.OptedIn })
}
