package selection

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// perNodeLabels are the last parts of the label keys by which Kubernetes and the local
// storage drivers name a single node.
var perNodeLabels = []string{"hostname", "node", "nodename", "nodeid"}

const roleLabelPrefix = "node-role.kubernetes.io/"

func looksPerNode(label cluster.Label) bool {
	key := strings.ReplaceAll(strings.ToLower(path.Base(label.Key)), "-", "")
	perNodeKey := slices.Contains(perNodeLabels, key) && !strings.HasPrefix(label.Key, roleLabelPrefix)
	return label.Key == cluster.NodeNameField || perNodeKey
}

// Pinned reports whether a volume looks as if it can only ever be used on one node.
// A zone that happens to have one node does not count, since it can get another.
func Pinned(volume cluster.Volume) bool { return slices.ContainsFunc(volume.Confined, looksPerNode) }

// PinnedTo is Pinned where it serves as proof. A key such as example.com/node may be on
// many nodes, so its value must be the node's name. Only a host name may differ from that.
func PinnedTo(volume cluster.Volume, node string) bool {
	return slices.ContainsFunc(volume.Confined, func(label cluster.Label) bool {
		if label.Key == corev1.LabelHostname {
			return true
		}
		return looksPerNode(label) && label.Value == node
	})
}
