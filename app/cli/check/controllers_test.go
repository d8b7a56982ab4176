package check_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/app/cli/check"
	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/report/reporttest"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestCheckFindsTheControllersThatAFailoverNeeds(t *testing.T) {
	optIn := func(w *reporttest.World) {
		pods := w.Nodes["worker-1"].Pods
		pods[len(pods)-1].OwnerOptedIn = true
	}
	addStandby := func(w *reporttest.World) {
		standby := w.Pod("csi-a")
		standby.Pod = new(*standby.Pod)
		standby.Name, standby.UID, standby.Node = "csi-b", "csi-b", "worker-2"
		w.Nodes["worker-2"].Pods = append(w.Nodes["worker-2"].Pods, standby)
	}
	set := func(name settings.Name, value string) func(*reporttest.World) {
		return func(w *reporttest.World) { w.Values[name] = value }
	}
	for name, c := range map[string]struct {
		change func(*reporttest.World)
		level  report.Level
		says   string
		worst  int
	}{
		"alone":             {func(*reporttest.World) {}, report.Failed, "kubectl -n storage annotate deployment csi unmoor.io/", 203},
		"opted in":          {optIn, report.OK, "would move first", 203},
		"with a standby":    {addStandby, report.OK, "more than one node", 192},
		"evicted with them": {set(settings.NameTrigger, "pod-terminating"), report.OK, "in time", 572},
		"opted in, and slow": {func(w *reporttest.World) {
			optIn(w)
			w.Pod("csi-a").Trigger = cluster.TriggerPodTerminating
		}, report.Failed, "wait for its eviction", 203},
		"protected": {set(settings.NameNamespaceBlacklist, "storage"), report.Failed, "cannot be opted in", 203},
	} {
		t.Run(name, func(t *testing.T) {
			w := reporttest.NewWorld()
			w.Values[settings.NameTrigger] = string(settings.HeartbeatLost)
			attacher := w.Run("storage", "csi-a", "ReplicaSet", "")
			attacher.Role, attacher.Ready = v1alpha1.RoleAttacher, true
			c.change(w)
			findings := check.Run(w.Cluster(), check.Facts{Installation: cluster.Installation{LeaderLeases: []cluster.LeaderLease{
				{Namespace: "storage", Name: cluster.AttacherLease(reporttest.Revoking), Holder: "csi-a", Duration: 137 * time.Second},
				{Namespace: "storage", Name: "another", Holder: "worker-1_1234", Duration: time.Hour},
			}}}).Findings
			about := func(topic report.Topic) report.Finding {
				return findings[slices.IndexFunc(findings, func(f report.Finding) bool { return f.Topic == topic })]
			}
			if got := about(report.ControllerTopic); got.Level != c.level || !strings.Contains(fmt.Sprint(got), c.says) {
				t.Errorf("the finding is %+v", got)
			}
			if got := about(report.DurationTopic); got.WorstSeconds != c.worst {
				t.Errorf("the estimate is %+v", got)
			}
		})
	}
}
