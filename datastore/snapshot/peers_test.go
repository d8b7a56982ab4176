package snapshot

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/cache/cachetest"
	"github.com/unmoor-io/unmoor/types/cluster"
)

func TestPeersAreThePodsThatAConstraintMayConcern(t *testing.T) {
	app := func(name string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	}
	var pods []*cluster.Pod
	for _, namespace := range []string{"shop", "bank"} {
		for _, name := range []string{"web", "cache"} {
			pods = append(pods, &cluster.Pod{Meta: cluster.Meta{Namespace: namespace, Name: name}, Labels: cluster.Labels("app=" + name)})
		}
		pods = append(pods, &cluster.Pod{
			Meta:      cluster.Meta{Namespace: namespace, Name: "shy"},
			Placement: &cluster.Placement{AntiAffinity: []corev1.PodAffinityTerm{{LabelSelector: app("db")}}},
		})
	}
	b := &Builder{Listers: Listers{Pods: cachetest.Of(pods...)}}
	type terms = []corev1.PodAffinityTerm
	for name, test := range map[string]struct {
		demands *cluster.Placement
		want    []string
	}{
		"no demands": {
			nil,
			[]string{"shop/shy"},
		},
		"affinity": {
			&cluster.Placement{Affinity: terms{{LabelSelector: app("web")}}},
			[]string{"shop/shy", "shop/web"},
		},
		"spread": {
			&cluster.Placement{Spread: []corev1.TopologySpreadConstraint{{LabelSelector: app("cache")}}},
			[]string{"shop/cache", "shop/shy"},
		},
		"another namespace": {
			&cluster.Placement{AntiAffinity: terms{{LabelSelector: app("web"), Namespaces: []string{"bank"}}}},
			[]string{"bank/shy", "bank/web", "shop/shy"},
		},
		"every namespace": {
			&cluster.Placement{AntiAffinity: terms{{LabelSelector: app("web"), NamespaceSelector: &metav1.LabelSelector{}}}},
			[]string{"bank/shy", "bank/web", "shop/shy", "shop/web"},
		},
		"nothing, every pod": {
			&cluster.Placement{AntiAffinity: terms{{LabelSelector: &metav1.LabelSelector{}}, {}}},
			[]string{"shop/cache", "shop/shy", "shop/web"},
		},
	} {
		db := &cluster.Pod{Meta: cluster.Meta{Namespace: "shop", Name: "db"}, Claims: []cluster.ClaimUse{{Name: "data"}}, Placement: test.demands}
		var got []string
		for _, peer := range cache.SortByName(b.cachedPeers([]cluster.Workload{{Pod: db}}, nil)) {
			got = append(got, peer.Key())
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}
