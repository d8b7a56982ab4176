package snapshot

import (
	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// The indexes that a Builder needs of its Listers.
var (
	PodsByNode      = cache.IndexBy("node", func(p *cluster.Pod) string { return p.Node })
	PodsByNamespace = cache.IndexBy("namespace", func(p *cluster.Pod) string { return p.Namespace })
	// PodsByClaim has keys of the form "namespace/name", and PodsByController "namespace/UID".
	PodsByClaim      = cache.Index[cluster.Pod]{Name: "claim", Keys: claimKeys}
	PodsByController = cache.IndexBy("controller", controllerKey)
	// PodsByAvoidedNamespace finds the pods whose anti-affinity keeps pods of a namespace away.
	PodsByAvoidedNamespace = cache.Index[cluster.Pod]{Name: "avoidedNamespace", Keys: avoidedNamespaces}
	// HelpersByNode finds the pods that hold a claim for the pod that controls them.
	HelpersByNode = cache.IndexBy("helpersNode", func(p *cluster.Pod) string { return keyIf(p.IsHelper() && len(p.Claims) > 0, p.Node) })

	// NodesByVolume and VolumesByStorage have a cluster.VolumeName for a key. Several PersistentVolumes can name the same storage.
	NodesByVolume    = cache.Index[cluster.Node]{Name: "volume", Keys: attachedVolumes}
	VolumesByStorage = cache.IndexBy("storage", func(pv *cluster.PersistentVolume) string { return string(pv.Volume.Name) })
	// VolumesByShape files the volumes that decisions treat alike under one key.
	VolumesByShape = cache.IndexBy("shape", shapeKey)

	// ClaimsByVolume and AttachmentsByVolume have a PersistentVolume's name for a key.
	ClaimsByVolume        = cache.IndexBy("volume", func(c *cluster.Claim) string { return c.PersistentVolume })
	AttachmentsByVolume   = cache.IndexBy("volume", func(a *cluster.Attachment) string { return a.PersistentVolume })
	AttachmentsByNode     = cache.IndexBy("node", func(a *cluster.Attachment) string { return a.Node })
	HeldAttachmentsByNode = cache.IndexBy("holdingNode", func(a *cluster.Attachment) string { return keyIf(a.Held, a.Node) })

	RecordsByNode     = cache.IndexBy("node", func(r *v1alpha1.NodeFailover) string { return r.Spec.NodeName })
	OpenRecordsByNode = cache.IndexBy("openNode", func(r *v1alpha1.NodeFailover) string { return keyIf(r.Open(), r.Spec.NodeName) })
	// RecordsByLink finds the open records that a pod elsewhere may matter to.
	RecordsByLink = cache.Index[v1alpha1.NodeFailover]{Name: "link", Keys: recordLinks}

	DevicesByNode = cache.IndexBy("node", func(d *v1alpha1.FenceDevice) string { return d.Spec.NodeName })
	// EarlyNamespaces has those that have chosen the trigger heartbeat-lost, by name.
	EarlyNamespaces = cache.IndexBy("earlyTrigger", func(n *cluster.Ancestor) string {
		return keyIf(n.Trigger == cluster.TriggerHeartbeatLost, n.Name)
	})
)

func keyIf(belongs bool, key string) string {
	if belongs {
		return key
	}
	return ""
}

func claimKeys(pod *cluster.Pod) []string {
	var keys []string
	for _, claim := range pod.Claims {
		keys = append(keys, types.Key(pod.Namespace, claim.Name))
	}
	return keys
}

func controllerKey(pod *cluster.Pod) string {
	if pod.Controller == nil {
		return ""
	}
	return types.Key(pod.Namespace, string(pod.Controller.UID))
}

func attachedVolumes(node *cluster.Node) (keys []string) {
	for _, name := range node.VolumesAttached {
		keys = append(keys, string(name))
	}
	return keys
}
