package fencedevice

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestWhenAMachineIsBooting(t *testing.T) {
	// seen is an answer, with its time and that of the last heartbeat in seconds.
	type seen struct {
		stage         string
		at, heartbeat time.Duration
	}
	const memory, pci = "MemoryInitializationStarted", "PCIResourceConfigStarted"
	for name, c := range map[string]struct {
		answers []seen
		want    bool
	}{
		"it has left its operating system":   {[]seen{{"", 0, 0}, {memory, 105, 100}}, true},
		"and is slow, with a late heartbeat": {[]seen{{"", 0, 0}, {memory, 105, 100}, {memory, 400, 106}}, true},
		"it has reached it again":            {[]seen{{"", 0, 0}, {memory, 105, 100}, {"", 200, 100}}, false},
		"it has never said anything else":    {[]seen{{pci, 105, 100}, {pci, 200, 100}}, false},
		"it moves on under a new leader":     {[]seen{{memory, 105, 100}, {pci, 200, 100}}, true},
		"it stayed there after a boot":       {[]seen{{memory, 0, 0}, {pci, 30, 0}, {pci, 205, 200}}, false},
		"it is back where it stays":          {[]seen{{pci, 0, 0}, {pci, 180, 175}, {"", 200, 190}, {pci, 210, 190}}, false},
		"it has left where it stays":         {[]seen{{pci, 0, 0}, {pci, 180, 175}, {memory, 200, 190}}, true},
		"it reboots a second time":           {[]seen{{"", 0, 0}, {memory, 105, 100}, {"", 300, 295}, {memory, 405, 400}}, true},
	} {
		var boot bootProgress
		start := time.Now()
		for _, a := range c.answers {
			boot.observe(a.stage, start.Add(a.heartbeat*time.Second), start.Add(a.at*time.Second))
		}
		if got := boot.isBooting(); got != c.want {
			t.Errorf("%s: booting is %t", name, got)
		}
	}
}

func TestAnAuditKeepsNoUsableDeviceFromAnOutage(t *testing.T) {
	is := func(status metav1.ConditionStatus, why string) *v1alpha1.FenceDevice {
		ready := metav1.Condition{Type: v1alpha1.DeviceReady, Status: status, Reason: why}
		return &v1alpha1.FenceDevice{Status: v1alpha1.FenceDeviceStatus{Conditions: []metav1.Condition{ready}}}
	}
	created, ready := &v1alpha1.FenceDevice{}, is(metav1.ConditionTrue, Verified)
	denied := is(metav1.ConditionFalse, string(bmc.CannotPowerOff))
	audited := func(ago time.Duration) history { return history{asked: time.Now(), audited: time.Now().Add(-ago)} }
	for name, c := range map[string]struct {
		history      history
		device       *v1alpha1.FenceDevice
		urgent, want bool
	}{
		"a new device":                     {history{}, created, false, true},
		"a new leader":                     {history{}, ready, false, false},
		"its next check":                   {history{asked: time.Now()}, ready, false, true},
		"soon after the last":              {audited(checkInterval), ready, false, false},
		"long after it":                    {audited(2 * auditInterval), ready, false, true},
		"long after it, in an outage":      {audited(2 * auditInterval), ready, true, false},
		"denied, in an outage":             {audited(time.Minute), denied, true, true},
		"denied a moment ago":              {audited(time.Second), denied, true, false},
		"denied under the previous leader": {history{}, denied, true, true},
	} {
		if got := c.history.isAuditDue(c.device, c.urgent); got != c.want {
			t.Errorf("%s: due is %t", name, got)
		}
	}
}
