package agent

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/unmoor-io/unmoor/controller/selffence"
	"github.com/unmoor-io/unmoor/internal/logind"
	"github.com/unmoor-io/unmoor/internal/watchdog"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// systemdTimeout is short, because a D-Bus call that hangs delays disarming the watchdog.
const systemdTimeout = time.Second

// feedable is a watchdog.Device as a selffence.Device. Its errors have the paths that an administrator finds on the node.
type feedable struct {
	watchdog.Device
	root string
	// systemdTakes is systemd's last answer, if systemdAnswered.
	systemdTakes    []string
	systemdAnswered bool
}

func newFeedable(root string, device watchdog.Device) *feedable {
	device.Path, device.Marker = filepath.Join(root, device.Path), filepath.Join(root, stateDir, "watchdog-running")
	return &feedable{Device: device, root: filepath.Clean(root)}
}

func (d *feedable) Hardware() v1alpha1.WatchdogHardware {
	return v1alpha1.WatchdogHardware(d.Device.Hardware())
}

func (d *feedable) Inspect() error {
	if err := d.Device.Inspect(); err != nil {
		return d.asOnNode(err)
	}
	return d.asOnNode(d.inspectSystemd())
}

// inspectSystemd goes by the last answer while there is no new one, so that a busy systemd disarms nothing.
func (d *feedable) inspectSystemd() error {
	ctx, cancel := context.WithTimeout(context.Background(), systemdTimeout)
	defer cancel()
	switch settings, err := logind.WatchdogSettings(ctx, d.root); {
	case err == nil:
		d.systemdTakes, d.systemdAnswered = settings, true
	case !d.systemdAnswered:
		return fmt.Errorf("systemd does not say whether it takes the watchdog (%w): see that D-Bus runs on the node", err)
	}
	if len(d.systemdTakes) == 0 {
		return nil
	}
	return fmt.Errorf("systemd is set to take the watchdog, and could keep a fenced machine running: "+
		"set %s=0 in /etc/systemd/system.conf, and run `systemctl daemon-reexec`", strings.Join(d.systemdTakes, "=0 and "))
}

func (d *feedable) Check() error { return d.asOnNode(d.Device.Check()) }

func (d *feedable) Stop() error { return d.asOnNode(d.Device.Stop()) }

func (d *feedable) Arm(deadline time.Duration) (selffence.Feeder, error) {
	started, err := d.Device.Arm(deadline)
	return feeder{started, d}, d.asOnNode(err)
}

type feeder struct {
	*watchdog.Feeder
	device *feedable
}

func (f feeder) Disarm() error { return f.device.asOnNode(f.Feeder.Disarm()) }

func (d *feedable) asOnNode(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for _, path := range []string{d.Path, d.Marker, filepath.Join(d.root, logind.Socket)} {
		text = strings.ReplaceAll(text, path, filepath.Join("/", strings.TrimPrefix(path, d.root)))
	}
	if errors.Is(err, watchdog.ErrUnstoppable) {
		return fmt.Errorf("%w: %s", selffence.ErrUnstoppable, text)
	}
	return errors.New(text)
}
