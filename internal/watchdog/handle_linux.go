package watchdog

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// longestUnasked is the longest timeout that is accepted from a device that was asked for less. The kernel counts in seconds.
const longestUnasked = 60

const freeIt = "if it is systemd, set RuntimeWatchdogSec=0 in system.conf, and otherwise stop that program"

// handle is an open watchdog, which is therefore running. It holds a bare descriptor, because the
// garbage collector closes an os.File, and a close is a ping.
type handle struct {
	path string
	fd   int
	info *unix.WatchdogInfo
}

func open(path string) (*handle, error) {
	fd, err := uninterrupted(func() (int, error) { return unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0) })
	switch {
	case errors.Is(err, unix.EBUSY):
		return nil, fmt.Errorf("another program holds %s (%w): %s", path, err, freeIt)
	case errors.Is(err, unix.EPERM), errors.Is(err, unix.EACCES):
		return nil, fmt.Errorf("%s cannot be opened (%w): run the agent as root in a privileged container", path, err)
	case err != nil:
		return nil, fmt.Errorf("%s cannot be opened: %w", path, err)
	}
	info, err := uninterrupted(func() (*unix.WatchdogInfo, error) { return unix.IoctlGetWatchdogInfo(fd) })
	if err != nil {
		// No magic character: it would overwrite the first byte of an ordinary file.
		_ = unix.Close(fd)
		return nil, fmt.Errorf("%s does not answer as a watchdog (%w): %s", path, err, chooseAnother)
	}
	return &handle{path: path, fd: fd, info: info}, nil
}

// prepare refuses a device that could not fence, and returns the timeout that is in force.
func (h *handle) prepare(wanted time.Duration) (time.Duration, error) {
	if h.info.Options&unix.WDIOF_MAGICCLOSE == 0 {
		return 0, fmt.Errorf("the driver of %s has no magic close, so a disarm cannot be told from a crash: %s", h.path, chooseAnother)
	}
	if h.info.Options&unix.WDIOF_ALARMONLY != 0 {
		return 0, fmt.Errorf("%s only raises an alarm, and does not reset the machine: %s", h.path, chooseAnother)
	}
	wantedTimeout := int(cmp.Or(wanted, WantedTimeout) / time.Second)
	longestTimeout := max(wantedTimeout, longestUnasked)
	h.askForTimeout(wantedTimeout, longestTimeout)
	timeout, err := h.seconds(unix.WDIOC_GETTIMEOUT)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s does not tell its timeout (%w): %s", h.path, err, chooseAnother)
	case timeout <= 0 || timeout > time.Duration(longestTimeout)*time.Second:
		return 0, fmt.Errorf("%s has a timeout of %.0f s after being asked for %d s, and 1 to %d s is needed: "+
			"set it with a parameter of its driver, or %s",
			h.path, timeout.Seconds(), wantedTimeout, longestTimeout, chooseAnother)
	}
	return timeout, h.ping()
}

// askForTimeout reports nothing, because only the timeout that is read back counts.
// The kernel rejects a value outside the driver's range, and does not say what the range is.
func (h *handle) askForTimeout(wantedTimeout, longestTimeout int) {
	outOfRange := func(seconds int) bool {
		_, err := uninterrupted(func() (int, error) { return 0, unix.IoctlSetPointerInt(h.fd, unix.WDIOC_SETTIMEOUT, seconds) })
		return errors.Is(err, unix.EINVAL)
	}
	for seconds := wantedTimeout; seconds <= longestTimeout; seconds++ {
		if !outOfRange(seconds) {
			return
		}
	}
	for seconds := wantedTimeout - 1; seconds > 0; seconds-- {
		if !outOfRange(seconds) {
			return
		}
	}
}

func (h *handle) seconds(request uint) (time.Duration, error) {
	value, err := uninterrupted(func() (uint32, error) { return unix.IoctlGetUint32(h.fd, request) })
	return time.Duration(value) * time.Second, err
}

// ping writes, where WDIOC_KEEPALIVE would also do, because a write makes the kernel forget
// a magic character that an earlier holder left.
func (h *handle) ping() error { return h.write(0) }

// stop is the magic close.
func (h *handle) stop() error {
	return errors.Join(h.write('V'), unix.Close(h.fd))
}

func (h *handle) write(character byte) error {
	if _, err := uninterrupted(func() (int, error) { return unix.Write(h.fd, []byte{character}) }); err != nil {
		return fmt.Errorf("writing to %s: %w", h.path, err)
	}
	return nil
}

func uninterrupted[T any](call func() (T, error)) (T, error) {
	for {
		if result, err := call(); !errors.Is(err, unix.EINTR) {
			return result, err
		}
	}
}
