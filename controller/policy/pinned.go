package policy

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types"
)

// perNodeLabels are the last parts of the label keys by which Kubernetes and the local
// storage drivers name a single node.
var perNodeLabels = []string{"hostname", "node", "nodename", "nodeid"}

const roleLabelPrefix = "node-role.kubernetes.io/"

func looksPerNode(label types.Label) bool {
	key := strings.ReplaceAll(strings.ToLower(path.Base(label.Key)), "-", "")
	return label.Key == types.NodeNameField || slices.Contains(perNodeLabels, key) && !strings.HasPrefix(label.Key, roleLabelPrefix)
}

// Pinned reports whether a volume looks as if it can only ever be used on one node.
// A zone that happens to have one node does not count, since it can get another.
func Pinned(volume types.Volume) bool { return slices.ContainsFunc(volume.Confined, looksPerNode) }

// pinnedTo is Pinned where it serves as proof. A key such as example.com/node may be on
// many nodes, so its value must be the node's name. Only a host name may differ from that.
func pinnedTo(volume types.Volume, node string) bool {
	return slices.ContainsFunc(volume.Confined, func(label types.Label) bool {
		return label.Key == corev1.LabelHostname || looksPerNode(label) && label.Value == node
	})
}
