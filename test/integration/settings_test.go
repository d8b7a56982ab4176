package integration

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/rest"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/test/install"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func (f *fixture) writeConfigMap(content string) {
	f.t.Helper()
	data := map[string]string{types.DefaultSettingKey: content}
	_, err := shared.Client.CoreV1().ConfigMaps(types.DefaultNamespace).Apply(f.t.Context(),
		applycorev1.ConfigMap(types.DefaultSettingConfigMap, types.DefaultNamespace).WithData(data),
		metav1.ApplyOptions{FieldManager: "test"})
	must(f.t, err)
}

// settingIs checks a Setting's status once the manager has seen its present value.
func settingIs(name settings.Name, check func(v1alpha1.SettingStatus) error) await.Condition {
	return func(ctx context.Context) error {
		stored, err := admin.LiveSettings(ctx)
		setting := stored.Find(string(name))
		if err != nil || setting == nil {
			return errors.Join(err, errors.New("there is no Setting "+string(name)))
		}
		applied := meta.FindStatusCondition(setting.Status.Conditions, v1alpha1.SettingApplied)
		if applied == nil || applied.ObservedGeneration != setting.Generation {
			return errors.New("the status of " + string(name) + " is out of date")
		}
		return check(setting.Status)
	}
}

func understood(name settings.Name, want string) await.Condition {
	return settingIs(name, func(s v1alpha1.SettingStatus) error {
		return expect(s.Applied && s.Understood == want, "%s has the status %+v", name, s)
	})
}

func settingSays(name settings.Name, condition string, parts ...string) await.Condition {
	return settingIs(name, func(s v1alpha1.SettingStatus) error {
		found := meta.FindStatusCondition(s.Conditions, condition)
		if found == nil {
			return errors.New(string(name) + " has no condition " + condition)
		}
		return contains(found.Message, parts...)
	})
}

func anEvent(name string, why reason.Reason) await.Condition {
	return func(ctx context.Context) error {
		count, err := eventCount(ctx, types.DefaultNamespace, name, string(why))
		return errors.Join(err, expect(count > 0, "%s has no Event %s", name, why))
	}
}

func TestSettingsAreCreatedAndReadAsTyped(t *testing.T) {
	f := withoutManager(t, 0, nil)
	f.start()
	for _, d := range settings.Table {
		f.Eventually("the default of "+string(d.Name), understood(d.Name, d.Default))
	}
	for _, c := range []struct {
		name        settings.Name
		typed, want string
	}{
		{settings.NamePaused, `true`, "true"},
		{settings.NameDryRun, `" Enabled "`, "true"},
		{settings.NameMaxTerminationWait, `600`, "10m"},
		{settings.NameControllerBlacklist, `["apps/StatefulSet", "sts"]`, "apps/statefulset,statefulset"},
		{settings.NameDriverFencing, `{"a.csi.test": "Detach"}`, "a.csi.test=detach"},
	} {
		must(t, install.Set(t.Context(), shared.ControlPlane, c.name, json.RawMessage(c.typed)))
		f.Eventually(c.typed+" to be understood", understood(c.name, c.want))
	}

	f.set(settings.NameDryRun, "ture")
	f.set("dryrun", "true")
	f.Eventually("the refusals", settingSays(settings.NameDryRun, v1alpha1.SettingApplied, `"ture"`, `nearest is "true"`),
		settingSays("dryrun", v1alpha1.SettingApplied, `"dry-run"`), anEvent("dry-run", reason.InvalidSetting))

	must(t, settingObjects().Delete(t.Context(), string(settings.NamePaused), metav1.DeleteOptions{}))
	f.Eventually("a deleted Setting to come back", understood(settings.NamePaused, "true"))
}

func TestDeletingASettingNeverAllowsMore(t *testing.T) {
	f := withoutManager(t, 0, nil)
	f.writeConfigMap("dry-run: false\nnode-down-pod-deletion-policy: delete-both-statefulset-and-deployment-pod\n")
	f.start()
	f.Eventually("the ConfigMap's values",
		understood(settings.NamePolicy, string(settings.DeleteBoth)), understood(settings.NameDryRun, "false"))
	f.set(settings.NameDryRun, "true")
	f.set(settings.NameNamespaceBlacklist, "vault")
	f.set(settings.NamePolicy, string(settings.DeleteStatefulSetPod))
	restricted := []await.Condition{understood(settings.NameDryRun, "true"), understood(settings.NameNamespaceBlacklist, "vault")}
	f.Eventually("the edits", append(restricted, understood(settings.NamePolicy, string(settings.DeleteStatefulSetPod)))...)

	must(t, f.manager.stop())
	must(t, settingObjects().DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	stored, err := admin.LiveSettings(t.Context())
	must(t, err)
	if cfg := settings.Load(stored); !cfg.DryRun || cfg.Selecting() {
		t.Errorf("until they are back, the settings read as %+v", cfg)
	}
	f.start()
	f.Eventually("them to come back", append(restricted, understood(settings.NamePolicy, string(settings.DoNothing)),
		settingSays(settings.NameDryRun, v1alpha1.SettingWarning, "unmoor settings set dry-run false"),
		anEvent(string(settings.NameDryRun), "Restored"))...)
	f.Consistently(aWhile, "the ConfigMap to leave them so", restricted...)
}

func TestASettingThatCannotBeRememberedSaysSo(t *testing.T) {
	f := withoutManager(t, 0, nil)
	f.start()
	f.Eventually("the defaults", understood(settings.NameDryRun, "false"))
	f.manager.before(http.MethodPut, "/configmaps/"+types.LastSettingsConfigMap, func() error { return errors.New("over quota") })
	f.set(settings.NameDryRun, "true")
	f.Eventually("the warning",
		understood(settings.NameDryRun, "true"), settingSays(settings.NameDryRun, v1alpha1.SettingWarning, "over quota"))
}

func TestANewInstallAppliesEveryValueThatItWasGiven(t *testing.T) {
	f := withoutManager(t, 0, nil)
	f.writeConfigMap("dry-run: true\n")
	f.start()
	f.Eventually("the dry run", understood(settings.NameDryRun, "true"))
	f.set(settings.NameDryRun, "false")
	f.Eventually("it to go live", understood(settings.NameDryRun, "false"))

	must(t, f.manager.stop())
	configMaps := shared.Client.CoreV1().ConfigMaps(types.DefaultNamespace)
	must(t, configMaps.Delete(t.Context(), types.DefaultSettingConfigMap, metav1.DeleteOptions{}))
	f.writeConfigMap("dry-run: true\n")
	stored, err := admin.LiveSettings(t.Context())
	must(t, err)
	if len(settings.Load(stored).Problems) == 0 {
		t.Error("a failover could start before the new values are applied")
	}
	f.start()
	f.Eventually("the dry run again", understood(settings.NameDryRun, "true"))
}

func TestSettingsWarnBeforeAnOutage(t *testing.T) {
	f := alone(t, 0, values{settings.NameControllerBlacklist: "StatefulSet, StatefulSte"})
	f.Eventually("the warning about the kind", understood(settings.NameControllerBlacklist, "statefulset,statefulste"),
		settingSays(settings.NameControllerBlacklist, v1alpha1.SettingWarning, "no kind statefulste,"))

	f.Volume(objects.Volume{Name: "data", Driver: "new.csi.test", AccessMode: corev1.ReadWriteOnce})
	f.Eventually("the warning about the driver", anEvent(string(settings.NameDriverFencing), reason.NoFencing),
		settingSays(settings.NameDriverFencing, v1alpha1.SettingWarning, "new.csi.test=METHOD"),
		settingSays(settings.NamePolicy, v1alpha1.SettingWarning, "new.csi.test"))

	f.set(settings.NameDriverFencing, "*=node-off")
	f.Eventually("it to go", settingIs(settings.NameDriverFencing, func(s v1alpha1.SettingStatus) error {
		return expect(meta.FindStatusCondition(s.Conditions, v1alpha1.SettingWarning) == nil, "it is still there")
	}))
}

func TestTheConfigMapAppliesChangesAndKeepsEditsByHand(t *testing.T) {
	f := withoutManager(t, 0, nil)
	f.writeConfigMap("nodeDownPodDeletionPolicy: delete-statefulset-pod\nnode-down-delay: 20\n")
	f.start()
	applied := func(ctx context.Context) error {
		stored, err := admin.LiveSettings(ctx)
		problems := settings.Load(stored).Problems
		return errors.Join(err, expect(len(problems) == 0, "%v", problems))
	}
	f.Eventually("the ConfigMap's values",
		understood(settings.NamePolicy, "delete-statefulset-pod"), understood(settings.NameNodeDownDelay, "20s"), applied)

	f.set(settings.NameNodeDownDelay, "1m")
	must(t, f.manager.stop())
	f.writeConfigMap("nodeDownPodDeletionPolicy: delete-deployment-pod\nnode-down-delay: 20s\n")
	f.start()
	f.Eventually("only the changed key to be applied",
		applied, understood(settings.NamePolicy, "delete-deployment-pod"), understood(settings.NameNodeDownDelay, "1m"))

	must(t, settingObjects().Delete(t.Context(), string(settings.NameNodeDownDelay), metav1.DeleteOptions{}))
	f.Eventually("a deleted Setting to keep the edit too", understood(settings.NameNodeDownDelay, "1m"), applied)

	f.writeConfigMap("nodeDownPodDeletionPolicy: do-nothing\nnode-down-delay: -1\n")
	f.Eventually("the whole ConfigMap to be refused", anEvent(types.DefaultSettingConfigMap, reason.InvalidSetting),
		settingSays(settings.NamePolicy, v1alpha1.SettingWarning, "line 2", `"-1" is negative`),
		understood(settings.NamePolicy, "delete-deployment-pod"))
}

func TestApplyReturnsWhenTheManagerHasReadItsLastWrite(t *testing.T) {
	f := alone(t, 0, nil)
	f.Eventually("the manager to have read the settings", understood(settings.NamePaused, "false"))
	// The file does not name paused, which apply sets before its values and clears after them.
	f.manager.before(http.MethodPut, "/settings/paused/status", func() error {
		time.Sleep(time.Second)
		return nil
	})
	stdout, stderr, code := command(t, "dry-run: true\nnode-down-delay: 1m\n", "settings", "apply", "-")
	if code != 0 || contains(stdout, "In force.") != nil {
		t.Fatalf("apply exits with %d and prints:\n%s%s", code, stderr, stdout)
	}
	must(t, understood(settings.NamePaused, "false")(t.Context()))
}

// gatedWatches holds back what the watches of Settings deliver while the gate is locked.
type gatedWatches struct {
	next http.RoundTripper
	gate *sync.RWMutex
}

func (g gatedWatches) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := g.next.RoundTrip(r)
	if err == nil && r.URL.Query().Has("watch") && strings.HasSuffix(r.URL.Path, "/settings") {
		response.Body = gatedBody{response.Body, g.gate}
	}
	return response, err
}

type gatedBody struct {
	io.ReadCloser
	gate *sync.RWMutex
}

func (b gatedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.gate.RLock()
	defer b.gate.RUnlock()
	return n, err
}

func TestAValueShowsAsAppliedOnlyOnceTheManagersCacheHasIt(t *testing.T) {
	f, gate, plain := withoutManager(t, 0, usual), &sync.RWMutex{}, managerConfig
	managerConfig = rest.CopyConfig(plain)
	managerConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return gatedWatches{next, gate} })
	defer func() { managerConfig = plain }()
	f.start()
	f.Eventually("the manager to settle", settled)

	gate.Lock()
	open := sync.OnceFunc(gate.Unlock)
	defer open()
	f.set(settings.NamePaused, "true")
	// This brings a pass, which reads the Settings from the API server.
	f.writeConfigMap("typo: 1")
	f.Eventually("the pass", settingSays(settings.NamePolicy, v1alpha1.SettingWarning, "typo"))
	f.Consistently(aWhile, "the pause to be pending", func(ctx context.Context) error {
		return expect(understood(settings.NamePaused, "true")(ctx) != nil, "it shows as applied")
	})
	open()
	f.Eventually("the pause", understood(settings.NamePaused, "true"))
}
