package integration

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// The tests in this file write the statuses themselves, with an agent's permissions. test/e2e has real agents.

func agentOn(t *testing.T, node *kubelet.Node) *datastore.Client {
	t.Helper()
	config := rest.CopyConfig(shared.Config())
	config.Impersonate = rest.ImpersonationConfig{
		UserName: "system:serviceaccount:" + types.DefaultNamespace + ":unmoor-agent",
		Extra:    map[string][]string{"authentication.kubernetes.io/node-name": {node.Name}},
	}
	client, err := datastore.NewClient(config, types.DefaultNamespace)
	must(t, err)
	return client
}

func editWatchdog(ctx context.Context, agent *datastore.Client, node *kubelet.Node, edit func(*v1alpha1.NodeWatchdog)) error {
	w, err := agent.LiveWatchdog(ctx, node.Name)
	if w == nil {
		return errors.Join(err, errors.New("the node has no NodeWatchdog"))
	}
	edit(w)
	_, err = agent.SaveWatchdogStatus(ctx, w)
	return err
}

func (f *fixture) agentReports(node *kubelet.Node, edit func(*v1alpha1.NodeWatchdog)) {
	f.t.Helper()
	agent := agentOn(f.t, node)
	f.Eventually("the agent's write", func(ctx context.Context) error { return editWatchdog(ctx, agent, node, edit) })
}

func watchdogMatches(node *kubelet.Node, match func(*v1alpha1.NodeWatchdog) bool) await.Condition {
	return func(ctx context.Context) error {
		w, err := admin.LiveWatchdog(ctx, node.Name)
		return errors.Join(err, expect(match(w), "the NodeWatchdog is %+v", w))
	}
}

func needed(want bool) func(*v1alpha1.NodeWatchdog) bool {
	return func(w *v1alpha1.NodeWatchdog) bool {
		return w != nil && w.Spec.Needed == want && len(w.Spec.Voters) == 3
	}
}

func TestTheManagersSideOfAWatchdog(t *testing.T) {
	const key = "lease"
	manifest := filepath.Join(t.TempDir(), "watchdog.yaml")
	must(t, os.WriteFile(manifest, rendered(t, "watchdog.yaml", "agent.enabled=true,agent.watchdog.enabled=true"), 0o600))
	must(t, shared.Apply(t.Context(), manifest))
	f := withoutManager(t, 3, usual)
	f.options.WatchdogNodes = labels.Everything()
	f.start()
	f.set(settings.NameTrigger, string(settings.NodeNotReady))
	for _, node := range f.Nodes {
		stored, err := admin.LiveNode(t.Context(), node.Name)
		must(t, err)
		f.agentReports(node, func(w *v1alpha1.NodeWatchdog) {
			w.Status = v1alpha1.NodeWatchdogStatus{State: v1alpha1.WatchdogDisarmed, BootID: stored.BootID, UntestedAllowed: true}
			w.Status.Voter = &v1alpha1.Voter{Key: v1alpha1.PublicKey(node.Name)}
		})
	}
	f.Eventually("an agent to be kept from another node's status", func(ctx context.Context) error {
		err := editWatchdog(ctx, agentOn(t, f.spare), f.dying, func(w *v1alpha1.NodeWatchdog) { w.Status.Serial++ })
		return expect(apierrors.IsForbidden(err), "its write gives: %v", err)
	})

	pod, _ := f.database("db", nodeOffDriver)
	f.Eventually("only the pod's node to need it", watchdogMatches(f.dying, needed(true)), watchdogMatches(f.spare, needed(false)))
	f.set(settings.NamePaused, "true")
	f.Eventually("a pause to disarm it", watchdogMatches(f.dying, needed(false)))
	f.set(settings.NamePaused, "false")
	f.agentReports(f.dying, func(w *v1alpha1.NodeWatchdog) {
		w.Status.State, w.Status.Lease = v1alpha1.WatchdogArmed, &v1alpha1.WatchdogLease{Key: key, LeaseTerms: w.Spec.LeaseTerms}
	})
	f.Eventually("check to show it",
		f.prints(true, []string{"check"}, "The watchdog is armed on 1 node: "+f.dying.Name), watchdogMatches(f.dying, needed(true)))

	table, err := shared.Client.Discovery().RESTClient().Get().
		AbsPath("apis", v1alpha1.GroupVersion.String(), v1alpha1.WatchdogsResource, f.dying.Name).
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(t.Context())
	must(t, err)
	for _, voter := range f.Nodes[1:] {
		must(t, contains(string(table), voter.Name))
	}

	view := agentOn(t, f.spare).WatchWatchdogs(f.spare.Name, func() {})
	go view.Run(t.Context())
	before, err := admin.LiveWatchdog(t.Context(), f.dying.Name)
	must(t, err)
	f.dying.PowerOff()
	f.Eventually("the voters to see the revocation, and only that", because(pod, reason.AwaitingReset), func(context.Context) error {
		all := view.CachedRevocations()
		return expect(len(all) == 1 && all[0].Revoked(), "they see %+v", all)
	})
	before.Status.Lease = nil
	if _, err := agentOn(t, f.dying).SaveWatchdogStatus(t.Context(), before); !apierrors.IsConflict(err) {
		t.Fatalf("a disarming that was on its way gives: %v", err)
	}

	for _, voter := range f.Nodes[1:] {
		f.agentReports(voter, func(w *v1alpha1.NodeWatchdog) { w.Status.ExpiredLeases = []v1alpha1.PublicKey{key} })
	}
	f.Eventually("the pod to move", because(pod, reason.Recovered))
	if proofs := f.entry(pod).Proofs; !slices.Equal(proofs, []v1alpha1.Proof{v1alpha1.ProofWatchdog}) {
		t.Errorf("the proofs are %v", proofs)
	}

	must(t, f.manager.stop())
	f.options.WatchdogNodes = nil
	f.start()
	for _, node := range f.Nodes {
		f.Eventually("a manager with watchdogs off to disarm them",
			watchdogMatches(node, func(w *v1alpha1.NodeWatchdog) bool { return w == nil }))
	}
}
