package report_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/unmoor-io/unmoor/app/cli/drill"
	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/internal/golden"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/profile"
)

func TestCheckSaysWhereEachMethodComesFrom(t *testing.T) {
	w := newWorld()
	w.nodes["worker-1"].Pods, w.values[settings.NameDriverFencing] = nil, "*=detach, nfs.csi.k8s.io=detach, driver.longhorn.io=detach"
	run := func(name, driver string, known profile.Name) *cluster.Mount {
		mount := &w.run("shop", name, "StatefulSet", driver).Mounts[0]
		mount.Profile, mount.SharedFileSystem = known, profile.Named(known).SharedFileSystem
		return mount
	}
	run("a-0", "ebs.csi.aws.com", "AWS EBS")
	run("b-0", "efs.csi.aws.com", "AWS EFS")
	run("c-0", "nfs.csi.k8s.io", "NFS")
	run("d-0", "driver.longhorn.io", "Longhorn block")
	run("e-0", "csi.trident.netapp.io", "Trident block")
	run("f-0", "rook-ceph.rbd.csi.ceph.com", "Ceph RBD")
	run("g-0", revoking, "")
	run("h-0", revoking, "").Class = cluster.StorageClass{Name: "scratch", Fencing: "none"}
	run("i-0", revoking, "").Class = cluster.StorageClass{Name: "gold", Fencing: "ipmi"}
	run("j-0", shared, "").SkipsAttach = true

	drivers := func(in cluster.Installation) report.Check {
		check := report.NewCheck(w.cluster(), report.CheckFacts{Installation: in})
		check.Findings = slices.DeleteFunc(check.Findings, func(f report.Finding) bool { return f.Area != report.DriversArea })
		return check
	}
	matches(t, "check-drivers", drivers(cluster.Installation{}), true)
	if got := text(drivers(cluster.Installation{OldCSIAddons: true})); !strings.Contains(got, "Upgrade it to v0.13.0") {
		t.Errorf("an old csi-addons is not reported:\n%s", got)
	}
}

func TestWhatADrillAdvises(t *testing.T) {
	var all strings.Builder
	for _, c := range []struct {
		verdict drill.Verdict
		profile profile.Name
		entries string
		apply   string
	}{
		{drill.Revoked, "", "", "detach"},
		{drill.Revoked, "", "*=detach", ""},
		{drill.Revoked, "AWS EBS", "", ""},
		{drill.Revoked, "Longhorn block", "", ""},
		{drill.Revoked, "Ceph RBD", revoking + "=detach", "network-fence"},
		{drill.NotRevoked, "", "", "node-off"},
		{drill.NotRevoked, "AWS EBS", "", "node-off"},
		{drill.NotRevoked, "Ceph RBD", "", ""},
		{drill.NoDetach, "", "*=detach", "node-off"},
		{drill.NoDetach, "", "*=none", ""},
	} {
		mount := cluster.Mount{Volume: cluster.Volume{
			Driver: revoking, Handle: "1", Profile: c.profile, Class: cluster.StorageClass{Name: "gold"},
		}}
		cfg := settings.Suppose(cluster.StoredSettings{}, settings.File{settings.NameDriverFencing: c.entries})
		r := report.NewDrill(drill.Finding{Verdict: c.verdict, Seen: "What was seen."}, mount, "worker-1", cfg)
		var applied string
		for _, command := range r.Commands {
			_, applied, _ = strings.Cut(string(command), "storageclass gold unmoor.io/fencing=")
		}
		if applied != c.apply || r.Problem() != (c.verdict != drill.Revoked) {
			t.Errorf("%+v: got %+v", c, r)
		}
		if all.Len() == 0 {
			all.WriteString(data(t, screen.JSON, r))
		}
		all.WriteString("\n" + text(r))
	}
	golden.Match(t, "drill", all.String())
}

func TestADrillDoesNotSpeakForVolumesThatItHasNotTested(t *testing.T) {
	mount := cluster.Mount{Volume: cluster.Volume{Driver: revoking, Handle: "1", MultiNode: true, Class: cluster.StorageClass{Name: "gold"}}}
	got := text(report.NewDrill(drill.Finding{Verdict: drill.Revoked}, mount, "worker-1", settings.Defaults()))
	if strings.Contains(got, "=detach") {
		t.Errorf("it advises detach for a class with shared volumes:\n%s", got)
	}
}
