package remounting

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const future = "2099-01-01T00:00:00Z"

var (
	started = time.Date(2030, time.March, 1, 12, 0, 0, 0, time.UTC)
	// reported is when the pod was first said to run.
	reported = started.Add(20 * time.Second)
	now      = started.Add(time.Hour)
)

// world is a StatefulSet's pod that runs on its first attachment, with remounting on.
type world struct {
	cluster.RemountSnapshot
	cfg settings.Settings
}

type edit = func(*world)

func newWorld(edits ...edit) *world {
	volume := cluster.Volume{Name: "kubernetes.io/csi/d^h", Driver: "d", Handle: "h", PersistentVolume: "pv"}
	listed := []cluster.VolumeName{volume.Name}
	w := &world{cfg: settings.Defaults(), RemountSnapshot: cluster.RemountSnapshot{
		Pod: cluster.Workload{Pod: newPod("first", started)},
		Volumes: []cluster.ClaimedVolume{{
			Claim: &cluster.Claim{Meta: cluster.Meta{Namespace: "shop", Name: "data"}}, Volume: volume,
			Driver:     &cluster.Driver{Created: started.Add(-time.Hour)},
			Attachment: &cluster.Attachment{Created: started.Add(10 * time.Second), Attached: true},
		}},
		Node:  &cluster.Node{Ready: corev1.ConditionTrue, VolumesInUse: listed, VolumesAttached: listed},
		Lease: &cluster.Lease{Written: now.Add(-10 * time.Second)},
	}}
	w.cfg.Remount = true
	for _, apply := range edits {
		apply(w)
	}
	return w
}

func newPod(uid k8stypes.UID, created time.Time) *cluster.Pod {
	return &cluster.Pod{
		Meta: cluster.Meta{Namespace: "shop", Name: "db-0", UID: uid}, Node: "worker", Created: created,
		Controller: &v1alpha1.Owner{Group: "apps", Kind: "StatefulSet", Name: "db", UID: "db"},
		Claims:     []cluster.ClaimUse{{Name: "data", Mounted: true}},
		Run:        &cluster.Run{Started: created, Reported: created.Add(reported.Sub(started))},
	}
}

func (w *world) volume() *cluster.ClaimedVolume { return &w.Volumes[0] }

func (w *world) decide() Decision { return Decide(w.RemountSnapshot, Pace{}, w.cfg, now) }

// accept stores the receipt, if there is one.
func (w *world) accept() ClaimDecision {
	claim := w.volume().Claim
	d := Accept(cluster.ClaimSnapshot{Claim: claim, Pods: []*cluster.Pod{w.Pod.Pod}}, w.cfg)
	if d.Receipt != nil {
		claim.Remount.Receipt = *d.Receipt
	}
	return d
}

func gone(w *world) { w.volume().Attachment = nil }

func attachedAt(at time.Time) edit { return func(w *world) { w.volume().Attachment.Created = at } }

var reattached = attachedAt(now.Add(-time.Minute))

func requested(text string) edit {
	return func(w *world) {
		claim := w.volume().Claim
		if claim.Remount == nil {
			claim.Remount = &cluster.RemountRequest{}
		}
		claim.Remount.Text = text
	}
}

func accepted(w *world) { w.accept() }

func replaced(w *world) { w.Pod.Pod = newPod(w.Pod.UID+"-next", now.Add(-time.Minute)) }

func set(name settings.Name, text string) edit {
	return func(w *world) {
		definition, err := settings.Lookup(string(name))
		if err == nil {
			_, err = definition.Apply(&w.cfg, settings.Text(text))
		}
		if err != nil {
			w.cfg.Problems = append(w.cfg.Problems, settings.Problem{Name: name, Message: err.Error()})
		}
	}
}
