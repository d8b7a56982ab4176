package datastore

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// evictionOf follows Kubernetes' taint eviction, which goes by the first toleration that matches.
func evictionOf(pod *corev1.Pod) cluster.Eviction {
	seconds := func(n int64) int32 { return int32(min(max(n, 0), math.MaxInt32)) }
	grace := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	eviction := cluster.Eviction{GraceSeconds: seconds(grace)}
	for _, t := range pod.Spec.Tolerations {
		if (t.Effect == "" || t.Effect == corev1.TaintEffectNoExecute) && (t.Key == "" || t.Key == corev1.TaintNodeUnreachable) && t.Value == "" {
			eviction.Never, eviction.ToleratedSeconds = t.TolerationSeconds == nil, seconds(ptr.Deref(t.TolerationSeconds, 0))
			break
		}
	}
	return eviction
}
