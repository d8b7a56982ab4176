package main

import (
	"time"

	"github.com/unmoor-io/unmoor/test/bench/result"
)

var terminatedSteps = []step{
	{"power cut to the Node's deletion", func(r result.Run) (time.Time, time.Time) { return r.StruckAt, r.NodeDeletedAt }},
	{"power cut to first write, unmoor", func(r result.Run) (time.Time, time.Time) {
		return r.StruckAt, r.Volumes[result.Unmoor].FirstWrite
	}},
	{"power cut to first write, Kubernetes alone", func(r result.Run) (time.Time, time.Time) {
		return r.StruckAt, r.Volumes[result.Kubernetes].FirstWrite
	}},
}

var platformSteps = append([]step{
	{"reported stopped to first write", func(r result.Run) (time.Time, time.Time) {
		return reportedStopped(r), r.Volumes[result.Unmoor].FirstWrite
	}},
	{"detection", func(r result.Run) (time.Time, time.Time) { return reportedStopped(r), r.Steps.DownAt }},
}, stepsOnceDue...)

// reportedStopped is zero if the run ended before its machine was stopped.
func reportedStopped(r result.Run) time.Time {
	if len(r.Commands) == 0 {
		return time.Time{}
	}
	return r.Commands[0].Time
}

func (m *markdown) clouds(all results) {
	m.steps(all, []result.Scenario{result.Terminated}, terminatedSteps)
	m.steps(all, []result.Scenario{result.VSphere, result.EC2, result.VSphereDefault, result.EC2Default}, platformSteps)
}
