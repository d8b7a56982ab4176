//go:build !linux

package watchdog

import (
	"errors"
	"io"
	"time"
)

var (
	errUnsupported = errors.New("the watchdog needs Linux")
	started        = time.Now()
)

// Uptime counts from the start of the process, since nothing can be armed here.
func Uptime() time.Duration { return time.Since(started) }

func BootID() (string, error)                     { return "", errUnsupported }
func Harden() error                               { return errUnsupported }
func Feed([]string, io.Reader, io.Writer) error   { return errUnsupported }
func Reboot() error                               { return errUnsupported }
func (Device) Hardware() Hardware                 { return Hardware{} }
func (Device) CausedBoot() bool                   { return false }
func (Device) LeftRunning() bool                  { return false }
func (Device) Inspect() error                     { return errUnsupported }
func (Device) Stop() error                        { return errUnsupported }
func (Device) Check() error                       { return errUnsupported }
func (Device) Arm(time.Duration) (*Feeder, error) { return nil, errUnsupported }

// Feeder never runs on this system.
type Feeder struct{}

func (*Feeder) Timeout() time.Duration { return 0 }
func (*Feeder) Extend(time.Duration)   {}
func (*Feeder) Alive() bool            { return false }
func (*Feeder) Disarm() error          { return errUnsupported }
