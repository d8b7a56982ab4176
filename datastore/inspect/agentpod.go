package inspect

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/unmoor-io/unmoor/datastore"
)

// agentLabels are those that the chart gives the agents' pods.
const agentLabels = "app.kubernetes.io/name=unmoor,app.kubernetes.io/component=agent"

// LiveHasAgentPod looks in every namespace, since the agents may have one of their own.
func LiveHasAgentPod(ctx context.Context, c *datastore.Client, node string) (bool, error) {
	pods, err := c.Metadata().Resource(Pods).List(ctx, metav1.ListOptions{
		LabelSelector: agentLabels, FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String(),
		// The API server's cache has them by node.
		ResourceVersion: "0",
	})
	return err == nil && len(pods.Items) > 0, datastore.Wrap(err, "looking for an agent on node", node)
}
