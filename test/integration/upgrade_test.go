package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/attacher"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func ours(resource string) schema.GroupVersionResource {
	return v1alpha1.GroupVersion.WithResource(resource)
}

func parse(t *testing.T, documents string) (all []*unstructured.Unstructured) {
	t.Helper()
	for document := range strings.SplitSeq(documents, "\n---\n") {
		object := &unstructured.Unstructured{}
		must(t, yaml.Unmarshal([]byte(document), &object.Object))
		if object.Object != nil {
			all = append(all, object)
		}
	}
	return all
}

// store creates the object with its status.
func (f *fixture) store(object *unstructured.Unstructured) {
	f.t.Helper()
	created := object.DeepCopy()
	created.SetResourceVersion("")
	f.Create(created)
	created.Object["status"] = object.Object["status"]
	_, err := shared.Dynamic.Resource(ours(strings.ToLower(object.GetKind())+"s")).Namespace(object.GetNamespace()).
		UpdateStatus(f.t.Context(), created, metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict})
	must(f.t, err)
}

// opensWhole fails unless what was read, as this release's type, has every field that was stored.
func opensWhole(t *testing.T, stored *unstructured.Unstructured, read metav1.Object) {
	t.Helper()
	encoded, err := json.Marshal(read)
	must(t, err)
	got := parse(t, string(encoded))[0]
	for _, field := range []string{"value", "spec", "status"} {
		if diff := cmp.Diff(stored.Object[field], got.Object[field]); diff != "" {
			t.Errorf("the %s of %s %s (-stored +read):\n%s", field, stored.GetKind(), stored.GetName(), diff)
		}
	}
}

// The objects in testdata/v1alpha1 were dumped from a cluster in the middle of a failover. Only what
// identifies the node, the pods and the attachment is changed, to fit this cluster.
func TestWhatTheFirstReleaseStoredOpensWholeAndItsFailoverIsFinished(t *testing.T) {
	f := exclusiveFixture(t, 3, nil)
	ctx := t.Context()
	f.Nodes, f.dying = f.Nodes[1:], f.Nodes[1]
	pod, volume := f.database("db", detachDriver)
	waiting, _ := f.database("off", nodeOffDriver)
	f.Nodes = append(f.Nodes, shared.Kubelets.Node(f.Namespace+"-node-0"))

	shared.Attacher.SetMode(volume.VolumeHandle(), attacher.DetachHangs)
	f.dying.Partition()
	f.Eventually("the eviction", f.Terminating(pod), f.Terminating(waiting))
	f.taint(f.dying, "unmoor.io/failed-over")
	attachment, err := shared.Client.StorageV1().VolumeAttachments().Patch(ctx, volume.AttachmentName(f.dying.Name),
		k8stypes.StrategicMergePatchType, []byte(`{"metadata":{"finalizers":["unmoor.io/hold"]}}`), metav1.PatchOptions{})
	must(t, err)
	must(t, shared.Delete(ctx, attachment))
	node, err := admin.LiveNode(ctx, f.dying.Name)
	must(t, err)
	lease, err := admin.LiveLease(ctx, f.dying.Name)
	must(t, err)

	fit := strings.NewReplacer(
		"t1-stored", f.Namespace,
		"a9feb348-2f7e-467a-ba6f-629a294cd36d", string(node.UID),
		"c35de9cd-79c5-4dfb-8a9a-bb8985a521a4", node.BootID,
		"2026-12-29T06:01:26.517555Z", lease.Renewed.UTC().Format(metav1.RFC3339Micro),
		"2026-12-29T06:01:26Z", node.StatusHeartbeat.UTC().Format(time.RFC3339),
		"f40dbf0e-09e3-4c9e-ae02-91bef05e0dd9", string(pod.UID),
		"6f4ec1f0-7612-4c99-8a0f-0bcb129f0694", string(waiting.UID),
		"csi-86703a15f4989500ac9025de4d8a9516b66f997529346a5581c42475a17c6fa0", attachment.Name,
		"a75cbb56-9faf-45d2-8ff3-78a9a1425671", string(attachment.UID),
	)
	load := func(file string) []*unstructured.Unstructured {
		content, err := os.ReadFile(filepath.Join("testdata", "v1alpha1", file))
		must(t, err)
		all := parse(t, fit.Replace(string(content)))
		for _, object := range all {
			f.store(object)
		}
		return all
	}
	f.writeConfigMap("nodeDownPodDeletionPolicy: delete-statefulset-pod\nnode-down-delay: 20\n")
	oldSettings, records, requests := load("settings.yaml"), load("nodefailovers.yaml"), load("requests.yaml")

	stored, err := admin.LiveSettings(ctx)
	must(t, err)
	for _, old := range oldSettings {
		opensWhole(t, old, stored.Find(old.GetName()))
	}
	for i, old := range records {
		read, err := record(ctx, fmt.Sprint(f.Namespace, "-node-", i))
		must(t, err)
		opensWhole(t, old, read)
	}
	for _, old := range requests {
		read, err := admin.LiveRequest(ctx, f.Namespace, old.GetName())
		must(t, err)
		opensWhole(t, old, read)
	}

	f.start()
	shared.Attacher.SetMode(volume.VolumeHandle(), attacher.Normal)
	f.Eventually("the failover to be finished", because(pod, reason.Recovered), because(waiting, reason.NodeNotKnownOff))
	f.dying.Heal()
	requestEnded := func(ctx context.Context) error {
		request, err := admin.LiveRequest(ctx, f.Namespace, "running")
		return errors.Join(err, expect(!request.Open(), "the request is open"))
	}
	f.Eventually("the marks to go, and the request to end",
		completed(f.dying), f.tainted(f.dying, types.FailedOverTaint, false), requestEnded)
	for _, old := range oldSettings {
		value, _, _ := unstructured.NestedString(old.Object, "status", "understood")
		f.Eventually("the Setting to keep its value", understood(settings.Name(old.GetName()), value))
	}
	finished, err := record(ctx, f.Namespace+"-node-0")
	must(t, err)
	opensWhole(t, records[0], finished)
	must(t, f.prints(true, []string{"history", f.Namespace + "-node-0"}, "first-0", "Confirmed off by admin")(ctx))
}
