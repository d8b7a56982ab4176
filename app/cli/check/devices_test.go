package check_test

import (
	"testing"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/report/reporttest"
	"github.com/unmoor-io/unmoor/internal/golden"
)

func TestCheckShowsTheDevices(t *testing.T) {
	w := reporttest.NewWorld()
	w.AddDevices()
	golden.Match(t, "check-devices", reporttest.Text(checkOf(w, func(f report.Finding) bool { return f.Area == report.DevicesArea })))
}
