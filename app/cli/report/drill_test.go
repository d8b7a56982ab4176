package report_test

import (
	"strings"
	"testing"

	"github.com/unmoor-io/unmoor/app/cli/drill"
	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/report/reporttest"
	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/internal/golden"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/profile"
)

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
		{drill.Revoked, "Ceph RBD", reporttest.Revoking + "=detach", "network-fence"},
		{drill.NotRevoked, "", "", "node-off"},
		{drill.NotRevoked, "AWS EBS", "", "node-off"},
		{drill.NotRevoked, "Ceph RBD", "", ""},
		{drill.NoDetach, "", "*=detach", "node-off"},
		{drill.NoDetach, "", "*=none", ""},
	} {
		mount := cluster.Mount{Volume: cluster.Volume{
			Driver: reporttest.Revoking, Handle: "1", Profile: c.profile, Class: cluster.StorageClass{Name: "gold"},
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
			all.WriteString(reporttest.Data(t, screen.JSON, r))
		}
		all.WriteString("\n" + reporttest.Text(r))
	}
	golden.Match(t, "drill", all.String())
}

func TestADrillDoesNotSpeakForVolumesThatItHasNotTested(t *testing.T) {
	mount := cluster.Mount{Volume: cluster.Volume{
		Driver: reporttest.Revoking, Handle: "1", MultiNode: true, Class: cluster.StorageClass{Name: "gold"},
	}}
	got := reporttest.Text(report.NewDrill(drill.Finding{Verdict: drill.Revoked}, mount, "worker-1", settings.Defaults()))
	if strings.Contains(got, "=detach") {
		t.Errorf("it advises detach for a class with shared volumes:\n%s", got)
	}
}
