package fencing

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file is what the OffFences share in serving `unmoor fence`.

// Progress is how far an administrator's request has come.
type Progress struct {
	Stage Stage
	// Message says what was seen, once it is over.
	Message string
}

// Stage is one stretch of a request.
type Stage int

// The stages, in their order.
const (
	NotBegun Stage = iota
	// Stopping lasts for as long as Stop must be called.
	Stopping
	// Verifying is the wait for the node to go silent or, in a test, to come back.
	Verifying
	Succeeded
	Failed
	// RanOn is a failure in which the fence said that the machine had stopped.
	RanOn
	// CalledOff is an end that shows nothing of the fence.
	CalledOff
)

// Over reports whether the request has its result.
func (s Stage) Over() bool { return s >= Succeeded }

// Ended returns the progress of a request that is over.
func Ended(how Stage, format string, args ...any) Progress {
	return Progress{how, fmt.Sprintf(format, args...)}
}

// ReturnPatience is how long a test waits for the node to be Ready again. A large server needs most of it.
const ReturnPatience = 15 * time.Minute

// Result returns the result of the record's present request, or nil.
func (o *Outage) Result() *v1alpha1.FenceResult { return o.Status.ResultOf(o.Request) }

// TestResult returns what a test of that fence has shown in this record, or nil. A request that was no test counts too, if the
// node ran on.
func (o *Outage) TestResult(of v1alpha1.FenceKind) *v1alpha1.FenceResult {
	result := o.Result()
	if result == nil || result.CalledOff || o.Request.Fence != of {
		return nil
	}
	if o.Request.Test || result.RanOn {
		return result
	}
	return nil
}

// Since returns how long after the request something happened, to a tenth of a second.
func Since(request *v1alpha1.FenceRequest, at time.Time) time.Duration {
	return at.Sub(request.At.Time).Round(time.Second / 10)
}

// RunsOn reports that the boot which should have ended at that time has not: its kubelet has reported in since.
func (o *Outage) RunsOn(request *v1alpha1.FenceRequest, stopped time.Time) bool {
	// A kubelet that has just booted may renew its Lease before it reports its new boot ID. But if the machine had been away for
	// this long, Kubernetes would have set Ready to Unknown, and only the status with the new boot ID would change that.
	const noticed = 90 * time.Second
	return o.Node.BootID == request.BootID && o.Node.Ready != corev1.ConditionUnknown && o.Lease.LastHeard().After(stopped.Add(noticed))
}
