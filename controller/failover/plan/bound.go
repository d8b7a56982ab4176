package plan

import (
	"slices"

	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// etcd refuses an object of 1.5 MiB, and nothing is done for a node whose record cannot be written.
const (
	mostRecordBytes = 768 << 10
	// mostGonePods bounds the pods that came and went unaided, as a controller's do when it loops.
	mostGonePods       = 100
	mostEarlierOutages = 20
)

// bound drops the entries that matter least until the record is small enough, and never one that
// is still being worked on. A pod that is still there gets its entry back at the end of the list
// in every pass, and so is the first to lose it again.
func bound(s *v1alpha1.NodeFailoverStatus) {
	s.OmittedPods = 0
	s.EarlierOutages = s.EarlierOutages[max(0, len(s.EarlierOutages)-mostEarlierOutages):]
	gone := 0
	for i := len(s.Pods) - 1; i >= 0; i-- {
		if s.Pods[i].GoneUnaided() {
			if gone++; gone > mostGonePods {
				s.Pods = slices.Delete(s.Pods, i, i+1)
			}
		}
	}
	excess := sizeOf(s.Pods...) + len(s.Volumes)*volumeBytes - mostRecordBytes
	for _, outage := range s.EarlierOutages {
		excess += sizeOf(outage.Pods...)
	}
	for i := 0; excess > 0 && i < len(s.EarlierOutages); i++ {
		excess, s.EarlierOutages[i].Pods = excess-sizeOf(s.EarlierOutages[i].Pods...), nil
	}
	for _, outcome := range []reason.Outcome{reason.Ignored, reason.Done, reason.Waiting, reason.Held} {
		for i := len(s.Pods) - 1; excess > 0 && i >= 0; i-- {
			entry := s.Pods[i]
			freedEarlier := entry.FreedAt != nil && entry.FreedAt.Before(s.DownAt)
			inThisOutage := entry.StartedAt != nil && !freedEarlier
			if entry.Reason.Outcome() != outcome || inThisOutage {
				continue
			}
			excess, s.Pods = excess-sizeOf(entry), slices.Delete(s.Pods, i, i+1)
			s.OmittedPods++
		}
	}
}

// These are generous for the keys, times and UIDs of one entry as JSON.
const (
	podBytes    = 700
	volumeBytes = 900
)

func sizeOf(entries ...v1alpha1.PodRecord) (size int) {
	for _, entry := range entries {
		size += podBytes + len(entry.Namespace) + 3*len(entry.Name) + len(entry.Message)
		for _, remedy := range entry.Remedies {
			size += len(remedy.Text) + len(remedy.Command) + len(`{"text":"","command":""},`)
		}
		for _, claim := range entry.Claims {
			size += len(claim) + len(`"",`)
		}
		for _, volume := range entry.Volumes {
			size += len(volume) + len(`"",`)
		}
	}
	return size
}
