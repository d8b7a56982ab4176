package integration

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// formerTimeout is the Setting as commit 893abfc stored it.
const formerTimeout = `
apiVersion: unmoor.io/v1alpha1
kind: Setting
metadata: {name: self-fence-timeout, namespace: unmoor-system}
value: 15s
status:
  applied: true
  understood: 15s
  conditions:
  - {type: Applied, status: "True", reason: Understood, message: The value is in force., observedGeneration: 1,
    lastTransitionTime: "2026-12-29T06:01:11Z"}
`

func TestATimeoutThatNobodyChoseFollowsTheNewDefault(t *testing.T) {
	const name = settings.NameSelfFenceTimeout
	storeAs := func(f *fixture, writer string) {
		old := parse(f.t, formerTimeout)[0]
		created, err := settingObjects().Create(f.t.Context(), old, metav1.CreateOptions{FieldManager: writer})
		must(f.t, err)
		created.Object["status"] = old.Object["status"]
		_, err = settingObjects().UpdateStatus(f.t.Context(), created, metav1.UpdateOptions{})
		must(f.t, err)
	}
	for what, c := range map[string]struct {
		before func(*fixture)
		want   string
	}{
		"the manager created it": {func(f *fixture) { storeAs(f, "unmoor") }, "auto"},
		"kubectl created it":     {func(f *fixture) { storeAs(f, "kubectl-create") }, "15s"},
		"Git applied the same value": {func(f *fixture) {
			storeAs(f, "unmoor")
			must(f.t, applyServerSide(f.t.Context(), name, settingManifest(name, `"15s"`)))
		}, "15s"},
		"the chart names it": {func(f *fixture) {
			storeAs(f, "unmoor")
			f.writeConfigMap("self-fence-timeout: 15s\n")
		}, "15s"},
		"a command changed it, and changed it back": {func(f *fixture) {
			storeAs(f, "unmoor")
			for _, value := range []string{"30s", "15s"} {
				stored, err := admin.LiveSettings(f.t.Context())
				must(f.t, err)
				setting := stored.Find(string(name))
				setting.Value = settings.JSON(value)
				_, err = admin.SaveSettingValue(f.t.Context(), setting)
				must(f.t, err)
			}
		}, "15s"},
		"a command created it before any manager ran": {func(f *fixture) {
			setting := &v1alpha1.Setting{ObjectMeta: metav1.ObjectMeta{Name: string(name)}, Value: settings.JSON("15s")}
			_, err := admin.SaveSettingValue(f.t.Context(), setting)
			must(f.t, err)
		}, "15s"},
	} {
		t.Run(what, func(t *testing.T) {
			f := withoutManager(t, 0, nil)
			c.before(f)
			f.start()
			knowsDefault := settingIs(name, func(s v1alpha1.SettingStatus) error {
				return expect(s.Default == "auto", "its status has the default %q", s.Default)
			})
			f.Eventually("the manager to be done with it", settled, knowsDefault, understood(name, c.want))
		})
	}
}

func TestATestAndAResetReachTheOtherNodesAndTheHistory(t *testing.T) {
	manifest := filepath.Join(t.TempDir(), "watchdog.yaml")
	must(t, os.WriteFile(manifest, rendered(t, "watchdog.yaml", "agent.enabled=true,agent.watchdog.enabled=true"), 0o600))
	must(t, shared.Apply(t.Context(), manifest))
	t.Cleanup(func() { must(t, admin.DeleteWatchdogs(context.Background())) })
	f := withoutManager(t, 2, usual)
	f.options.WatchdogNodes = labels.Everything()
	f.start()
	hardware := v1alpha1.WatchdogHardware{Model: f.Namespace, Firmware: "2.1", Driver: "iTCO_wdt"}
	for _, node := range f.Nodes {
		f.agentReports(node, func(w *v1alpha1.NodeWatchdog) {
			w.Status.State, w.Status.Hardware = v1alpha1.WatchdogDisarmed, hardware
		})
	}
	f.Eventually("check to ask for a test",
		f.prints(true, []string{"check"}, "is untested on 2 nodes", "unmoor fence "+f.dying.Name+" --test"))
	f.Eventually("a test to be stored", func(ctx context.Context) error {
		w, err := admin.LiveWatchdog(ctx, f.dying.Name)
		if err != nil {
			return err
		}
		now := metav1.NowMicro()
		result := v1alpha1.FenceResult{RequestedAt: now, FinishedAt: now, Succeeded: true}
		w.Spec.Test = &v1alpha1.WatchdogTest{Hardware: hardware, FenceResult: result}
		return admin.SaveWatchdogSpec(ctx, w)
	})
	f.Eventually("it to count for both", f.prints(true, []string{"check"}, "is tested on 2 nodes", "It reset "+f.dying.Name))

	records := func(want int) await.Condition {
		return func(ctx context.Context) error {
			all, err := admin.LiveRecords(ctx, f.dying.Name)
			return errors.Join(err, expect(len(all) == want, "the node has %d records", len(all)))
		}
	}
	reset := func(lease v1alpha1.PublicKey) {
		f.agentReports(f.dying, func(w *v1alpha1.NodeWatchdog) {
			w.Status.LastReset = &v1alpha1.WatchdogReset{Lease: lease, BootID: "old", BootedAt: metav1.Now(), Confirmed: true}
		})
	}
	reset("first")
	f.Eventually("the reset to show", records(1), oneEvent(metav1.NamespaceDefault, f.dying.Name, reason.MachineReset),
		f.prints(true, []string{"history", f.dying.Name}, "Completed", "The watchdog reset the machine"))

	f.set(settings.NameHistoryRetention, "0")
	f.Eventually("its record to expire", records(0))
	must(t, f.manager.stop())
	f.set(settings.NameHistoryRetention, "1d")
	f.set(settings.NameSelfFenceTimeout, "42s")
	f.start()
	f.Eventually("the next manager to have looked at the node", watchdogMatches(f.dying, func(w *v1alpha1.NodeWatchdog) bool {
		return w.Spec.SelfFenceTimeout.Duration == 42*time.Second
	}))
	must(t, records(0)(t.Context()))
}
