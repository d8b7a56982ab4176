package cluster_test

import (
	"strings"
	"testing"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

func TestStrayKeys(t *testing.T) {
	const allow = types.AllowDeletionAnnotation
	for _, c := range []struct{ resource, key, value, want string }{
		{"statefulsets", allow, "true", ""},
		{"persistentvolumeclaims", allow, "false", ""},
		{"namespaces", types.TriggerAnnotation, " Heartbeat_Lost", ""},
		{"pods", "unmodified.example.com/x", "", ""},
		{"volumeattachments", types.RetriedAnnotation, "", ""},
		{"persistentvolumeclaims", allow, "true", "selects nothing"},
		{"nodes", allow, "false", "means nothing on nodes"},
		{"persistentvolumes", types.FencingAnnotation, "detach", "means nothing"},
		{"pods", "unmoor.io/allow-pod-deletion", "false", "the nearest is " + allow},
		{"pods", "unmoor.com/allow-pod-deletion-if-node-down", "false", "the nearest is " + allow},
		{"pods", "unmoor.io/enabled", "true", "is unknown"},
		{"namespaces", types.TriggerAnnotation, "fast", "names no trigger"},
	} {
		strays := cluster.StrayKeys(c.resource, cluster.Meta{}, map[string]string{c.key: c.value}, nil)
		if (len(strays) > 0) != (c.want != "") || len(strays) > 0 && !strings.Contains(strays[0].Problem, c.want) {
			t.Errorf("%s=%s on %s gives %+v, want %q", c.key, c.value, c.resource, strays, c.want)
		}
	}
	labels := map[string]string{allow: "false", types.DrillMark: "true"}
	if strays := cluster.StrayKeys("namespaces", cluster.Meta{}, nil, labels); len(strays) != 1 {
		t.Errorf("the labels give %+v", strays)
	}
}
