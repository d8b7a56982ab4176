package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// inGit has values as people write them in YAML, none of them canonical or the default.
var inGit = map[settings.Name]string{
	settings.NameDryRun:             `true`,
	settings.NameNamespaceAllowlist: `["shop","Team-*"]`,
	settings.NameNodeDownDelay:      `90`,
	settings.NameTrigger:            `"NodeNotReady"`,
}

func settingManifest(name settings.Name, value string) []byte {
	const format = `{"apiVersion":"unmoor.io/v1alpha1","kind":"Setting","metadata":{"name":%q,"labels":{"app":"git"}},"value":%s}`
	return fmt.Appendf(nil, format, name, value)
}

// applyServerSide does not force, as kubectl does not.
func applyServerSide(ctx context.Context, name settings.Name, manifest []byte) error {
	_, err := settingObjects().Patch(ctx, string(name), k8stypes.ApplyPatchType, manifest, metav1.PatchOptions{FieldManager: "git"})
	return err
}

// applyClientSide sends the three-way patch that kubectl makes for a custom resource.
func applyClientSide(ctx context.Context, name settings.Name, manifest []byte) error {
	live, err := settingObjects().Get(ctx, string(name), metav1.GetOptions{})
	if err != nil {
		live = &unstructured.Unstructured{}
		if err = live.UnmarshalJSON(manifest); err == nil {
			_, err = settingObjects().Create(ctx, live, metav1.CreateOptions{FieldManager: "git"})
		}
		return err
	}
	current, err := json.Marshal(live)
	patch, errPatch := jsonmergepatch.CreateThreeWayJSONMergePatch(manifest, manifest, current)
	_, errSend := settingObjects().Patch(ctx, string(name), k8stypes.MergePatchType, patch, metav1.PatchOptions{FieldManager: "git"})
	return errors.Join(err, errPatch, errSend)
}

// settled waits until the manager has read every Setting, and owns none of their values.
func settled(ctx context.Context) error {
	ownedByManager := func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "unmoor" && e.Subresource == "" }
	stored, err := admin.LiveSettings(ctx)
	errs := []error{err}
	for _, name := range settings.Names() {
		setting := stored.Find(string(name))
		applied := report.NewSetting(stored, name).State == report.Applied
		errs = append(errs, expect(applied && !slices.ContainsFunc(setting.ManagedFields, ownedByManager), "%s is %+v", name, setting))
	}
	return errors.Join(errs...)
}

func settingVersions(t *testing.T) map[string]string {
	t.Helper()
	stored, err := admin.LiveSettings(t.Context())
	must(t, err)
	versions := map[string]string{}
	for _, setting := range stored.Settings {
		versions[setting.Name] = setting.ResourceVersion
	}
	return versions
}

func restrictsAsInGit(ctx context.Context) error {
	stored, err := admin.LiveSettings(ctx)
	cfg := settings.Load(stored)
	asInGit := cfg.DryRun && len(cfg.NamespaceAllowlist) == 2 && cfg.NodeDownDelay.Seconds() == 90
	return errors.Join(err, expect(asInGit, "the settings in force are %+v", cfg))
}

func TestSettingsFromGitMeetNoConflictAndAllowNoMoreWhenPruned(t *testing.T) {
	appliers := map[string]func(context.Context, settings.Name, []byte) error{"server-side": applyServerSide, "client-side": applyClientSide}
	for how, apply := range appliers {
		for _, managerFirst := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, manager first: %t", how, managerFirst), func(t *testing.T) {
				f := withoutManager(t, 0, nil)
				sync := func() {
					for name, value := range inGit {
						must(t, apply(t.Context(), name, settingManifest(name, value)))
					}
				}
				if !managerFirst {
					sync()
				}
				f.start()
				for range 2 {
					f.Eventually("the manager to settle", settled)
					sync()
					f.Eventually("the values to be in force", settled, restrictsAsInGit)
					before := settingVersions(t)
					sync()
					must(t, f.manager.stop())
					f.start()
					f.Eventually("a new manager to settle", settled)
					sync()
					if diff := cmp.Diff(before, settingVersions(t)); diff != "" {
						t.Fatalf("a sync or a restart has changed Settings:\n%s", diff)
					}

					if !managerFirst {
						must(t, f.manager.stop())
					}
					for name := range inGit {
						must(t, errors.Join(settingObjects().Delete(t.Context(), string(name), metav1.DeleteOptions{}), restrictsAsInGit(t.Context())))
					}
					if !managerFirst {
						f.start()
					}
					f.Eventually("the Settings to come back", func(ctx context.Context) error {
						must(t, restrictsAsInGit(ctx))
						return settled(ctx)
					}, understood(settings.NameTrigger, string(settings.PodTerminating)))
				}
			})
		}
	}
}

func TestAValueThatDiffersFromTheChartsIsShown(t *testing.T) {
	f := withoutManager(t, 0, nil)
	f.writeConfigMap("dryRun: true\npaused: false")
	f.start()
	f.Eventually("the chart's value", understood(settings.NameDryRun, "true"), settled)
	const text = "dry-run was changed after the chart had set it to true"
	f.Eventually("going live", f.prints(true, []string{"settings", "set", "dry-run", "false"}), settled)
	f.Eventually("both commands to show it", f.prints(true, []string{"settings", "list"}, text), f.prints(true, []string{"check"}, text))
	must(t, applyServerSide(t.Context(), settings.NameDryRun, settingManifest(settings.NameDryRun, "true")))
	if output, _ := unmoor(t, "settings", "list"); contains(output, "was changed") == nil {
		t.Errorf("the values are the same again, but:\n%s", output)
	}
}

func TestASettingOrDeviceInAnotherNamespaceIsRefused(t *testing.T) {
	f := inParallel(t, 0)
	var refusals []await.Condition
	for resource, manifest := range map[string]string{
		v1alpha1.SettingsResource: `{apiVersion: unmoor.io/v1alpha1, kind: Setting, metadata: {name: paused}, value: true}`,
		v1alpha1.DevicesResource: `{apiVersion: unmoor.io/v1alpha1, kind: FenceDevice, metadata: {name: a}, ` +
			`spec: {nodeName: a, address: "ipmi://a.invalid", credentialsSecretName: a}}`,
	} {
		refusals = append(refusals, func(ctx context.Context) error {
			dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
			_, err := shared.Dynamic.Resource(ours(resource)).Namespace(f.Namespace).Create(ctx, parse(t, manifest)[0], dryRun)
			return contains(fmt.Sprint(err), "only in the namespace "+types.DefaultNamespace)
		})
	}
	f.Eventually("the refusals", refusals...)
}
