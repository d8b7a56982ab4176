package plan_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestTwoLeadersChooseOneRecordName(t *testing.T) {
	first, second := downWorld(t, pod("db", using(data))), downWorld(t, pod("db", using(data)))
	byCommand := plan.RecordFor(first.Snapshot).Name
	second.wait(time.Hour)
	first.settle()
	second.settle()
	same(t, "names", []string{byCommand, byCommand}, []string{first.record().Name, second.record().Name})
}

func TestAnotherOutageHasAnotherRecordName(t *testing.T) {
	name := plan.RecordFor(newWorld(t).Snapshot).Name
	for cause, change := range map[string]func(*world){
		"a later heartbeat": (*world).renew,
		"another UID":       func(w *world) { w.Node.UID = "second-node" },
		"a finished record with that name": func(w *world) {
			record := plan.RecordFor(w.Snapshot)
			record.Status.FinishedAt = w.Lease.Heartbeat()
			w.store(record)
		},
	} {
		w := newWorld(t)
		change(w)
		if got := plan.RecordFor(w.Snapshot).Name; got == name || !strings.HasPrefix(got, nodeName+"-") {
			t.Errorf("with %s the name is %s, and before it was %s", cause, got, name)
		}
	}
}

func TestRecordNameIsValidForAnyNode(t *testing.T) {
	for _, node := range []string{"a", strings.Repeat("a", 253), strings.Repeat("a.", 126) + "a", strings.Repeat("a-", 126) + "a"} {
		same(t, "faults of the name for "+node, nil, validation.IsDNS1123Subdomain(plan.RecordFor(cluster.Snapshot{NodeName: node}).Name))
	}
}

func TestNodeWithoutStatefulPodsGetsNoRecord(t *testing.T) {
	w := downWorld(t, pod("stateless"))
	w.expectWrites()
	same(t, "records", 0, len(w.Records))
}

func TestRetention(t *testing.T) {
	w := downWorld(t, pod("db", using(unfenced)))
	w.expectWrites()
	w.wait(100 * day)
	w.expectWrites()
	w.expectPhase(v1alpha1.PhaseHeld)

	w.comeBack()
	w.expectWrites()
	same(t, "next check", 30*day, w.nextCheck.Round(time.Millisecond))
	w.wait(30 * day)
	invalid(settings.NameHistoryRetention)(w)
	w.expectWrites()
	w.cfg.Problems = nil
	w.expectWrites("expire")
}

func TestAnEarlierOutageDoesNotTakeOnTheWaitForTheNext(t *testing.T) {
	w := downWorld(t, pod("db", using(data)), pod("web", using(unfenced)))
	w.settle()
	w.comeBack()
	w.settle()
	w.partition()
	w.settle()
	w.expectReason("web", reason.NodeNotDown)
	w.wait(downDelay)
	w.settle()
	earlier := w.record().Status.EarlierOutages[0].Pods
	want := []reason.Reason{reason.AwaitingReplacement, reason.NodeReturned}
	same(t, "the reasons", want, []reason.Reason{earlier[0].Reason, earlier[1].Reason})
}
