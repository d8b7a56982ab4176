package datastore

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

type deviceSet = v1alpha1.FenceDeviceSet

var deviceSetResource = cache.Resource[*deviceSet, deviceSet]{
	Name: v1alpha1.DeviceSetsResource, Example: &deviceSet{},
	Trim: func(set *deviceSet) *deviceSet {
		set.ManagedFields = nil
		return set
	},
	Same: func(a, b *deviceSet) bool { return a.ResourceVersion == b.ResourceVersion },
}

// WatchDeviceSets adds their cache to a Store that has not been started.
func (s *Store) WatchDeviceSets() cache.Lister[deviceSet] {
	return cache.New(s.Set, s.deviceSets, deviceSetResource)
}

// WatchDeclaredSets is like WatchDeviceSets, for types.DeviceSetsConfigMap alone.
func (s *Store) WatchDeclaredSets() cache.Lister[cluster.ConfigMap] {
	resource := configMapResource(types.DeviceSetsConfigMap)
	resource.Essential = false
	return cache.New(s.Set, s.kube.CoreV1().ConfigMaps(s.namespace), resource)
}

// SaveDeviceSet creates the FenceDeviceSet if it has no version, and otherwise updates that version.
func (c *Client) SaveDeviceSet(ctx context.Context, set *deviceSet) (err error) {
	if set.ResourceVersion == "" {
		_, err = c.deviceSets.Create(ctx, set, metav1.CreateOptions{})
	} else {
		_, err = c.deviceSets.Update(ctx, set, metav1.UpdateOptions{})
	}
	return Wrap(err, "saving FenceDeviceSet", set.Name)
}

// DeleteDeviceSet deletes that version of the FenceDeviceSet.
func (c *Client) DeleteDeviceSet(ctx context.Context, set *deviceSet) error {
	return Wrap(c.deviceSets.Delete(ctx, set.Name, ifUnchanged(cache.MetaOf(set))), "deleting FenceDeviceSet", set.Name)
}

// LiveDeviceSets returns every FenceDeviceSet, and none if that kind is not installed.
func (c *Client) LiveDeviceSets(ctx context.Context) (sets []*deviceSet, _ error) {
	err := EachListed(ctx, c.deviceSets.List, func(set *deviceSet) { sets = append(sets, set) })
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return sets, Wrap(err, "listing the FenceDeviceSets in", c.namespace)
}

// SaveDeviceSetStatus updates the status of that version of the FenceDeviceSet.
func (c *Client) SaveDeviceSetStatus(ctx context.Context, set *deviceSet) error {
	_, err := c.deviceSets.UpdateStatus(ctx, set, metav1.UpdateOptions{})
	return Wrap(err, "updating the status of FenceDeviceSet", set.Name)
}

// CreateDevice creates a FenceDevice.
func (c *Client) CreateDevice(ctx context.Context, device *v1alpha1.FenceDevice) error {
	_, err := c.fenceDevices.Create(ctx, device, metav1.CreateOptions{})
	return Wrap(err, "creating FenceDevice", device.Name)
}

// SaveDeviceSpec replaces the spec of that version of the FenceDevice. An update would drop the annotations, which the cache lacks.
func (c *Client) SaveDeviceSpec(ctx context.Context, device *v1alpha1.FenceDevice) error {
	type replacement struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	// Unlike a failed test, an old version that is written back is a conflict.
	body, _ := json.Marshal([]replacement{{"replace", "/metadata/resourceVersion", device.ResourceVersion}, {"replace", "/spec", device.Spec}})
	_, err := c.fenceDevices.Patch(ctx, device.Name, k8stypes.JSONPatchType, body, metav1.PatchOptions{})
	return Wrap(err, "changing FenceDevice", device.Name)
}

// DeleteDevice deletes that version of the FenceDevice.
func (c *Client) DeleteDevice(ctx context.Context, device *v1alpha1.FenceDevice) error {
	return Wrap(c.fenceDevices.Delete(ctx, device.Name, ifUnchanged(cache.MetaOf(device))), "deleting FenceDevice", device.Name)
}
