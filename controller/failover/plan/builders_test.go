package plan_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/profile"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	nodeName = "worker-1"
	// revoking has the method detach. No entry names unlisted.
	revoking = "revoking.example.com"
	unlisted = "unlisted.example.com"
	// blocking has the method network-fence, and a detach that revokes nothing.
	blocking = "blocking.example.com"

	// downDelay is the default of node-down-delay.
	downDelay = 15 * time.Second
	// missedRenewal is the kubelet's period of 10 s, with its jitter and a margin.
	missedRenewal = 10900 * time.Millisecond
	day           = 24 * time.Hour
)

// epoch has nanoseconds, which a stored record loses.
var epoch = time.Date(2030, time.March, 1, 12, 0, 0, 123456789, time.UTC)

func volume(name, driver string) cluster.Mount {
	return cluster.Mount{Volume: cluster.Volume{
		Name: cluster.VolumeName("kubernetes.io/csi/" + driver + "^" + name), Driver: driver, Handle: name, PersistentVolume: name,
	}}
}

func profiled(mount cluster.Mount, name profile.Name) cluster.Mount {
	mount.Profile = name
	return mount
}

func ofClass(mount cluster.Mount, annotation string) cluster.Mount {
	mount.Class = cluster.StorageClass{Name: "gold", Fencing: annotation}
	return mount
}

func confined(mount cluster.Mount, key, value string) cluster.Mount {
	mount.Confined = []cluster.Label{{Key: key, Value: value}}
	return mount
}

func readOnlySource(mount cluster.Mount) cluster.Mount {
	mount.SourceReadOnly = true
	return mount
}

var (
	data     = volume("data", revoking)
	logs     = volume("logs", revoking)
	unfenced = volume("unfenced", unlisted)
	image    = volume("image", blocking)
	backup   = volume("backup", blocking)
)

type podOption func(*cluster.Workload)

// pod is a StatefulSet's running pod on the node.
func pod(name string, options ...podOption) cluster.Workload {
	p := cluster.Workload{Pod: &cluster.Pod{
		Meta: cluster.Meta{Namespace: "shop", Name: name, UID: k8stypes.UID(name)}, Node: nodeName, Created: epoch.Add(-day),
		Controller: owner("apps", "StatefulSet"), Phase: corev1.PodRunning, Started: true, WantsVolumes: true,
	}}
	for _, option := range options {
		option(&p)
	}
	return p
}

func owner(group, kind string) *v1alpha1.Owner {
	return &v1alpha1.Owner{Group: group, Kind: kind, Name: "owner", UID: k8stypes.UID(kind)}
}

func using(mounts ...cluster.Mount) podOption {
	return func(p *cluster.Workload) {
		for _, mount := range mounts {
			p.Mounts = append(p.Mounts, mount)
			p.Claims = append(p.Claims, cluster.ClaimUse{Name: mount.PersistentVolume, ReadOnly: mount.SourceReadOnly})
		}
	}
}

func ownedBy(group, kind string) podOption {
	return func(p *cluster.Workload) { p.Controller = owner(group, kind) }
}

func ofDeployment(p *cluster.Workload) {
	p.Controller, p.Parent = owner("apps", "ReplicaSet"), owner("apps", "Deployment")
}

func bare(p *cluster.Workload) { p.Controller = nil }

func annotated(allow cluster.AllowDeletion) podOption {
	return func(p *cluster.Workload) { p.AllowDeletion = allow }
}

func pending(p *cluster.Workload) { p.Phase, p.Started = corev1.PodPending, false }

// terminating makes the deletion's grace period begin at the epoch.
func terminating(grace time.Duration) podOption {
	return func(p *cluster.Workload) {
		p.Deletion = &cluster.Deletion{Requested: epoch, Deadline: epoch.Add(grace)}
	}
}

// successor is a pod on another node that was created during the outage.
func successor(name string, options ...podOption) cluster.Workload {
	p := pod(name, options...)
	p.UID, p.Node, p.Created = p.UID+"-successor", "worker-2", epoch.Add(time.Minute)
	return p
}

// values holds settings as an administrator types them.
type values map[settings.Name]string

func set(t *testing.T, cfg *settings.Settings, typed values) {
	t.Helper()
	for name, text := range typed {
		definition, err := settings.Lookup(string(name))
		if err == nil {
			_, err = definition.Apply(cfg, settings.Text(text))
		}
		if err != nil {
			t.Fatalf("setting %s to %s: %v", name, strconv.Quote(text), err)
		}
	}
}

func same[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func placed(demands cluster.Placement) podOption {
	return func(p *cluster.Workload) { p.Placement = &demands }
}

var tiedToItsNode = placed(cluster.Placement{NodeSelector: map[string]string{corev1.LabelHostname: nodeName}})

func helperOf(above cluster.Workload) podOption {
	return func(p *cluster.Workload) {
		p.Controller, p.ControllerPod = &v1alpha1.Owner{Kind: "Pod", Name: above.Name, UID: above.UID}, &above
	}
}

func multiNode(mount cluster.Mount) cluster.Mount {
	mount.MultiNode = true
	return mount
}
