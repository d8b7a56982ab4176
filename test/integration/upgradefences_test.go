package integration

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/bmctest"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// storeOutage powers the dying node off, stores a file's objects as its outage, and checks that each opens whole.
func (f *fixture) storeOutage(file string, fits ...string) {
	f.t.Helper()
	t, ctx := f.t, f.t.Context()
	f.dying.PowerOff()
	f.Eventually("Kubernetes to notice", f.NodeReady(f.dying, corev1.ConditionUnknown))
	node, err := admin.LiveNode(ctx, f.dying.Name)
	must(t, err)
	lease, err := admin.LiveLease(ctx, f.dying.Name)
	must(t, err)
	content, err := os.ReadFile(filepath.Join("testdata", "v1alpha1-fences", file))
	must(t, err)
	fit := strings.NewReplacer(append(fits, "NODE", node.Name, "OBJECT", string(node.UID), "BOOT", node.BootID, "MACHINE", node.SystemUUID,
		"HEARTBEAT", lease.Renewed.UTC().Format(metav1.RFC3339Micro))...)
	for _, old := range parse(t, fit.Replace(string(content))) {
		f.store(old)
		var read metav1.Object
		switch old.GetKind() {
		case "FenceDevice":
			read, err = admin.LiveDevice(ctx, old.GetName())
		case "NodeWatchdog":
			read, err = admin.LiveWatchdog(ctx, old.GetName())
		default:
			read, err = record(ctx, node.Name)
		}
		must(t, err)
		opensWhole(t, old, read)
	}
}

func TestAMachineThatTheSecondReleaseLeftOffIsPoweredOn(t *testing.T) {
	f := exclusiveFixture(t, 2, usual)
	d := (&device{Redfish: bmctest.NewRedfish(t, f.dying.SystemUUID), f: f, name: f.dying.Name}).switches(f.dying)
	d.setPassword(d.Password)
	d.SetPower(bmc.Off)
	t.Cleanup(func() { must(t, deviceObjects().Delete(context.Background(), d.name, metav1.DeleteOptions{})) })
	f.storeOutage("off.yaml", "ADDRESS", d.Address, "BUNDLE", strconv.Quote(string(d.CABundle)))
	f.start()
	f.Eventually("the node to be back", d.got("On"), completed(f.dying), d.is("Verified"))
}

func TestALeaseThatTheSecondReleaseRevokedGivesItsProof(t *testing.T) {
	f := exclusiveFixture(t, 3, usual)
	f.set(settings.NameTrigger, string(settings.NodeNotReady))
	pod, _ := f.database("db", nodeOffDriver)
	f.storeOutage("revoked.yaml", "FIRST", f.Nodes[1].Name, "SECOND", f.Nodes[2].Name)
	f.options.WatchdogNodes = labels.Everything()
	f.start()
	f.Eventually("the pod to move", because(pod, reason.Recovered))
	if proofs := f.entry(pod).Proofs; !slices.Equal(proofs, []v1alpha1.Proof{v1alpha1.ProofWatchdog}) {
		t.Errorf("the proofs are %v", proofs)
	}
}
