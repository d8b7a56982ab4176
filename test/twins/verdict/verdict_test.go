package verdict

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEachRuleHoldsAndCanBeBroken(t *testing.T) {
	up := Ending{Ready: 2, Working: 2, Kept: []string{"claim disk"}, Pods: []string{"app-0", "app-1"}}
	promise := Promise{Pods: []string{"app-0"}, Working: 2}
	for name, c := range map[string]struct {
		faults []Fault
		want   []Kind
	}{
		"equal twins":           {Compare(up, up), nil},
		"a better twin":         {Compare(up, Ending{Failed: true}), nil},
		"a lost claim":          {Compare(Ending{Ready: 2}, up), []Kind{ObjectLost}},
		"one of two pods lost":  {Compare(Ending{Kept: []string{"a pod"}}, Ending{Kept: []string{"a pod", "a pod"}}), []Kind{ObjectLost}},
		"one replica fewer":     {Compare(Ending{Ready: 1, Kept: up.Kept}, up), []Kind{WorkloadDown}},
		"failed beside up":      {Compare(Ending{Failed: true, Kept: up.Kept}, up), []Kind{WorkloadFailed}},
		"failed beside down":    {Compare(Ending{Failed: true}, Ending{}), nil},
		"cut off, though Ready": {Compare(Ending{Ready: 1, CutOff: []string{"app-0"}}, Ending{Ready: 1}), []Kind{VolumeCutOff}},
		"two writers":           {Compare(Ending{}, Ending{TwoWriters: []string{"disk"}}), []Kind{TwoWriters}},
		"moved":                 {promise.Check(Ending{Working: 2, Pods: []string{"app-1"}}), nil},
		"held":                  {promise.Check(up), []Kind{PromiseBroken}},
		"never replaced":        {promise.Check(Ending{Working: 1}), []Kind{PromiseBroken}},
		"promised nothing":      {Promise{Working: 1}.Check(Ending{}), nil},
		"a veto kept":           {Unharmed(up, up), nil},
		"a veto ignored":        {Unharmed(up, Ending{Ready: 2, Pods: []string{"app-1"}}), []Kind{ControlHarmed}},

		"a stop that helps":   {Course{}.CheckStops(Ending{Stops: 1, Replacements: 1, WitnessRuns: true}, Ending{WitnessRuns: true}), nil},
		"one that does not":   {Course{}.CheckStops(Ending{Stops: 1}, Ending{}), []Kind{NeedlessStop}},
		"one that harms none": {Course{Lost: true}.CheckStops(Ending{Stops: 1}, Ending{}), nil},
		"one in a reboot":     {Course{Planned: true}.CheckStops(Ending{Stops: 1, Replacements: 1}, Ending{}), []Kind{NeedlessStop}},
		"two of them":         {Course{Lost: true}.CheckStops(Ending{Stops: 2}, Ending{}), []Kind{NeedlessStop}},
		"one despite a veto":  {Course{Lost: true}.CheckStops(Ending{}, Ending{Stops: 1}), []Kind{NeedlessStop}},
		"a machine left off":  {Course{}.CheckStops(Ending{Stops: 1, Replacements: 1}, Ending{WitnessRuns: true}), []Kind{WitnessDown}},
	} {
		var got []Kind
		for _, f := range c.faults {
			got = append(got, f.Kind)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
