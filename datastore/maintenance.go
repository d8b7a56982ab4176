package datastore

import (
	"context"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// shutdownMessage is in the Ready condition during a graceful node shutdown. Its reason is the same as for any other trouble.
const shutdownMessage = "node is shutting down"

// trimMaintenance keeps what the Node shows of planned work.
func trimMaintenance(node *corev1.Node, n *cluster.Node) {
	for _, condition := range node.Status.Conditions {
		holds := condition.Status == corev1.ConditionTrue
		switch condition.Type {
		case corev1.NodeReady:
			notReadyForShutdown := !holds && strings.Contains(condition.Message, shutdownMessage)
			n.ShuttingDown = n.ShuttingDown || notReadyForShutdown
		case corev1.NodeGracefulNodeShutdownInProgress:
			n.ShuttingDown = n.ShuttingDown || holds
		case corev1.NodeMaintenanceInProgress, corev1.NodeDrainInProgress, corev1.NodeDrained:
			if holds {
				n.WorkCondition = condition.Type
			}
		default:
		}
	}
	switch {
	case says(node, types.MaintenanceAnnotation):
		n.Maintenance = types.MaintenanceAnnotation
		// Other text is a note, and has no end.
		_ = json.Unmarshal([]byte(node.Annotations[types.MaintenanceAnnotation]), &n.MaintenanceWindow)
	case says(node, types.KuredAnnotation) && n.CordonedByOthers():
		// kured annotates every node that needs a reboot, and cordons the one whose turn it is.
		n.Maintenance = types.KuredAnnotation
	}
}

// says reports whether the annotation is set to anything but a clear "no", since its value is often a note or a time.
func says(node *corev1.Node, annotation string) bool {
	text, present := node.Annotations[annotation]
	on, isBool := types.ParseBool(text)
	return present && (on || !isBool)
}

// StartMaintenance sets the annotation, unless the Node has changed since it was read.
func (c *Client) StartMaintenance(ctx context.Context, node *cluster.Node, window types.MaintenanceWindow) error {
	text, err := json.Marshal(window)
	if err != nil {
		return err
	}
	return c.patchMaintenance(ctx, node, new(string(text)))
}

// EndMaintenance removes the annotation, unless the Node has changed since it was read.
func (c *Client) EndMaintenance(ctx context.Context, node *cluster.Node) error {
	return c.patchMaintenance(ctx, node, nil)
}

func (c *Client) patchMaintenance(ctx context.Context, node *cluster.Node, value *string) error {
	body := patch[annotating, none, none]{Metadata: annotating{guardFor(node.Meta), map[string]*string{types.MaintenanceAnnotation: value}}}
	_, err := c.kube.CoreV1().Nodes().Patch(ctx, node.Name, k8stypes.MergePatchType, body.bytes(), metav1.PatchOptions{})
	return Wrap(err, "changing the maintenance of node", node.Name)
}
