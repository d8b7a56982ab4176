package check_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/unmoor-io/unmoor/app/cli/check"
	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/report/reporttest"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/profile"
)

func TestCheckSaysWhereEachMethodComesFrom(t *testing.T) {
	w := reporttest.NewWorld()
	w.Nodes["worker-1"].Pods, w.Values[settings.NameDriverFencing] = nil, "*=detach, nfs.csi.k8s.io=detach, driver.longhorn.io=detach"
	run := func(name, driver string, known profile.Name) *cluster.Mount {
		mount := &w.Run("shop", name, "StatefulSet", driver).Mounts[0]
		mount.Profile, mount.SharedFileSystem = known, profile.Named(known).SharedFileSystem
		return mount
	}
	run("a-0", "ebs.csi.aws.com", "AWS EBS")
	run("b-0", "efs.csi.aws.com", "AWS EFS")
	run("c-0", "nfs.csi.k8s.io", "NFS")
	run("d-0", "driver.longhorn.io", "Longhorn block")
	run("e-0", "csi.trident.netapp.io", "Trident block")
	run("f-0", "rook-ceph.rbd.csi.ceph.com", "Ceph RBD")
	run("g-0", reporttest.Revoking, "")
	run("h-0", reporttest.Revoking, "").Class = cluster.StorageClass{Name: "scratch", Fencing: "none"}
	run("i-0", reporttest.Revoking, "").Class = cluster.StorageClass{Name: "gold", Fencing: "ipmi"}
	run("j-0", reporttest.Shared, "").SkipsAttach = true

	drivers := func(in cluster.Installation) report.Check {
		result := check.Run(w.Cluster(), check.Facts{Installation: in})
		result.Findings = slices.DeleteFunc(result.Findings, func(f report.Finding) bool { return f.Area != report.DriversArea })
		return result
	}
	reporttest.Matches(t, "check-drivers", drivers(cluster.Installation{}), true)
	if got := reporttest.Text(drivers(cluster.Installation{OldCSIAddons: true})); !strings.Contains(got, "Upgrade it to v0.13.0") {
		t.Errorf("an old csi-addons is not reported:\n%s", got)
	}
}
