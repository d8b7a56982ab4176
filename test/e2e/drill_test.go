//go:build e2e && linux

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/test/cluster/repo"
	"github.com/unmoor-io/unmoor/test/e2e/csidriver"
	"github.com/unmoor-io/unmoor/test/e2e/rig"
	"github.com/unmoor-io/unmoor/types"
)

// drill is one run of the command, on a class of its own.
type drill struct {
	*exec.Cmd
	class     string
	out, errs bytes.Buffer
	began     time.Time
}

// startDrill uses a class that retains its volumes, which is the harder one to clean up after.
func startDrill(t *testing.T, class, driver string, detach csidriver.Detach, flags ...string) *drill {
	t.Helper()
	must(t, cluster.Create(t.Context(), &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: class}, Provisioner: driver,
		Parameters: map[string]string{csidriver.HandleParameter: class}, ReclaimPolicy: new(corev1.PersistentVolumeReclaimRetain),
	}))
	cluster.CSI.SetDetach(class, detach)
	var provisioner sync.WaitGroup
	t.Cleanup(provisioner.Wait)
	provisioner.Go(func() { cluster.CSI.Provision(t.Context(), class) })

	binary, err := repo.Path("dist/e2e/unmoor")
	must(t, err)
	d := &drill{class: class, began: time.Now()}
	args := []string{"drill", "--kubeconfig", cluster.Provider.Kubeconfig(), "--storage-class", class, "-o", "json"}
	d.Cmd = exec.CommandContext(t.Context(), binary, append(args, flags...)...)
	d.Stdout, d.Stderr = &d.out, &d.errs
	must(t, d.Start())
	return d
}

func (d *drill) expectExit(t *testing.T, code int, mentions ...string) {
	t.Helper()
	_ = d.Wait() // The exit code says it all.
	output := d.errs.String() + d.out.String()
	t.Logf("after %s:\n%s", time.Since(d.began).Round(time.Second), output)
	missing := func(text string) bool { return !strings.Contains(output, text) }
	if got := d.ProcessState.ExitCode(); got != code || slices.ContainsFunc(mentions, missing) {
		t.Errorf("the exit code is %d; want %d, and %q", got, code, mentions)
	}
	if pv, attachment, err := d.objects(t.Context()); pv != nil || attachment != nil || err != nil {
		t.Errorf("it left %v and %v (%v)", pv, attachment, err)
	}
}

func (d *drill) expectVerdict(t *testing.T, verdict string, code int, mentions ...string) {
	t.Helper()
	d.expectExit(t, code, mentions...)
	var result struct{ Verdict string }
	if err := json.Unmarshal(d.out.Bytes(), &result); err != nil || result.Verdict != verdict {
		t.Errorf("the verdict is %q (%v), want %s", result.Verdict, err, verdict)
	}
}

// objects returns what there is of the drill outside its namespace.
func (d *drill) objects(ctx context.Context) (pv *corev1.PersistentVolume, attachment *storagev1.VolumeAttachment, err error) {
	volumes, err := cluster.Client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, nil, err
	}
	if i := slices.IndexFunc(volumes.Items, func(pv corev1.PersistentVolume) bool { return pv.Spec.CSI.VolumeHandle == d.class }); i >= 0 {
		pv = &volumes.Items[i]
	}
	attachments, err := cluster.Client.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, nil, err
	}
	for _, a := range attachments.Items {
		if a.Name == objects.AttachmentName(a.Spec.Attacher, d.class, a.Spec.NodeName) {
			attachment = &a
		}
	}
	return pv, attachment, nil
}

func (d *drill) provisioned(ctx context.Context) error {
	if pv, _, err := d.objects(ctx); pv == nil {
		return errors.Join(errors.New("there is no volume"), err)
	}
	return nil
}

func (d *drill) detaching(ctx context.Context) error {
	if _, attachment, err := d.objects(ctx); attachment == nil || attachment.DeletionTimestamp == nil {
		return errors.Join(errors.New("no detach has begun"), err)
	}
	return nil
}

func (d *drill) podGone(ctx context.Context) error {
	pv, _, err := d.objects(ctx)
	if pv == nil {
		return err
	}
	pods, err := cluster.Client.CoreV1().Pods(pv.Spec.ClaimRef.Namespace).List(ctx, metav1.ListOptions{})
	if err == nil && len(pods.Items) > 0 {
		return fmt.Errorf("pod %s is there", pods.Items[0].Name)
	}
	return err
}

func TestDrill(t *testing.T) {
	s := newScenario(t)
	t.Cleanup(func() {
		left, err := cluster.Client.CoreV1().Namespaces().List(context.Background(), metav1.ListOptions{LabelSelector: types.DrillMark})
		if must(t, err); len(left.Items) > 0 {
			t.Errorf("namespace %s is left", left.Items[0].Name)
		}
		classes, err := cluster.Client.StorageV1().StorageClasses().List(context.Background(), metav1.ListOptions{LabelSelector: types.DrillMark})
		if must(t, err); len(classes.Items) > 0 {
			t.Errorf("StorageClass %s is left", classes.Items[0].Name)
		}
	})
	for name, run := range map[string]func(*testing.T){
		"a detach that revokes": func(t *testing.T) {
			startDrill(t, "revokes", rig.SecondDriver, csidriver.Revokes, "--yes", "--node", s.victim).
				expectVerdict(t, "Revoked", 0, "storageclass revokes unmoor.io/fencing=detach", `"node": "`+s.victim)
		},
		"one that does not": func(t *testing.T) {
			startDrill(t, "leaks", rig.Driver, csidriver.DoesNotRevoke, "--yes").
				expectVerdict(t, "NotRevoked", 2, "storageclass leaks unmoor.io/fencing=node-off")
		},
		"one that waits for the unmount": func(t *testing.T) {
			skipIfShort(t)
			d := startDrill(t, "hangs", rig.Driver, csidriver.Hangs, "--yes")
			eventually(t, "the detach", d.detaching)
			eventually(t, "the clean-up", d.podGone)
			cluster.CSI.SetDetach(d.class, csidriver.Revokes)
			d.expectVerdict(t, "NoDetach", 2, "had not confirmed")
		},
		"no attachment": func(t *testing.T) {
			must(t, cluster.Create(t.Context(), objects.CSIDriver("share.csi.test", false)))
			startDrill(t, "share", "share.csi.test", csidriver.Revokes).expectVerdict(t, "NoDetach", 2, "no attachment")
		},
		"no consent": func(t *testing.T) {
			startDrill(t, "unasked", rig.Driver, csidriver.Revokes).expectExit(t, 1, "add --yes")
		},
		"Ctrl-C while the pod starts": func(t *testing.T) {
			d := startDrill(t, "early", rig.Driver, csidriver.Revokes, "--yes")
			eventually(t, "the volume", d.provisioned)
			must(t, d.Process.Signal(os.Interrupt))
			d.expectExit(t, 1, "interrupted")
		},
		"a terminal that hangs up": func(t *testing.T) {
			d := startDrill(t, "hangup", rig.Driver, csidriver.Revokes, "--yes")
			eventually(t, "the detach", d.detaching)
			must(t, d.Process.Signal(syscall.SIGHUP))
			d.expectExit(t, 1, "interrupted")
		},
		"Ctrl-C after the detach": func(t *testing.T) {
			d := startDrill(t, "late", rig.Driver, csidriver.Revokes, "--yes")
			eventually(t, "the detach", d.detaching)
			must(t, d.Process.Signal(os.Interrupt))
			d.expectExit(t, 1, "interrupted")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t)
		})
	}
}
