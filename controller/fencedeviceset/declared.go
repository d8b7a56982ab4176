package fencedeviceset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file keeps the sets of the chart's value fenceDeviceSets. Helm cannot create an object in the release that brings
// its kind, so the chart puts them in a ConfigMap. That owns the sets, and so takes them along when it is deleted.

// InvalidSet is the reason of the Event about an entry of the ConfigMap that cannot be applied.
const InvalidSet = "InvalidFenceDeviceSet"

func (c *Controller) applyDeclared(ctx context.Context, key string) (time.Duration, error) {
	declared := c.declared.Get(key)
	if declared == nil {
		return 0, nil
	}
	owner := &metav1.ObjectMeta{UID: declared.UID}
	var errs []error
	for _, set := range c.objects.All() {
		if _, wanted := declared.Data[set.Name]; !wanted && metav1.IsControlledBy(set, owner) {
			errs = append(errs, c.store.DeleteDeviceSet(ctx, set))
		}
	}
	for name, text := range declared.Data {
		set, invalid := declaredSet(declared, name, text, c.objects.Get(types.Key(declared.Namespace, name)))
		if set != nil {
			if err := c.store.SaveDeviceSet(ctx, set); apierrors.IsInvalid(err) {
				invalid = err
			} else {
				errs = append(errs, err)
			}
		}
		if invalid != nil {
			about := corev1.ObjectReference{
				APIVersion: "v1", Kind: "ConfigMap", Namespace: declared.Namespace, Name: declared.Name, UID: declared.UID,
			}
			c.tell(about, true, InvalidSet, fmt.Sprintf("The entry %s of fenceDeviceSets is not applied: %v.", name, invalid))
		}
	}
	return 0, errors.Join(errs...)
}

// declaredSet returns the set to save, or nil if the stored one is right. That may be nil too.
func declaredSet(declared *cluster.ConfigMap, name, text string, stored *v1alpha1.FenceDeviceSet) (*v1alpha1.FenceDeviceSet, error) {
	var spec v1alpha1.FenceDeviceSetSpec
	if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
		return nil, err
	}
	spec.AfterFailover = cmp.Or(spec.AfterFailover, v1alpha1.PowerOn)
	switch {
	case stored == nil:
		owner := metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: declared.Name, UID: declared.UID, Controller: new(true)}
		meta := metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{owner}}
		return &v1alpha1.FenceDeviceSet{ObjectMeta: meta, Spec: spec}, nil
	case !metav1.IsControlledBy(stored, &metav1.ObjectMeta{UID: declared.UID}):
		return nil, errors.New("someone else has made a set of that name")
	case equality.Semantic.DeepEqual(stored.Spec, spec):
		return nil, nil
	default:
		return &v1alpha1.FenceDeviceSet{ObjectMeta: stored.ObjectMeta, Spec: spec}, nil
	}
}
