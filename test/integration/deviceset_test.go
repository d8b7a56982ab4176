package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/yaml"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/bmctest"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// bmcs returns one for each UUID. They have one account, which is in the Secret that has the fixture's name.
func (f *fixture) bmcs(uuids ...string) (all []*device, spec v1alpha1.FenceDeviceSetSpec) {
	for _, id := range uuids {
		d := &device{Redfish: bmctest.NewRedfish(f.t, id), f: f, name: f.Namespace}
		all, spec.Addresses = append(all, d), append(spec.Addresses, d.Address)
		d.Password, spec.CABundle = all[0].Password, spec.CABundle+string(d.CABundle)
	}
	all[0].setPassword(all[0].Password)
	spec.CredentialsSecretName = f.Namespace
	spec.NodeSelector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: corev1.LabelHostname, Operator: metav1.LabelSelectorOpIn}}
	for _, node := range f.Nodes {
		spec.NodeSelector.MatchExpressions[0].Values = append(spec.NodeSelector.MatchExpressions[0].Values, node.Name)
	}
	return all, spec
}

// createDeviceSet gives it the fixture's name.
func (f *fixture) createDeviceSet(spec v1alpha1.FenceDeviceSetSpec) {
	f.t.Helper()
	must(f.t, admin.SaveDeviceSet(f.t.Context(), &v1alpha1.FenceDeviceSet{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}, Spec: spec}))
	f.t.Cleanup(f.deleteDeviceSet)
}

// deleteDeviceSet does not leave the devices to the garbage collector, which takes up to 30 s to learn of a new kind.
func (f *fixture) deleteDeviceSet() {
	ctx := context.Background()
	sets := shared.Dynamic.Resource(ours(v1alpha1.DeviceSetsResource)).Namespace(types.DefaultNamespace)
	_ = sets.Delete(ctx, f.Namespace, metav1.DeleteOptions{})
	devices, err := admin.LiveDevices(ctx)
	must(f.t, err)
	for _, d := range devices {
		if owner := metav1.GetControllerOf(d); owner != nil && owner.Name == f.Namespace {
			_ = deviceObjects().Delete(ctx, d.Name, metav1.DeleteOptions{})
		}
	}
}

// deviceSetSays takes parts of the set as YAML.
func (f *fixture) deviceSetSays(parts ...string) await.Condition {
	return func(ctx context.Context) error {
		sets, err := admin.LiveDeviceSets(ctx)
		text, _ := yaml.Marshal(slices.DeleteFunc(sets, func(set *v1alpha1.FenceDeviceSet) bool { return set.Name != f.Namespace }))
		return errors.Join(err, contains(strings.Join(strings.Fields(string(text)), " "), parts...))
	}
}

// hasDevices holds if the node has a Ready device at each address, and no other.
func hasDevices(node *kubelet.Node, addresses ...string) await.Condition {
	return func(ctx context.Context) error {
		devices, err := admin.LiveDevices(ctx)
		var got []string
		for _, d := range devices {
			if d.Spec.NodeName == node.Name {
				got, err = append(got, d.Spec.Address), errors.Join(err, expect(d.Ready(), "%s is %+v", d.Name, d.Readiness()))
			}
		}
		return errors.Join(err, expect(slices.Equal(got, addresses), "%s has devices at %q", node.Name, got))
	}
}

func TestFenceDeviceSets(t *testing.T) {
	sideBySide(t, early, map[string]func(*fixture){
		"only the right machine is switched": func(f *fixture) {
			all, spec := f.bmcs(f.spare.SystemUUID, string(uuid.NewUUID()), f.dying.SystemUUID, "", f.Nodes[1].SystemUUID)
			spare, foreign, dying, dead, late := all[0], all[1], all[2].switches(f.dying), all[3], all[4]
			dead.SetHanging(true)
			spec.Addresses = append(spec.Addresses, "https://root:marker@bmc")
			relabel := func(value string) {
				f.editNode(f.Nodes[1], func(n *corev1.Node) { n.Labels["rack"] = value })
			}
			relabel("spare")
			spec.NodeSelector.MatchExpressions = append(spec.NodeSelector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: "rack", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"spare"}})
			f.createDeviceSet(spec)
			f.Eventually("the devices", hasDevices(f.dying, dying.Address), hasDevices(f.spare, spare.Address), hasDevices(f.Nodes[1]),
				f.deviceSetSays("devices: 2", "name: "+foreign.Address+" reason: NoNode", "name: addresses[5] reason: InvalidAddress"))
			// Its exit code depends on the other cases.
			check, _ := unmoor(f.t, "check")
			must(f.t, contains(check, "addresses with no node (NoNode)"))
			relabel("one")
			f.Eventually("the late node's device", hasDevices(f.Nodes[1], late.Address))

			pod, _ := f.database("db", nodeOffDriver)
			f.dying.Partition()
			f.Eventually("the recovery", because(pod, reason.Recovered), dying.got("ForceOff", "On"), spare.got(), foreign.got(), late.got())
		},
		"one written by hand wins": func(f *fixture) {
			all, spec := f.bmcs(f.dying.SystemUUID)
			f.createDeviceSet(spec)
			f.Eventually("the device", hasDevices(f.dying, all[0].Address), f.deviceSetSays("name: "+f.spare.Name+" reason: NoMachine"))
			own := f.device(f.dying)
			f.Eventually("the set's to go", hasDevices(f.dying, own.Address))
			must(f.t, deviceObjects().Delete(f.t.Context(), own.name, metav1.DeleteOptions{}))
			f.Eventually("it to come back", hasDevices(f.dying, all[0].Address))
		},
		"a wrong password reaches only two BMCs": func(f *fixture) {
			all, spec := f.bmcs(f.dying.SystemUUID, f.Nodes[1].SystemUUID, f.spare.SystemUUID)
			all[0].setPassword("wrong")
			f.createDeviceSet(spec)
			held := f.deviceSetSays("reason: Unauthorized", "reason: NotChecked")
			f.Eventually("the refusal", held)
			f.Consistently(3*aWhile, "the third to wait", held)
			all[0].setPassword(all[0].Password)
			f.Eventually("the new Secret to be tried", f.deviceSetSays("devices: 3", "AllNodesMatched"))
		},
		"a device that only reads outlives its Node": func(f *fixture) {
			all, spec := f.bmcs(f.dying.SystemUUID)
			spec.PowerOff = new(false)
			f.createDeviceSet(spec)
			f.Eventually("the device", hasDevices(f.dying, all[0].Address))
			must(f.t, f.prints(false, []string{"fence", f.dying.Name, "--yes"}, "only reads")(f.t.Context()))
			pod, volume := f.database("db", nodeOffDriver)
			f.stays(pod, reason.NodeNotKnownOff, volume)
			f.dying.PowerOff()
			must(f.t, shared.Client.CoreV1().Nodes().Delete(f.t.Context(), f.dying.Name, metav1.DeleteOptions{}))
			f.Consistently(aWhile, "the pod and the device to stay", f.untouched(pod, volume), hasDevices(f.dying, all[0].Address))
			all[0].SetPower(bmc.Off)
			// With no Node to edit, the replacement waits for Kubernetes' next look at the attachments, which comes once a minute.
			f.Timeout += time.Minute
			f.Eventually("the recovery", because(pod, reason.Recovered), all[0].got())
			f.Eventually("the device to go", hasDevices(f.dying))
		},
	})
}

func TestTheChartsValuesKeepFenceDeviceSets(t *testing.T) {
	f := inParallel(t, 0)
	configMaps := shared.Client.CoreV1().ConfigMaps(types.DefaultNamespace)
	declare := func(values string) *corev1.ConfigMap {
		var configMap corev1.ConfigMap
		must(t, yaml.UnmarshalStrict(rendered(t, "fencedevicesets.yaml", values), &configMap))
		return &configMap
	}
	// It names no Secret, so nothing is ever asked.
	value := func(name, field string) string {
		return fmt.Sprintf("fenceDeviceSets.%s.addresses={ipmi://127.0.0.1},fenceDeviceSets.%[1]s.%s", name, field)
	}
	f.Create(declare(value(f.Namespace, "powerOff=false")))
	t.Cleanup(func() {
		must(t, configMaps.Delete(context.Background(), types.DeviceSetsConfigMap, metav1.DeleteOptions{}))
	})
	f.Eventually("the set", f.deviceSetSays("powerOff: false", "reason: InvalidSecret"))

	changed := declare(value(f.Namespace, "afterFailover=StayOff"))
	changed.Data["typo"] = "adresses: []"
	_, err := configMaps.Update(t.Context(), changed, metav1.UpdateOptions{})
	must(t, err)
	f.Eventually("the change", f.deviceSetSays("afterFailover: StayOff"), f.manager.logged("entry typo of fenceDeviceSets is not applied"))

	delete(changed.Data, f.Namespace)
	_, err = configMaps.Update(t.Context(), changed, metav1.UpdateOptions{})
	must(t, err)
	f.Eventually("the set to go", func(ctx context.Context) error {
		sets, err := admin.LiveDeviceSets(ctx)
		return errors.Join(err, expect(len(sets) == 0, "there are %d sets", len(sets)))
	})
}
