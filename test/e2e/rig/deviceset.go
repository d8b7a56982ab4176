package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// fleetName is that of the set and of its Secret.
const fleetName = "fleet"

// Fleet is what an administrator gives the chart to enrol every node.
type Fleet struct {
	Addresses                    []string
	Username, Password, CABundle string
	// Env is the managers'.
	Env []corev1.EnvVar
}

// InstallFleet creates the Secret, and installs or upgrades the chart with one entry in fenceDeviceSets.
func (r *Rig) InstallFleet(ctx context.Context, values Settings, fleet Fleet) error {
	sets, err := json.Marshal(map[string]v1alpha1.FenceDeviceSetSpec{fleetName: {
		Addresses: fleet.Addresses, DeviceOptions: v1alpha1.DeviceOptions{CredentialsSecretName: fleetName, CABundle: fleet.CABundle},
	}})
	if err != nil {
		return err
	}
	// Helm takes null for the removal of a value, so the list must not be nil.
	env, err := json.Marshal(append([]corev1.EnvVar{}, fleet.Env...))
	if err != nil {
		return err
	}
	if err := r.createSecret(ctx, fleetName, fleet.Username, fleet.Password); err != nil {
		return err
	}
	return r.Install(ctx, values, "--set-json", "fenceDeviceSets="+string(sets), "--set-json", "env="+string(env))
}

// RemoveFleet undoes InstallFleet. The set and its devices go soon after.
func (r *Rig) RemoveFleet(ctx context.Context, values Settings) error {
	return errors.Join(r.Install(ctx, values), r.Client.CoreV1().Secrets(Namespace).Delete(ctx, fleetName, metav1.DeleteOptions{}))
}

// DeviceSet returns the only FenceDeviceSet.
func (r *Rig) DeviceSet(ctx context.Context) (*v1alpha1.FenceDeviceSet, error) {
	var all v1alpha1.FenceDeviceSetList
	sets := r.Dynamic.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.DeviceSetsResource)).Namespace(Namespace)
	if err := list(ctx, sets, &all); err != nil {
		return nil, err
	}
	if len(all.Items) != 1 {
		return nil, fmt.Errorf("there are %d FenceDeviceSets", len(all.Items))
	}
	return &all.Items[0], nil
}
