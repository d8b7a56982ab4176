package remounting

import (
	"reflect"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

func TestWhatCountsAsDetachedUnderThePod(t *testing.T) {
	noDriver := func(w *world) { w.volume().Driver = nil }
	deleting := func(w *world) { w.volume().Attachment.Deleting = true }
	notAttached := func(w *world) { w.volume().Attachment.Attached = false }
	reportedSince := func(w *world) { w.Pod.Run.Reported = now }
	for name, c := range map[string]struct {
		edits []edit
		want  bool
	}{
		"the attachment is gone":                   {[]edit{gone}, true},
		"it is gone, with no CSIDriver":            {[]edit{gone, noDriver}, true},
		"it is detached, and a finalizer keeps it": {[]edit{deleting, notAttached}, true},
		"a new one has taken its place":            {[]edit{reattached}, true},
		"a new one, with no CSIDriver":             {[]edit{reattached, noDriver}, true},
		"a new one, and the pod has crashed since": {
			[]edit{reattached, reportedSince, func(w *world) { w.Seen.FirstReported = reported }}, true,
		},
		"a new one, long after a reboot":             {[]edit{reattached, func(w *world) { w.Seen.Rebooted = reported }}, true},
		"a normal attach":                            {nil, false},
		"a normal attach, by a server a little fast": {[]edit{attachedAt(reported.Add(time.Second))}, false},
		"a slow attach, before the pod ran":          {[]edit{reattached, reportedSince}, false},
		"a failover's own detach": {
			[]edit{deleting, notAttached, func(w *world) { w.volume().Attachment.Held = true }}, false,
		},
		"the detach is not done":         {[]edit{deleting}, false},
		"a new one that is not attached": {[]edit{reattached, notAttached}, false},
		"a pod that does not run":        {[]edit{gone, func(w *world) { w.Pod.Pod = nil }}, false},
		"no time for the pod":            {[]edit{reattached, func(w *world) { w.Pod.Run.Reported = time.Time{} }}, false},
		"a reboot since the new one":     {[]edit{reattached, func(w *world) { w.Seen.Rebooted = now }}, false},
		"a driver that has begun to attach": {
			[]edit{reattached, func(w *world) { w.volume().Driver.Created = reported.Add(time.Minute) }}, false,
		},
		"a driver that does not attach":     {[]edit{gone, func(w *world) { w.volume().Driver.SkipsAttach = true }}, false},
		"a volume with no CSI driver":       {[]edit{gone, func(w *world) { w.volume().Volume.Handle = "" }}, false},
		"there never was one":               {[]edit{gone, func(w *world) { w.Node.VolumesAttached = nil }}, false},
		"the kubelet does not wait for one": {[]edit{reattached, func(w *world) { w.Node.VolumesInUse = nil }}, false},
		"the Node is gone":                  {[]edit{gone, func(w *world) { w.Node = nil }}, false},
		"the setting is off":                {[]edit{gone, set(settings.NameRemount, "off")}, false},
	} {
		d := newWorld(c.edits...).decide()
		if c.want && (!d.Delete || d.Reason != reason.VolumeDetached) || !c.want && !reflect.ValueOf(d).IsZero() {
			t.Errorf("%s: the decision is %+v", name, d)
		}
	}
}

func TestWhatKeepsARemountBack(t *testing.T) {
	tainted := func(key string) edit { return func(w *world) { w.Node.Taints = []corev1.Taint{{Key: key}} } }
	for name, c := range map[string]struct {
		edit edit
		// want is empty if the pod is deleted.
		want reason.Reason
	}{
		"a DaemonSet":         {func(w *world) { w.Pod.Controller.Kind = "DaemonSet" }, ""},
		"no Lease":            {func(w *world) { w.Lease = nil }, ""},
		"a mirror pod":        {func(w *world) { w.Pod.Mirror = true }, reason.MirrorPod},
		"no controller":       {func(w *world) { w.Pod.Controller = nil }, reason.NoController},
		"a listed namespace":  {set(settings.NameNamespaceBlacklist, "sh*"), reason.NamespaceBlacklisted},
		"a listed controller": {set(settings.NameControllerBlacklist, "StatefulSet"), reason.ControllerBlacklisted},
		"an unreadable owner": {
			func(w *world) { w.Pod.ParentUnknown = true; set(settings.NameControllerBlacklist, "Rollout")(w) }, reason.OwnerUnreadable,
		},
		"the opt-out":                   {func(w *world) { w.Pod.AllowDeletion = cluster.AllowDeletionFalse }, reason.OptedOut},
		"an unclear opt-out":            {func(w *world) { w.Pod.AllowDeletion = cluster.AllowDeletionUnclear }, reason.AnnotationUnclear},
		"an invalid setting":            {set(settings.NameLogLevel, "loud"), reason.InvalidSetting},
		"a pause":                       {set(settings.NamePaused, "true"), reason.Paused},
		"a dry run":                     {set(settings.NameDryRun, "true"), reason.DryRun},
		"a node that is unready":        {func(w *world) { w.Node.Ready = corev1.ConditionUnknown }, reason.NodeNotReady},
		"a node that is off":            {tainted(types.OutOfServiceTaint), reason.NodeNotReady},
		"a silent node":                 {func(w *world) { w.Lease.Written = now.Add(-15 * time.Second) }, reason.NodeNotReady},
		"the last node without a taint": {func(w *world) { w.LastUntainted = true }, reason.RemountRateLimited},
		"an open record":                {func(w *world) { w.OpenRecord = true }, reason.PodFailingOver},
		"the failover's taint":          {tainted(types.FailedOverTaint), reason.PodFailingOver},
		"a held attachment":             {func(w *world) { w.volume().Attachment.Held = true }, reason.PodFailingOver},
	} {
		for cause, edits := range map[string][]edit{"a detach": {reattached}, "a request": {requested(future), accepted}} {
			d := newWorld(append(edits, c.edit)...).decide()
			if d.Delete != (c.want == "") || c.want != "" && d.Reason != c.want {
				t.Errorf("%s, after %s: the decision is %+v, want %q", name, cause, d, c.want)
			}
			if (d.NextCheck > 0) != (name == "a silent node" || c.want == reason.RemountRateLimited) {
				t.Errorf("%s, after %s: the next check is %d", name, cause, d.NextCheck)
			}
		}
	}
}

func TestARemountNeverLetsTwoNodesWrite(t *testing.T) {
	deployment := func(w *world) { w.Pod.Controller.Kind = "ReplicaSet" }
	operator := func(w *world) { w.Pod.Controller.Kind = "Cluster" }
	shared := func(w *world) { w.Pod.Mounts = []cluster.Mount{{Volume: cluster.Volume{Driver: "d", MultiNode: true}}} }
	for name, c := range map[string]struct {
		edits []edit
		held  bool
	}{
		"a Deployment on a shared volume":      {[]edit{reattached, deployment, shared}, true},
		"an operator's pod on a shared volume": {[]edit{requested(future), accepted, operator, shared}, true},
		"a Deployment with no attachment":      {[]edit{gone, deployment}, true},
		"a Deployment that has it again":       {[]edit{reattached, deployment}, false},
		"a detach that nobody witnessed":       {[]edit{gone, deployment, set(settings.NameDriverFencing, "d=detach")}, true},
		"two writers are accepted":             {[]edit{gone, deployment, shared, set(settings.NameDriverFencing, "d=none")}, false},
		"a StatefulSet on a shared volume":     {[]edit{gone, shared}, false},
	} {
		if d := newWorld(c.edits...).decide(); d.Delete == c.held || c.held != (d.Reason == reason.RemountWouldOverlap) {
			t.Errorf("%s: the decision is %+v", name, d)
		}
	}
}
