package remount

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/controller/remount/remounting"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

const (
	reconcileTimeout = 30 * time.Second
	// freshness is how long after the start of a live read a deletion may rest on it.
	freshness = 5 * time.Second
)

// reconcilePod asks the caches first. They lag behind each other, so that a pod that has
// just started can seem to have no attachment: whatever is done or said rests on a live read.
func (c *Controller) reconcilePod(ctx context.Context, name cluster.PodName) (time.Duration, error) {
	cfg, snapshot := c.cfg.Current(), c.store.CachedRemountSnapshot(name)
	d := c.decide(snapshot, *cfg)
	if !d.Blocks() {
		c.podsTold.forget(name)
		return 0, nil
	}
	// Only a live read shows that the veto on an operator's resource has been lifted.
	if !d.Delete && !selection.HasUnwatchedOwner(snapshot.Pod) && c.podsTold.has(name, news{snapshot.Pod.UID, d.Verdict}) {
		return time.Duration(d.NextCheck), nil
	}

	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	deadline := time.Now().Add(freshness)
	stored, err := c.store.LiveSettings(ctx)
	if err != nil {
		return 0, err
	}
	if snapshot, err = c.store.LiveRemountSnapshot(ctx, name); err != nil {
		return 0, err
	}
	if d = c.decide(snapshot, settings.Load(stored)); !d.Blocks() {
		return 0, nil
	}
	pod := snapshot.Pod.Pod
	if d.Delete {
		if len(d.Unmount) > 0 {
			// A delete that admission keeps refusing must not keep the node tainted.
			if err := c.store.CheckPodDeletion(ctx, pod); err != nil {
				return 0, err
			}
			// The failover loop lifts the taint again, also if the delete never follows.
			if _, err := c.store.TaintForRemount(datastore.StartBy(ctx, deadline), snapshot.Node, d.Unmount); err != nil {
				return 0, err
			}
		}
		// The replacement may be created before the answer arrives.
		asked := c.store.Now().Server
		if err := c.store.DeletePodGracefully(datastore.StartBy(ctx, deadline), pod); err != nil {
			return 0, err
		}
		c.pace.Note(pod, asked)
	}
	if c.podsTold.add(name, news{pod.UID, d.Verdict}) {
		c.announce("Pod", "pod", pod.Meta, d.Verdict)
	}
	if c.cfg.Current() != cfg {
		// The settings changed before the pod was among those that such a change wakes.
		c.pods.Wake(name)
	}
	return time.Duration(d.NextCheck), nil
}

func (c *Controller) decide(snapshot cluster.RemountSnapshot, cfg settings.Settings) remounting.Decision {
	if pod := snapshot.Pod.Pod; pod != nil {
		snapshot.Seen = c.seen.of(pod)
	}
	return remounting.Decide(snapshot, c.pace, cfg, c.store.Now().Server)
}

func (c *Controller) reconcileClaim(ctx context.Context, name cluster.ClaimName) (time.Duration, error) {
	snapshot := c.store.CachedClaimSnapshot(name)
	d := remounting.Accept(snapshot, c.cfg.Get())
	if d.Receipt != nil {
		ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
		defer cancel()
		stored, err := c.store.LiveSettings(ctx)
		if err != nil {
			return 0, err
		}
		if snapshot, err = c.store.LiveClaimSnapshot(ctx, name); err != nil {
			return 0, err
		}
		if d = remounting.Accept(snapshot, settings.Load(stored)); d.Receipt != nil {
			if err := c.store.SaveRemountReceipt(ctx, snapshot.Claim, *d.Receipt); err != nil {
				return 0, err
			}
		}
	}
	if !d.Blocks() {
		c.claimsTold.forget(name)
	} else if c.claimsTold.add(name, news{snapshot.Claim.UID, d.Verdict}) {
		c.announce("PersistentVolumeClaim", "claim", snapshot.Claim.Meta, d.Verdict)
	}
	return 0, nil
}

// announce names the object's version, or client-go would count a new message as a repeat of the last.
func (c *Controller) announce(kind, logField string, about cluster.Meta, v types.Verdict) {
	routine := v.Reason == reason.RemountRequested || v.Reason == reason.RemountAccepted || v.Reason == reason.DryRun
	event := datastore.Event{
		About: corev1.ObjectReference{
			APIVersion: "v1", Kind: kind, Namespace: about.Namespace, Name: about.Name, UID: about.UID, ResourceVersion: about.ResourceVersion,
		},
		Warning: !routine, Reason: string(v.Reason), Action: "Remount", Message: v.Text(),
	}
	c.emit(event)
	event.Log(c.log.WithField(logField, about.Key()))
}
