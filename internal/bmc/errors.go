package bmc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
)

// Cause is the kind of a failure, in a form that can be the reason of a condition.
type Cause string

// The causes.
const (
	InvalidAddress       Cause = "InvalidAddress"
	InvalidCABundle      Cause = "InvalidCABundle"
	InvalidSecret        Cause = "InvalidSecret"
	Unreachable          Cause = "Unreachable"
	CertificateUntrusted Cause = "CertificateUntrusted"
	HandshakeFailed      Cause = "HandshakeFailed"
	Unauthorized         Cause = "Unauthorized"
	MachineNotFound      Cause = "MachineNotFound"
	// IdentityMismatch is for the caller to find, who knows which machine it should be.
	IdentityMismatch     Cause = "IdentityMismatch"
	SeveralSystems       Cause = "SeveralSystems"
	CannotPowerOff       Cause = "CannotPowerOff"
	VirtualMachineBridge Cause = "VirtualMachineBridge"
	DeviceError          Cause = "DeviceError"
)

// CauseOf returns the cause of an error from this package, DeviceError for any other, and "" for nil.
func CauseOf(err error) Cause {
	if err == nil {
		return ""
	}
	if f, ok := errors.AsType[*failure](err); ok {
		return f.cause
	}
	return DeviceError
}

// httpStatus returns the status that a device has answered with, or 0 for any other error and for nil.
func httpStatus(err error) int {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.status
	}
	return 0
}

// failure is the only kind of error that leaves the package. A device that has seen the password can echo it, so a
// failure wraps nothing that such a device or a library said, and quotes only single fields, through web.quote.
type failure struct {
	cause   Cause
	message string
	status  int
	// contextErr is set if the call's context had ended.
	contextErr error
	// hostLost is true if a platform has answered that it cannot reach the machine's host.
	hostLost bool
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.contextErr }

// Fail returns a failure with a message of our own words.
func Fail(cause Cause, format string, args ...any) error {
	return &failure{cause: cause, message: fmt.Sprintf(format, args...)}
}

// HostLost returns the failure of a platform that cannot reach the host of a virtual machine.
func HostLost(format string, args ...any) error {
	return &failure{cause: Unreachable, message: fmt.Sprintf(format, args...), hostLost: true}
}

// IsEndpointFault reports whether another endpoint of the same platform might do better.
func IsEndpointFault(err error) bool {
	f, failed := errors.AsType[*failure](err)
	return failed && !f.hostLost && f.cause != Unauthorized && f.cause != MachineNotFound
}

func noAnswer(ctx context.Context) error {
	return &failure{cause: Unreachable, message: "The device did not answer in time.", contextErr: ctx.Err()}
}

// Explain turns a library's error into a failure.
func Explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	netErr, isNetErr := errors.AsType[net.Error](err)
	timedOut := isNetErr && netErr.Timeout()
	if ctx.Err() != nil || timedOut {
		return noAnswer(ctx)
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return Fail(Unreachable, "The device's host name cannot be resolved.")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return Fail(Unreachable, "The device cannot be reached: %v.", errno)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return Fail(Unreachable, "The device's answer was cut short.")
	}
	return Fail(DeviceError, "The device's answer cannot be understood.")
}
