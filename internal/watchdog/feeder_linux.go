package watchdog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	startTimeout = 20 * time.Second
	exitTimeout  = 5 * time.Second
)

// Feeder is the parent's side of the process that feeds an armed watchdog.
// Its methods may be called from several goroutines.
type Feeder struct {
	device  Device
	entry   sysfsEntry
	timeout time.Duration
	child   *exec.Cmd

	deadlineLock sync.Mutex
	deadline     time.Duration
	// Each has room for one, so that nobody waits for the child to read.
	extended, disarming chan struct{}

	// lastReply may be read once exited is closed.
	exited    chan struct{}
	lastReply string

	disarmLock sync.Mutex
	disarmed   bool
}

// Arm starts the watchdog, and has it fed until Uptime reaches the deadline. It makes those of
// Check's refusals that take no time. After an error, it has not left the watchdog running.
func (d Device) Arm(deadline time.Duration) (*Feeder, error) {
	if len(d.Feeder) == 0 {
		return nil, errors.New("no command is set for the watchdog's feeder")
	}
	entry, err := d.inspect(thisMachine)
	if err != nil {
		return nil, err
	}
	if deadline <= Uptime() {
		return nil, errDeadlinePassed
	}
	if err := d.mark(); err != nil {
		return nil, err
	}
	f := &Feeder{
		device: d, entry: entry, deadline: deadline,
		extended: make(chan struct{}, 1), disarming: make(chan struct{}, 1), exited: make(chan struct{}),
	}
	args := []string{d.Path, strconv.FormatInt(deadline.Nanoseconds(), 10), strconv.FormatInt(d.Timeout.Nanoseconds(), 10)}
	firstReply, err := f.start(slices.Concat(d.Feeder, args))
	if err != nil {
		d.unmark()
		return nil, fmt.Errorf("starting the watchdog's feeder: %w", err)
	}
	select {
	case reply, answered := <-firstReply:
		if !answered {
			err = fmt.Errorf("the watchdog's feeder ended as it started: %s", f.child.ProcessState)
			break
		}
		switch kind, detail, _ := strings.Cut(reply, " "); kind {
		case replyArmed:
			if f.timeout, err = parseNanoseconds(detail); err == nil {
				return f, nil
			}
		case replyRefused:
			if cause, err := strconv.Unquote(detail); err == nil {
				return nil, errors.Join(errors.New(cause), f.afterRefusal())
			}
		}
		err = fmt.Errorf("the watchdog's feeder answered %q", reply)
	case <-time.After(startTimeout):
		err = fmt.Errorf("the watchdog's feeder did not start in %s", startTimeout)
	}
	// It may have got as far as opening the device.
	return nil, errors.Join(err, f.Disarm())
}

// afterRefusal cleans up after a feeder that has stopped the device, or could not open it.
func (f *Feeder) afterRefusal() error {
	if err := f.kill(); err != nil {
		return err
	}
	return f.device.confirmStopped(f.entry)
}

func (f *Feeder) start(argv []string) (firstReply <-chan string, err error) {
	f.child = exec.Command(argv[0], argv[1:]...)
	f.child.Stderr = os.Stderr
	in, err := f.child.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := f.child.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := f.child.Start(); err != nil {
		return nil, err
	}
	replies := make(chan string, 1)
	go f.sendOrders(in)
	go f.readReplies(out, replies)
	return replies, nil
}

// sendOrders ignores errors: a write fails only if the child is dead, which readReplies sees.
func (f *Feeder) sendOrders(in io.Writer) {
	for {
		select {
		case <-f.extended:
			f.deadlineLock.Lock()
			deadline := f.deadline
			f.deadlineLock.Unlock()
			fmt.Fprintln(in, deadline.Nanoseconds())
		case <-f.disarming:
			fmt.Fprintln(in, orderDisarm)
		case <-f.exited:
			return
		}
	}
}

func (f *Feeder) readReplies(out io.Reader, first chan<- string) {
	for lines := bufio.NewScanner(out); lines.Scan(); {
		f.lastReply = lines.Text()
		offer(first, f.lastReply)
	}
	_ = f.child.Wait()
	close(f.exited)
	close(first)
}

// Timeout is the device's timeout, as read back from it.
func (f *Feeder) Timeout() time.Duration { return f.timeout }

// Extend moves the deadline, if the new one is later. It does not wait for the feeder, and
// cannot bring back one that has died.
func (f *Feeder) Extend(deadline time.Duration) {
	f.deadlineLock.Lock()
	defer f.deadlineLock.Unlock()
	if deadline > f.deadline {
		f.deadline = deadline
		offer(f.extended, struct{}{})
	}
}

// Alive reports whether the feeder still runs. If it does not, the machine is about to be
// reset, unless Disarm succeeds.
func (f *Feeder) Alive() bool {
	select {
	case <-f.exited:
		return false
	default:
		return true
	}
}

// Disarm stops the watchdog, even if the feeder is dead or stuck. It may be called again after
// an error. Once it has succeeded it does nothing, since the device may have a new holder.
func (f *Feeder) Disarm() error {
	f.disarmLock.Lock()
	defer f.disarmLock.Unlock()
	if f.disarmed {
		return nil
	}
	offer(f.disarming, struct{}{})
	// A feeder that does not answer does not ping either, so there is little time to wait for it.
	if !f.exitsWithin(pingInterval(f.timeout)) {
		if err := f.kill(); err != nil {
			return err
		}
	}
	if f.lastReply == replyDisarmed && !f.entry.active() {
		f.device.unmark()
	} else if err := f.device.stop(f.entry); err != nil {
		return fmt.Errorf("stopping the watchdog: %w", err)
	}
	f.disarmed = true
	return nil
}

func (f *Feeder) kill() error {
	_ = f.child.Process.Kill()
	if !f.exitsWithin(exitTimeout) {
		return fmt.Errorf("the watchdog's feeder still runs %s after it was killed", exitTimeout)
	}
	return nil
}

func (f *Feeder) exitsWithin(limit time.Duration) bool {
	select {
	case <-f.exited:
		return true
	case <-time.After(limit):
		return false
	}
}

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}
