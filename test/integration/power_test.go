package integration

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/dynamic"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/bmctest"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// device is a node's BMC, with its FenceDevice and Secret.
type device struct {
	*bmctest.Redfish
	f    *fixture
	name string
}

func deviceObjects() dynamic.ResourceInterface {
	return shared.Dynamic.Resource(ours(v1alpha1.DevicesResource)).Namespace(types.DefaultNamespace)
}

// device returns once it is Ready.
func (f *fixture) device(node *kubelet.Node) *device {
	f.t.Helper()
	d := &device{Redfish: bmctest.NewRedfish(f.t, node.SystemUUID), f: f, name: node.Name}
	d.setPassword(d.Password)
	d.create(d.name, node.Name)
	f.Eventually("the device to be Ready", d.is("Verified"))
	return d
}

func (d *device) create(name, node string) {
	d.f.t.Helper()
	d.f.Create(parse(d.f.t, fmt.Sprintf(`{apiVersion: unmoor.io/v1alpha1, kind: FenceDevice, metadata: {name: %s, namespace: %s},
spec: {nodeName: %s, address: %q, credentialsSecretName: %s, caBundle: %q}}`,
		name, types.DefaultNamespace, node, d.Address, d.name, d.CABundle))[0])
	// One may have been deleted by the test.
	d.f.t.Cleanup(func() { _ = deviceObjects().Delete(context.Background(), name, metav1.DeleteOptions{}) })
}

// setPassword ends it in a newline, as a file does.
func (d *device) setPassword(password string) {
	d.f.t.Helper()
	secrets := shared.Client.CoreV1().Secrets(types.DefaultNamespace)
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: d.name},
		StringData: map[string]string{"username": d.Username, "password": password + "\n"},
	}
	if _, err := secrets.Create(d.f.t.Context(), secret, metav1.CreateOptions{}); err != nil {
		_, err = secrets.Update(d.f.t.Context(), secret, metav1.UpdateOptions{})
		must(d.f.t, err)
	}
}

func (d *device) edit(field, value string) {
	d.f.t.Helper()
	patch := fmt.Appendf(nil, `{"spec":{%q:%q}}`, field, value)
	_, err := deviceObjects().Patch(d.f.t.Context(), d.name, k8stypes.MergePatchType, patch, metav1.PatchOptions{})
	must(d.f.t, err)
}

func (d *device) is(why string) await.Condition {
	return func(ctx context.Context) error {
		stored, err := deviceObjects().Get(ctx, d.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		var object v1alpha1.FenceDevice
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &object)
		return errors.Join(err, expect(object.Readiness().Reason == why, "the device is %+v", object.Readiness()))
	}
}

func (d *device) got(commands ...string) await.Condition {
	return func(context.Context) error {
		return expect(slices.Equal(d.Commands(), commands), "the device got %q", d.Commands())
	}
}

func TestReadyNamesWhatIsWrongWithADevice(t *testing.T) {
	f := inParallel(t, 2)
	d := f.device(f.dying)
	for _, c := range []struct{ field, wrong, right, why string }{
		{"address", "https://bmc.example", d.Address, "InvalidAddress"},
		{"caBundle", "", string(d.CABundle), "CertificateUntrusted"},
		{"credentialsSecretName", "other/secret", d.name, "InvalidSecret"},
		{"nodeName", "no-such-node", f.dying.Name, "NodeNotFound"},
		{"nodeName", f.spare.Name, f.dying.Name, "IdentityMismatch"},
	} {
		d.edit(c.field, c.wrong)
		f.Eventually(c.why, d.is(c.why))
		d.edit(c.field, c.right)
	}
	f.Eventually("it to be Ready", d.is("Verified"))
	d.setPassword("wrong")
	f.Eventually("the refusal", d.is("Unauthorized"))
	d.setPassword(d.Password)
	f.Eventually("the new Secret to be tried", d.is("Verified"))

	d.create(d.name+"-twin", f.dying.Name)
	f.Eventually("both to be refused", d.is("Duplicate"))
	must(t, deviceObjects().Delete(t.Context(), d.name+"-twin", metav1.DeleteOptions{}))
	f.Eventually("it to be Ready, with nothing switched", d.is("Verified"), d.got())
}

func TestPowerFence(t *testing.T) {
	sideBySide(t, early, map[string]func(*fixture){
		"powers off, releases, and powers on": func(f *fixture) {
			d := f.device(f.dying)
			pod, volume := f.database("db", unlistedDriver)
			d.OnCommand(func(resetType string) int {
				if resetType == "On" {
					d.SetPower(bmc.On)
				}
				return http.StatusNoContent
			})
			f.dying.Partition()
			f.Eventually("the command", d.got("ForceOff"), because(pod, reason.PoweringOff))
			d.SetPower(bmc.PoweringOff)
			f.Consistently(aWhile, "the pod to stay", f.untouched(pod, volume))
			d.SetPower(bmc.Off)
			f.Eventually("the recovery", because(pod, reason.Recovered), d.got("ForceOff", "On"),
				f.prints(true, []string{"history", f.dying.Name}, "Powered off through "+d.name, "Powered on again"))
		},
		"goes by the state, and not by a refused command": func(f *fixture) {
			d := f.device(f.dying)
			d.edit("afterFailover", "StayOff")
			f.Eventually("the change", d.is("Verified"))
			pod, volume := f.database("db", nodeOffDriver)
			d.OnCommand(func(string) int { return http.StatusConflict })
			f.dying.Partition()
			f.Eventually("a second try", d.got("ForceOff", "ForceOff"), f.untouched(pod, volume))
			d.SetPower(bmc.Off)
			f.Eventually("the recovery", because(pod, reason.Recovered), f.manager.logged("node "+f.dying.Name+" off, and leaves it off"))
			f.Consistently(aWhile, "no other command", func(context.Context) error {
				return expect(!slices.ContainsFunc(d.Commands(), func(c string) bool { return c != "ForceOff" }), "the device got %q", d.Commands())
			})
		},
		"checks the identity again": func(f *fixture) {
			d := f.device(f.dying)
			pod, volume := f.database("db", nodeOffDriver)
			d.SetUUID(string(uuid.NewUUID()))
			f.stays(pod, reason.FenceDeviceNotReady, volume)
			d.SetPower(bmc.Off)
			f.Consistently(2*aWhile, "another machine's Off to prove nothing", f.untouched(pod, volume), d.got())
		},
		"is not delayed by a dead device": func(f *fixture) {
			dead, other := f.device(f.dying), f.device(f.Nodes[1])
			held, _ := f.database("held", nodeOffDriver)
			second := f.Workload("db", f.Volume(objects.Volume{Name: "db", Driver: nodeOffDriver}))
			second.Nodes = []string{f.Nodes[1].Name, f.spare.Name}
			f.Create(second.StatefulSet())
			pod := f.AwaitRunning("db", f.Nodes[1])
			dead.SetHanging(true)
			f.dying.Partition()
			f.Eventually("the hold", because(held, reason.FenceDeviceNotReady))
			f.Nodes[1].Partition()
			f.Eventually("the other node's failover", because(pod, reason.Recovered), other.got("ForceOff", "On"), f.untouched(held))
		},
	})
}

func TestNoCommandReachesANodeThatRecoversWhileItsDeviceIsAsked(t *testing.T) {
	f := alone(t, 2, early)
	d := f.device(f.dying)
	pod, _ := f.database("db", nodeOffDriver)
	var healed atomic.Bool
	// This read comes between the device's answer and the command.
	f.manager.before(http.MethodGet, "/fencedevices/"+d.name, func() error {
		healed.Store(true)
		f.dying.Heal()
		return await.Eventually(t.Context(), time.Minute, "the return", f.NodeReady(f.dying, corev1.ConditionTrue))
	})
	f.dying.Partition()
	commandWasDue := func(context.Context) error { return expect(healed.Load(), "no command was due") }
	f.Eventually("the node's return", because(pod, reason.NodeReturned), commandWasDue)
	f.Consistently(3*aWhile, "no command", d.got())
}

func TestAManagerLeavesItsOwnNodeToTheStandby(t *testing.T) {
	f := alone(t, 2, early)
	d := f.device(f.dying)
	host, err := os.Hostname()
	must(t, err)
	own := f.Workload(strings.ToLower(host)).Pod()
	own.Namespace, own.Name, own.Spec.NodeName = types.DefaultNamespace, strings.ToLower(host), f.dying.Name
	tolerant(&own.Spec)
	// The namespace enforces the restricted level.
	own.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{
		RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	f.Create(own)
	t.Cleanup(func() {
		must(t, shared.Client.CoreV1().Pods(own.Namespace).Delete(context.Background(), own.Name, *metav1.NewDeleteOptions(0)))
	})
	pod, volume := f.database("db", nodeOffDriver)
	f.stays(pod, reason.PowerOffWithheld, volume)
	f.Eventually("it to give up the lead", f.manager.logged("never powers off its own node"), f.manager.logged("No longer leading"), d.got())
}

func TestThePasswordAppearsNowhere(t *testing.T) {
	f := alone(t, 2, values{settings.NameTrigger: string(settings.NodeNotReady), settings.NameLogLevel: "trace"})
	d := f.device(f.dying)
	pod, _ := f.database("db", nodeOffDriver)
	const wrong = "marker-5d1c-wrong"
	d.setPassword(wrong)
	f.Eventually("the refusal", d.is("Unauthorized"))
	f.dying.Partition()
	f.Eventually("the hold", because(pod, reason.FenceDeviceNotReady), f.manager.exports(gauges{`unmoor_fence_devices{ready="false"}`: 1}))
	shown := everythingShown(f)
	d.setPassword(d.Password)
	f.Eventually("the recovery", because(pod, reason.Recovered), d.got("ForceOff", "On"))
	shown += everythingShown(f)

	must(t, contains(shown, "Unauthorized", "PowerCommandSent", "value=trace", "unmoor_power_commands_total"))
	for _, password := range []string{wrong, d.Password} {
		encode := base64.RawStdEncoding.EncodeToString
		for _, form := range []string{password, encode([]byte(password)), encode([]byte(d.Username + ":" + password))} {
			if strings.Contains(shown, form) {
				t.Errorf("%q is shown", form)
			}
		}
	}
}

// everythingShown returns the manager's log and metrics, the Events, our objects and the commands' output.
func everythingShown(f *fixture) string {
	f.t.Helper()
	ctx := f.t.Context()
	events, eventsErr := shared.Client.CoreV1().Events("").List(ctx, metav1.ListOptions{})
	devices, devicesErr := deviceObjects().List(ctx, metav1.ListOptions{})
	metrics, metricsErr := f.manager.metrics.Gatherer().Gather()
	must(f.t, errors.Join(eventsErr, devicesErr, metricsErr))
	check, _ := unmoor(f.t, "check")
	return fmt.Sprint(f.manager.logLines(""), events, devices, metrics, *f.record(f.dying), check)
}
