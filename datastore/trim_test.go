package datastore

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

func TestAnnotationsThatDisagreeOrCannotBeReadAreUnclear(t *testing.T) {
	const ours, old, older = types.AllowDeletionAnnotation, "longhorn.io/allow-pod-deletion-if-node-down", "longhorn.io/allow-deletion"
	for _, c := range []struct {
		annotations map[string]string
		want        cluster.AllowDeletion
	}{
		{nil, cluster.AllowDeletionUnset},
		{map[string]string{ours: " True"}, cluster.AllowDeletionTrue},
		{map[string]string{old: "yes", older: "true"}, cluster.AllowDeletionTrue},
		{map[string]string{older: "false"}, cluster.AllowDeletionFalse},
		{map[string]string{ours: "true", older: "false"}, cluster.AllowDeletionUnclear},
		{map[string]string{ours: "false", old: "true"}, cluster.AllowDeletionUnclear},
		{map[string]string{ours: ""}, cluster.AllowDeletionUnclear},
		{map[string]string{ours: "true", old: "ture"}, cluster.AllowDeletionUnclear},
	} {
		if got := allowDeletionOf(c.annotations); got != c.want {
			t.Errorf("%v gives %d, want %d", c.annotations, got, c.want)
		}
	}
}

func TestOnlyVolumesThatOutliveTheNodeAreKept(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "db", UID: "u"}}
	for _, source := range []corev1.VolumeSource{
		{EmptyDir: &corev1.EmptyDirVolumeSource{}},
		{Secret: &corev1.SecretVolumeSource{}},
		{HostPath: &corev1.HostPathVolumeSource{}},
		{CSI: &corev1.CSIVolumeSource{Driver: "secrets.io", ReadOnly: new(true)}},
		{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data", ReadOnly: true}},
		{Ephemeral: &corev1.EphemeralVolumeSource{}},
		{NFS: &corev1.NFSVolumeSource{Server: "s", Path: "p", ReadOnly: true}},
		{ISCSI: &corev1.ISCSIVolumeSource{TargetPortal: "t", IQN: "i", Lun: 1}},
		{CSI: &corev1.CSIVolumeSource{Driver: "smb.io"}},
		{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "vol-1"}},
	} {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "v", VolumeSource: source})
	}
	got := TrimPod(pod)
	if diff := cmp.Diff([]cluster.ClaimUse{{Name: "data", ReadOnly: true}, {Name: "db-v", Ephemeral: true}}, got.Claims); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]cluster.Mount{
		{
			Volume:         cluster.Volume{Name: "kubernetes.io/nfs/s/p", Driver: "nfs", Profile: "in-tree NFS", SharedFileSystem: true},
			SourceReadOnly: true,
		},
		{Volume: cluster.Volume{Name: "kubernetes.io/iscsi/t:i:1", Driver: "iscsi", Profile: "in-tree iSCSI"}},
		{Volume: cluster.Volume{Name: "kubernetes.io/csi/u-v", Driver: "smb.io"}},
		{Volume: cluster.Volume{Name: "kubernetes.io/csi/ebs.csi.aws.com^vol-1", Driver: "ebs.csi.aws.com", Handle: "vol-1", Profile: "AWS EBS"}},
	}, got.Inline); diff != "" {
		t.Error(diff)
	}
}

func TestAnInTreeVolumeGoesByItsMigratedDriver(t *testing.T) {
	pv := &corev1.PersistentVolume{}
	pv.Spec.AWSElasticBlockStore = &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "aws://zone/vol-1"}
	if got := TrimPersistentVolume(pv).Volume.Name; got != "kubernetes.io/csi/ebs.csi.aws.com^vol-1" {
		t.Errorf("the name is %s", got)
	}
}

func TestAVolumeIsConfinedOnlyByWhatEveryTermDemands(t *testing.T) {
	in := func(key string, values ...string) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
	}
	got := confinement([]corev1.NodeSelectorTerm{
		{MatchExpressions: []corev1.NodeSelectorRequirement{in("zone", "z"), in("host", "a"), in("rack", "1", "2")}},
		{MatchExpressions: []corev1.NodeSelectorRequirement{in("zone", "z"), in("host", "b"), in("rack", "1", "2")}},
	})
	if diff := cmp.Diff([]cluster.Label{{Key: "zone", Value: "z"}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheServersClockIsFollowed(t *testing.T) {
	local := time.Date(2026, 1, 1, 0, 0, 0, 400e6, time.UTC)
	for _, skew := range []time.Duration{0, 24 * time.Hour, -24 * time.Hour} {
		var clock serverClock
		clock.adjust(local, local.Add(time.Millisecond), local.Add(skew).Truncate(time.Second))
		if wrong := clock.at(local).Sub(local.Add(skew)); wrong.Abs() > time.Second || skew == 0 && wrong != 0 {
			t.Errorf("with a skew of %s the estimate is off by %s", skew, wrong)
		}
	}
}

func TestAnInlineVSphereVolumeMayNameAStoragePolicy(t *testing.T) {
	pod := TrimPod(&corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		VsphereVolume: &corev1.VsphereVirtualDiskVolumeSource{VolumePath: "[store] data.vmdk", StoragePolicyName: "gold"},
	}}}}})
	if len(pod.Inline) != 1 || pod.Inline[0].Handle != "[store] data.vmdk" {
		t.Errorf("the volumes are %+v", pod.Inline)
	}
}

func TestAMonitoringAgentsInlineVolumeNeedsNoProof(t *testing.T) {
	for driver, mounts := range map[string]int{"k8s.csi.datadoghq.com": 0, "smb.csi.k8s.io": 1} {
		volume := corev1.Volume{Name: "injected", VolumeSource: corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: driver}}}
		if pod := TrimPod(&corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{volume}}}); len(pod.Inline) != mounts {
			t.Errorf("%s gives the volumes %+v", driver, pod.Inline)
		}
	}
}
