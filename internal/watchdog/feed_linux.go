package watchdog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// The feeder and its parent exchange lines. The parent sends deadlines, and at last orderDisarm.
// The feeder sends replyArmed with the timeout or replyRefused with the cause, and at last
// replyDisarmed. Times are in nanoseconds.
const (
	orderDisarm   = "disarm"
	replyArmed    = "armed"
	replyRefused  = "refused"
	replyDisarmed = "disarmed"
)

var errDeadlinePassed = errors.New("the deadline passed before the watchdog was armed")

// Feed is the main function of the feeder. args are those that Arm adds to Device.Feeder, and in
// and out are the standard input and output. The process must exit when Feed returns. An error
// after the device was armed leaves the watchdog running.
func Feed(args []string, in io.Reader, out io.Writer) error {
	// Whether a shutdown may disarm is for the parent to decide.
	signal.Ignore(unix.SIGTERM, unix.SIGINT, unix.SIGHUP)

	h, timer, timeout, err := startFeeding(args)
	if err != nil {
		fmt.Fprintln(out, replyRefused, strconv.Quote(err.Error()))
		return err
	}
	fmt.Fprintln(out, replyArmed, timeout.Nanoseconds())

	// Apart from the pings, so that a slow device holds up no extension.
	ended := make(chan error, 1)
	go func() { ended <- followOrders(in, timer) }()
	for ticks := time.Tick(pingInterval(timeout)); ; {
		select {
		case <-ticks:
			// The next ping may work, and giving up would make the reset certain.
			_ = h.ping()
		case err := <-ended:
			if err != nil {
				return err
			}
			if err := h.stop(); err != nil {
				return err
			}
			fmt.Fprintln(out, replyDisarmed)
			return nil
		}
	}
}

func pingInterval(timeout time.Duration) time.Duration { return min(time.Second, timeout/5) }

func startFeeding(args []string) (*handle, *killTimer, time.Duration, error) {
	if len(args) != 3 {
		return nil, nil, 0, fmt.Errorf("the feeder takes a device, a deadline and a timeout, and got %q", args)
	}
	deadline, err := parseNanoseconds(args[1])
	if err != nil {
		return nil, nil, 0, err
	}
	wanted, err := parseNanoseconds(args[2])
	if err != nil {
		return nil, nil, 0, err
	}
	// The parent reports what cannot be had: it hardens itself with the same privileges.
	_ = Harden()
	// Opening is a ping too, so the timer comes first.
	timer, err := startKillTimer(deadline)
	if err != nil {
		return nil, nil, 0, err
	}
	h, err := open(args[0])
	if err != nil {
		return nil, nil, 0, err
	}
	timeout, err := h.prepare(wanted)
	if err != nil {
		return nil, nil, 0, errors.Join(err, h.stop())
	}
	return h, timer, timeout, nil
}

// followOrders returns nil only on the order to disarm.
func followOrders(in io.Reader, timer *killTimer) error {
	for lines := bufio.NewScanner(in); lines.Scan(); {
		if lines.Text() == orderDisarm {
			return nil
		}
		deadline, err := parseNanoseconds(lines.Text())
		if err != nil {
			return err
		}
		if err := timer.extend(deadline); err != nil {
			return err
		}
	}
	return errors.New("the feeder's parent is gone, and the watchdog is left running")
}

func parseNanoseconds(text string) (time.Duration, error) {
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("reading a time in nanoseconds: %w", err)
	}
	return time.Duration(number), nil
}
