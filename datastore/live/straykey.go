package live

import (
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// CollectStrayKeys must be called before Start, since the caches keep no annotations. Its result returns those found so far, in no order.
func (r *Reader) CollectStrayKeys() func() []cluster.StrayKey {
	var mu sync.Mutex
	found := map[cluster.StrayKey]bool{}
	r.Inspect = func(resource string, object metav1.Object) {
		if resource == "replicasets" && metav1.GetControllerOfNoCopy(object) != nil {
			// Its annotations are a copy of its Deployment's.
			return
		}
		meta := cluster.Meta{Namespace: object.GetNamespace(), Name: object.GetName()}
		for _, key := range cluster.StrayKeys(resource, meta, object.GetAnnotations(), object.GetLabels()) {
			mu.Lock()
			found[key] = true
			mu.Unlock()
		}
	}
	return func() []cluster.StrayKey {
		mu.Lock()
		defer mu.Unlock()
		return slices.Collect(maps.Keys(found))
	}
}
