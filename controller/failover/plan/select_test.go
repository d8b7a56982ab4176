package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

const (
	doNothing    = "do-nothing"
	statefulSets = "delete-statefulset-pod"
	deployments  = "delete-deployment-pod"
	both         = "delete-both-statefulset-and-deployment-pod"
	andAnnotated = "delete-both-statefulset-and-deployment-pod-and-annotated-pods"

	selected reason.Reason = ""
)

func TestSelectOverEveryCombination(t *testing.T) {
	policies := []string{doNothing, statefulSets, deployments, both, andAnnotated}
	// The letters follow the policies: S is selected, and a dot is not.
	owners := []struct {
		name                                       string
		option                                     podOption
		plain, annotated, owned, ownedAndAnnotated string
		// blacklistedBy lists the entries of controller-blacklist that protect the pod.
		blacklistedBy []string
	}{
		{"StatefulSet", ownedBy("apps", "StatefulSet"), ".S.SS", ".S.SS", "SSSSS", "SSSSS", []string{"StatefulSet", "apps/StatefulSet"}},
		{"Kruise StatefulSet", ownedBy("apps.kruise.io", "StatefulSet"), ".S.SS", ".S.SS", "SSSSS", "SSSSS", []string{"StatefulSet"}},
		{"Deployment", ofDeployment, "..SSS", "..SSS", "SSSSS", "SSSSS", []string{"ReplicaSet", "Deployment"}},
		{"ReplicaSet", ownedBy("apps", "ReplicaSet"), "..SSS", "..SSS", "SSSSS", "SSSSS", []string{"ReplicaSet"}},
		{"CronJob", func(p *cluster.Workload) { p.Controller, p.Parent = owner("batch", "Job"), owner("batch", "CronJob") },
			".....", "....S", "SSSSS", "SSSSS", []string{"CronJob"}},
		{"CloudNativePG", ownedBy("postgresql.cnpg.io", "Cluster"), ".....", "....S", "SSSSS", "SSSSS", []string{"clusters.postgresql.cnpg.io"}},
		{"Strimzi", ownedBy("core.strimzi.io", "StrimziPodSet"), ".....", "....S", "SSSSS", "SSSSS", nil},
		{"none", bare, ".....", "....S", ".....", "....S", nil},
	}
	blacklists := []values{{}, {settings.NameNamespaceBlacklist: "kube-*, sh*"}, {settings.NameNamespaceBlacklist: "shop-*"}}
	for _, kind := range []string{"StatefulSet", "apps/StatefulSet", "ReplicaSet", "Deployment", "CronJob", "clusters.postgresql.cnpg.io"} {
		blacklists = append(blacklists, values{settings.NameControllerBlacklist: kind})
	}
	answers := map[cluster.AllowDeletion]reason.Reason{
		cluster.AllowDeletionUnset:   selected,
		cluster.AllowDeletionTrue:    selected,
		cluster.AllowDeletionFalse:   reason.OptedOut,
		cluster.AllowDeletionUnclear: reason.AnnotationUnclear,
	}

	for _, o := range owners {
		t.Run(o.name, func(t *testing.T) {
			for ownership, rows := range map[string]map[bool]string{
				"false": {false: o.plain, true: o.annotated},
				"true":  {false: o.owned, true: o.ownedAndAnnotated},
			} {
				for i, name := range policies {
					for _, blacklist := range blacklists {
						cfg := settings.Defaults()
						set(t, &cfg, values{settings.NamePolicy: name, settings.NameControllerOwned: ownership})
						set(t, &cfg, blacklist)
						for allow, want := range answers {
							switch {
							case strings.Contains(blacklist[settings.NameNamespaceBlacklist], "sh*"):
								want = reason.NamespaceBlacklisted
							case slices.Contains(o.blacklistedBy, blacklist[settings.NameControllerBlacklist]):
								want = reason.ControllerBlacklisted
							case want == selected && rows[allow == cluster.AllowDeletionTrue][i] != 'S':
								want = reason.NotSelected
							}
							got := selection.Select(pod("db", using(data), o.option, annotated(allow)), cfg)
							if got.Reason != want || (got.Message != "") != got.Blocks() {
								t.Errorf("%s, ownership %s, allow-deletion %d, %v: got %+v, want %q", name, ownership, allow, blacklist, got, want)
							}
						}
					}
				}
			}
		})
	}
}

func TestSelectScope(t *testing.T) {
	allowing := annotated(cluster.AllowDeletionTrue)
	mirror := func(p *cluster.Workload) { p.Mirror = true }
	orphaned := func(p *cluster.Workload) { p.Controller, p.ParentUnknown = owner("apps", "ReplicaSet"), true }
	for name, c := range map[string]struct {
		pod      cluster.Workload
		settings values
		want     reason.Reason
	}{
		"DaemonSet":                       {pod("p", using(data), allowing, ownedBy("apps", "DaemonSet")), nil, reason.DaemonSetPod},
		"mirror pod":                      {pod("p", using(data), allowing, mirror), nil, reason.MirrorPod},
		"no claim":                        {pod("p"), nil, reason.NoPersistentVolume},
		"no claim, annotated":             {pod("p", allowing), nil, selected},
		"no claim, annotation not in use": {pod("p", allowing), values{settings.NamePolicy: both}, reason.NoPersistentVolume},
		"no claim, annotated, vetoed":     {pod("p", allowing), values{settings.NameNamespaceBlacklist: "shop"}, reason.NamespaceBlacklisted},
		"unreadable owner": {
			pod("p", using(data), orphaned), values{settings.NameControllerBlacklist: "Deployment"}, reason.OwnerUnreadable,
		},
		"unreadable owner, no blacklist": {pod("p", using(data), orphaned), nil, selected},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := settings.Defaults()
			set(t, &cfg, values{settings.NamePolicy: andAnnotated, settings.NameControllerOwned: "true"})
			set(t, &cfg, c.settings)
			same(t, "reason", c.want, selection.Select(c.pod, cfg).Reason)
		})
	}
}
