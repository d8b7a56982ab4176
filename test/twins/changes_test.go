package twins

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/twins/workload"
)

const podSecurityLabel = "pod-security.kubernetes.io/enforce"

// makeChanges ends with twins that are alike and at rest, and notes what they have.
func (b *batch) makeChanges(ctx context.Context) error {
	if err := b.eachTwin(ctx, b.breakTemplate); err != nil {
		return err
	}
	// The other changes would race with the start of an update's first pod.
	if err := b.settle(ctx, *patience, b.twinsAreAlike); err != nil {
		return err
	}
	if err := b.eachTwin(ctx, b.changeTwin); err != nil {
		return err
	}
	if err := b.settle(ctx, *patience, b.twinsAreAlike); err != nil {
		return err
	}
	for _, t := range b.twins {
		t.pods = b.replicas(t)
		t.belongings = b.belongingsOf(t)
		if t.before = b.observe(t, hazards{}); len(t.before.Kept) == 0 && !t.Storage.Ephemeral {
			return fmt.Errorf("%s has no claim to lose: %s", t.Namespace, t.Spec)
		}
	}
	return b.twinsAreAlike(ctx)
}

func (b *batch) twinsAreAlike(context.Context) error {
	for _, p := range b.pairs {
		if selected, vetoed := b.observe(p.selected, hazards{}), b.observe(p.vetoed, hazards{}); selected.Ready != vetoed.Ready {
			return fmt.Errorf("before the outage, the twins have %d and %d replicas Ready: %s", selected.Ready, vetoed.Ready, p)
		}
	}
	return nil
}

func (b *batch) changeTwin(ctx context.Context, t *twin) error {
	pods := b.replicas(t)
	// An update may have taken the last pod from home.
	first := pods[max(0, slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == t.home() }))]
	for _, change := range t.Changes {
		if err := b.change(ctx, t, change, first); err != nil {
			return fmt.Errorf("%s: %w", change, err)
		}
	}
	if t.Refusal.Of == "" {
		return nil
	}
	return b.label(ctx, t, workload.RefusalLabel, string(t.Refusal.Of))
}

func (b *batch) breakTemplate(ctx context.Context, t *twin) error {
	if !t.Update.Broken {
		return nil
	}
	containers, err := json.Marshal(t.BrokenContainers())
	if err != nil {
		return err
	}
	err = b.Patch(ctx, t.Owner(), fmt.Sprintf(`{"spec":{"template":{"spec":{"containers":%s}}}}`, containers))
	if err != nil || t.Update.NotRolling {
		return err
	}
	return await.Eventually(ctx, waitLimit, "the update to get stuck", func(context.Context) error {
		for _, pod := range b.replicas(t) {
			if seenByScheduler := len(pod.Status.Conditions) > 0; seenByScheduler && workload.IsBroken(pod) {
				return nil
			}
		}
		return errors.New("the scheduler has seen no pod of the new template")
	})
}

func (b *batch) change(ctx context.Context, t *twin, change workload.Change, first *corev1.Pod) error {
	switch change {
	case workload.ClaimDeleted, workload.ClaimOwnedByPod, workload.VolumeDeleted:
		return b.changeStorage(ctx, t, change, first)
	case workload.OwnerDeleted, workload.OwnerDeletedAsOrphan:
		if t.Kind == workload.BarePod {
			return nil
		}
		if change == workload.OwnerDeletedAsOrphan {
			return b.DeleteWith(ctx, t.Owner(), metav1.DeletePropagationOrphan)
		}
		return b.Delete(ctx, t.Owner())
	case workload.ConfigMapDeleted:
		return b.Delete(ctx, t.ConfigMap())
	case workload.ServiceAccountDeleted:
		return b.Delete(ctx, t.ServiceAccount())
	case workload.PriorityClassDeleted:
		return b.Delete(ctx, t.PriorityClass())
	case workload.QuotaAmple, workload.QuotaFull, workload.QuotaExceeded, workload.QuotaDemandsLimits:
		return b.addQuota(ctx, t.Quota(change))
	case workload.LimitRangeDefaults, workload.LimitRangeMinimum:
		return b.Create(ctx, t.LimitRange(change))
	case workload.EnforceBaseline:
		return b.label(ctx, t, podSecurityLabel, "baseline")
	case workload.EnforceRestricted:
		return b.label(ctx, t, podSecurityLabel, "restricted")
	}
	return errors.New("there is no such change")
}

func (b *batch) changeStorage(ctx context.Context, t *twin, change workload.Change, pod *corev1.Pod) error {
	name, _ := workload.Claims(pod)
	claim, err := b.claims.PersistentVolumeClaims(t.Namespace).Get(name)
	switch {
	case err != nil:
		return err
	case change == workload.ClaimDeleted:
		return b.Delete(ctx, claim)
	case change == workload.VolumeDeleted:
		return b.Delete(ctx, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim.Spec.VolumeName}})
	case t.Storage.Ephemeral:
		return nil // Its pod owns it already.
	default:
		const owned = `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":%q,"uid":%q}]}}`
		return b.Patch(ctx, claim, fmt.Sprintf(owned, pod.Name, pod.UID))
	}
}

func (b *batch) addQuota(ctx context.Context, quota *corev1.ResourceQuota) error {
	if err := b.Create(ctx, quota); err != nil {
		return err
	}
	return await.Eventually(ctx, waitLimit, "the quota to be in force", func(ctx context.Context) error {
		stored, err := b.Client.CoreV1().ResourceQuotas(quota.Namespace).Get(ctx, quota.Name, metav1.GetOptions{})
		if err == nil && len(stored.Status.Used) == 0 {
			return errors.New("its usage has not been counted")
		}
		return err
	})
}

func (b *batch) label(ctx context.Context, t *twin, key, value string) error {
	return b.Patch(ctx, t.NamespaceObject(), fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, key, value))
}
