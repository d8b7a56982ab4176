package agent

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unmoor-io/unmoor/internal/logind"
	"github.com/unmoor-io/unmoor/internal/watchdog"
)

// No bus answers here, so systemd's last answer stands. test/e2e/devices has one that does.
func TestAWatchdogThatSystemdMayTakeIsUnfit(t *testing.T) {
	for name, c := range map[string]struct {
		booted, answered bool
		takes            []string
		refusal          string
	}{
		"there is no systemd":   {},
		"it has never answered": {booted: true, refusal: "systemd does not say"},
		"it takes none":         {booted: true, answered: true},
		"it takes it":           {booted: true, answered: true, takes: []string{"RebootWatchdogSec"}, refusal: "set RebootWatchdogSec=0"},
	} {
		root := t.TempDir()
		err := os.WriteFile(filepath.Join(root, "watchdog"), nil, 0o600)
		if c.booted {
			err = errors.Join(err, os.MkdirAll(filepath.Join(root, logind.BootedDir), 0o700))
		}
		if err != nil {
			t.Fatal(err)
		}
		d := newFeedable(root, watchdog.Device{Path: "/watchdog", AllowUnreliable: true})
		d.systemdAnswered, d.systemdTakes = c.answered, c.takes
		if err := d.Inspect(); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got the error %v, want %q", name, err, c.refusal)
		}
	}
}
