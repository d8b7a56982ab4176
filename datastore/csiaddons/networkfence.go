package csiaddons

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types/cluster"
)

const (
	// maxMessage bounds what is kept of csi-addons' message.
	maxMessage = 200

	fenced   = "Fenced"
	unfenced = "Unfenced"

	// fenceLabel marks our fences, and the annotations say what each is for.
	fenceLabel        = "unmoor.io/fence"
	nodeAnnotation    = "unmoor.io/node"
	nodeUIDAnnotation = "unmoor.io/node-uid"
	bootAnnotation    = "unmoor.io/boot-id"
)

var (
	networkFences       = cluster.CSIAddonsVersion.WithResource("networkfences")
	networkFenceClasses = cluster.CSIAddonsVersion.WithResource("networkfenceclasses")
	csiAddonsNodes      = cluster.CSIAddonsVersion.WithResource("csiaddonsnodes")

	// successMessages are all that tells which operation a status speaks of: the result
	// Succeeded lingers when the wanted state changes, and there is no observedGeneration.
	successMessages = map[string]string{fenced: "fencing operation successful", unfenced: "unfencing operation successful"}
)

// networkFence is the part of csi-addons' type that unmoor uses.
type networkFence struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              fenceSpec `json:"spec"`
	Status            struct {
		Result  string `json:"result,omitempty"`
		Message string `json:"message,omitempty"`
	} `json:"status,omitzero"`
}

type fenceSpec struct {
	Class string   `json:"networkFenceClassName,omitempty"`
	CIDRs []string `json:"cidrs,omitempty"`
	State string   `json:"fenceState"`
}

// FencesByNode finds the fences that unmoor has made for a node.
var FencesByNode = cache.IndexBy("node", func(f *cluster.NetworkFence) string { return f.Node })

var fenceResource = cache.Resource[*unstructured.Unstructured, cluster.NetworkFence]{
	Name:    networkFences.Resource,
	Example: &unstructured.Unstructured{}, LabelSelector: fenceLabel, Trim: trimFence, Same: cache.SameButForVersion[cluster.NetworkFence],
	Indexes: []cache.Index[cluster.NetworkFence]{FencesByNode},
}

var fenceClassResource = cache.Resource[*unstructured.Unstructured, cluster.FenceClass]{
	Name:    networkFenceClasses.Resource,
	Example: &unstructured.Unstructured{}, Same: cache.SameButForVersion[cluster.FenceClass],
	Trim: func(class *unstructured.Unstructured) *cluster.FenceClass {
		driver, _, _ := unstructured.NestedString(class.Object, "spec", "provisioner")
		return &cluster.FenceClass{Meta: cache.MetaOf(class), Driver: driver}
	},
}

// decode gives the zero value for an object of another shape, which then proves nothing.
func decode[T any](object *unstructured.Unstructured) T {
	var decoded, zero T
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &decoded) != nil {
		return zero
	}
	return decoded
}

func trimFence(object *unstructured.Unstructured) *cluster.NetworkFence {
	full, notes := decode[networkFence](object), object.GetAnnotations()
	f := &cluster.NetworkFence{
		Meta:     cache.MetaOf(object),
		Node:     notes[nodeAnnotation],
		NodeUID:  k8stypes.UID(notes[nodeUIDAnnotation]),
		BootID:   notes[bootAnnotation],
		Class:    full.Spec.Class,
		CIDRs:    parseCIDRs(full.Spec.CIDRs),
		Lifting:  full.Spec.State == unfenced,
		Deleting: object.GetDeletionTimestamp() != nil,
		Done:     full.Status.Result == "Succeeded" && full.Status.Message != "" && full.Status.Message == successMessages[full.Spec.State],
	}
	if full.Status.Result == "Failed" {
		f.Failure = fmt.Sprintf("%.*s", maxMessage, full.Status.Message)
	}
	return f
}

// parseCIDRs gives none if it cannot read all, since fencing some of a node's addresses proves nothing.
func parseCIDRs(texts []string) []netip.Prefix {
	var cidrs []netip.Prefix
	for _, text := range texts {
		cidr, err := netip.ParsePrefix(text)
		if err != nil {
			return nil
		}
		cidrs = append(cidrs, cidr)
	}
	return cidrs
}

// LiveFences lists the fences that unmoor has made for a node.
func (c *Client) LiveFences(ctx context.Context, node string) ([]*cluster.NetworkFence, error) {
	list, err := cache.Optional{Client: c.fences}.List(ctx, metav1.ListOptions{LabelSelector: fenceLabel})
	if err != nil {
		return nil, wrap(err, "listing the NetworkFences of node", node)
	}
	var fences []*cluster.NetworkFence
	for i := range list.Items {
		fences = append(fences, trimFence(&list.Items[i]))
	}
	return slices.DeleteFunc(fences, func(f *cluster.NetworkFence) bool { return f.Node != node }), nil
}

// CreateFence asks csi-addons to cut off the fence's addresses.
func (c *Client) CreateFence(ctx context.Context, f *cluster.NetworkFence) error {
	reference := f.Reference()
	full := networkFence{
		TypeMeta: metav1.TypeMeta{APIVersion: reference.APIVersion, Kind: reference.Kind},
		ObjectMeta: metav1.ObjectMeta{
			Name: f.Name, Labels: map[string]string{fenceLabel: "true"},
			Annotations: map[string]string{nodeAnnotation: f.Node, nodeUIDAnnotation: string(f.NodeUID), bootAnnotation: f.BootID},
		},
		Spec: fenceSpec{Class: f.Class, State: fenced},
	}
	for _, cidr := range f.CIDRs {
		full.Spec.CIDRs = append(full.Spec.CIDRs, cidr.String())
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&full)
	if err == nil {
		strict := metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict}
		_, err = c.fences.Create(ctx, &unstructured.Unstructured{Object: content}, strict)
	}
	return wrap(err, "creating NetworkFence", f.Name)
}

// LiftFence asks csi-addons to let the addresses in again, unless the fence has changed since it was read.
func (c *Client) LiftFence(ctx context.Context, f *cluster.NetworkFence) error {
	body := fmt.Appendf(nil, `{"metadata":{"uid":%q,"resourceVersion":%q},"spec":{"fenceState":%q}}`, f.UID, f.ResourceVersion, unfenced)
	_, err := c.fences.Patch(ctx, f.Name, k8stypes.MergePatchType, body, metav1.PatchOptions{})
	return wrap(err, "lifting NetworkFence", f.Name)
}

// DeleteFence deletes that version of the object, which does not lift the fence.
func (c *Client) DeleteFence(ctx context.Context, f *cluster.NetworkFence) error {
	unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &f.UID, ResourceVersion: &f.ResourceVersion}}
	return wrap(c.fences.Delete(ctx, f.Name, unchanged), "deleting NetworkFence", f.Name)
}
