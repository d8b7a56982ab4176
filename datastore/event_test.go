package datastore

import (
	"testing"

	"k8s.io/client-go/util/flowcontrol"
)

func TestAFloodOfEventsNeitherBlocksNorCrowdsOutAWarning(t *testing.T) {
	sent := make(chan Event)
	emit := paced(t.Context(), flowcontrol.NewFakeAlwaysRateLimiter(), func(e Event) { sent <- e })
	for range 10 * eventBacklog {
		emit(Event{})
	}
	emit(Event{Warning: true})
	for before := 0; !(<-sent).Warning; before++ {
		if before > eventBacklog/2 {
			t.Fatal("the flood was kept whole")
		}
	}
}
