// Package csiaddons stands in for csi-addons: its kinds, and a responder that carries out
// NetworkFences on a storage system that the test supplies.
package csiaddons

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
)

// CRDsVariable names a directory with csi-addons' published CRD files. Without it the
// kinds are installed with no schema.
const CRDsVariable = "UNMOOR_TEST_CSIADDONS_CRDS"

var version = schema.GroupVersion{Group: "csiaddons.openshift.io", Version: "v1alpha1"}

// The resources.
var (
	Fences  = version.WithResource("networkfences")
	classes = version.WithResource("networkfenceclasses")
	nodes   = version.WithResource("csiaddonsnodes")
)

const schemaless = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.csiaddons.openshift.io}
spec:
  group: csiaddons.openshift.io
  names: {plural: %[1]s, kind: %[2]s}
  scope: %[3]s
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

// InstallCRDs returns once the three kinds are served. scratch is a directory to write in.
func InstallCRDs(ctx context.Context, api controlplane.API, scratch string) error {
	for _, kind := range []struct{ plural, name, scope string }{
		{Fences.Resource, "NetworkFence", "Cluster"},
		{classes.Resource, "NetworkFenceClass", "Cluster"},
		{nodes.Resource, "CSIAddonsNode", "Namespaced"},
	} {
		file := version.Group + "_" + kind.plural + ".yaml"
		path := filepath.Join(os.Getenv(CRDsVariable), file)
		if os.Getenv(CRDsVariable) == "" {
			path = filepath.Join(scratch, file)
			if err := os.WriteFile(path, fmt.Appendf(nil, schemaless, kind.plural, kind.name, kind.scope), 0o600); err != nil {
				return err
			}
		}
		if err := api.Apply(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

func object(kind, namespace, name string, spec map[string]any) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	u.SetGroupVersionKind(version.WithKind(kind))
	u.SetNamespace(namespace)
	u.SetName(name)
	return u
}

// Class returns a driver's NetworkFenceClass, which has the driver's name.
func Class(driver string) *unstructured.Unstructured {
	return object("NetworkFenceClass", "", driver, map[string]any{"provisioner": driver})
}

// RegisterNode creates the CSIAddonsNode that gives a node's address for a driver's Class.
func RegisterNode(ctx context.Context, api controlplane.API, namespace, driver, node, cidr string) (*unstructured.Unstructured, error) {
	spec := map[string]any{"driver": map[string]any{"name": driver, "nodeID": node, "endpoint": "pod://none"}}
	u := object("CSIAddonsNode", namespace, node, spec)
	if err := api.Create(ctx, u); err != nil {
		return nil, err
	}
	u.Object["status"] = map[string]any{"state": "Connected", "networkFenceClientStatus": []any{map[string]any{
		"networkFenceClassName": driver,
		"ClientDetails":         []any{map[string]any{"id": "storage", "cidrs": []any{cidr}}},
	}}}
	strict := metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict}
	return api.Dynamic.Resource(nodes).Namespace(namespace).UpdateStatus(ctx, u, strict)
}
